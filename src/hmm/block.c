// The memory of a block.
#include "hmm/call.h"

int64_t tofro_block_rows(const tofro_hmm *model) {
  if (model->width >= 256 && !model->graphs[FORWARD].dense_sources)
    return 16; // a dense matrix is worth the cache that more rows take
  return model->padded <= SLICE ? 256 : model->padded <= 4 * SLICE ? 128 : 64;
}

// Rows a power of two apart would all fall in the same few sets of the cache.
static int64_t spread_stride(int64_t length) { return length % 64 == 0 ? length + SLICE : length; }

static double *take_doubles(arena *memory, int64_t rows, int64_t stride) {
  return arena_take(memory, rows, (size_t)stride * sizeof(double));
}

static void take_family_memory(hmm_block *block, arena *memory, int64_t capacity) {
  const tofro_hmm *model = block->model;
  int64_t stride = spread_stride(capacity), scratch = 0;
  block->columns.stride = stride;
  block->columns.has_codes = block->data->encoding != TOFRO_NUMBERS;
  block->columns.values = take_doubles(memory, model->columns, stride);
  if (block->from_table)
    return;
  for (int64_t f = 0; f < model->spec.emission_count; f++)
    scratch = max64(scratch,
                    model->factors[f].scratch_per_row * stride + model->factors[f].scratch_fixed);
  block->columns.scratch = ARENA_ARRAY(memory, double, scratch);
  block->log_density = take_doubles(memory, model->padded, stride);
  block->peaks = ARENA_ARRAY(memory, double, capacity);
  // No question needs both the plain and the log form.
  block->emissions.log = block->emissions.plain = take_doubles(memory, capacity, block->stride);
  block->emissions.mantissa = take_doubles(memory, capacity, block->stride);
  block->emissions.exponent = take_doubles(memory, capacity, block->stride);
}

static void take_arrays(hmm_block *block, arena *memory, int64_t capacity, bool records) {
  int64_t chain = chain_size(block->model);
  block->offset = ARENA_ARRAY(memory, int64_t, capacity);
  block->work = ARENA_ARRAY(memory, double, chain);
  block->pairs = ARENA_ARRAY(memory, double, 2 * block->model->width);
  take_family_memory(block, memory, capacity);
  if (!records)
    return;
  block->posteriors = take_doubles(memory, capacity, block->stride);
  block->leaving = take_doubles(memory, capacity, block->stride);
  for (direction way = FORWARD; way <= BACKWARD; way++) {
    block_pass *pass = &block->passes[way];
    pass->entered = ARENA_ARRAY(memory, double, chain);
    pass->rows = take_doubles(memory, capacity + 1, chain);
    pass->departed = pass->rows ? pass->rows + capacity * block->stride : NULL;
  }
}

void tofro_block_take_from(hmm_block *block, const hmm_call *call, pool *from, int64_t capacity,
                           bool records) {
  const tofro_hmm *model = call->model;
  *block = (hmm_block){.model = model,
                       .data = call->data,
                       .isa = call->isa,
                       .invalid_row = -1,
                       .emissions = model->symbol_table,
                       .from_table = uses_symbol_table(call),
                       .stride = spread_stride(model->padded)};
  capacity = round_up(max64(capacity, 1), SLICE);
  arena memory = {0};
  take_arrays(block, &memory, capacity, records);
  void *space = tofro_pool_take(from, 1, arena_bytes(&memory));
  if (!space)
    return;
  memory = arena_over(space);
  take_arrays(block, &memory, capacity, records);
  for (int64_t t = 0; !block->from_table && t < capacity; t++)
    block->offset[t] = t * block->stride;
}
