#include "hmm/call.h"

static tofro_status check_description(const tofro_hmm *model, const tofro_hmm_data *data,
                                      tofro_error *error) {
  if (!model || !data)
    return FAIL_INVALID(error, "the model or the data is NULL");
  if (data->rows < 0 || (data->rows > 0 && !data->values) || (data->lengths && data->sequences < 0))
    return FAIL_INVALID(error, "the data have a negative size or no values");
  if (data->columns != model->columns)
    return FAIL_INVALID(error, "the data have %" PRId64 " columns, but the model takes %" PRId64,
                        data->columns, model->columns);
  if (!dtype_is_integer(data->dtype) && data->dtype != TOFRO_FLOAT32 &&
      data->dtype != TOFRO_FLOAT64)
    return FAIL_INVALID(error, "the data must be integers, float32 or float64");
  if (data->encoding == TOFRO_LETTERS &&
      (data->dtype != TOFRO_UINT8 || model->columns != 1 || model->factors->alphabet.codes == 0))
    return FAIL_INVALID(error, "only a categorical model reads letters, but this one is %s",
                        model->spec.emission_count > 1 ? "a product" : model->factors->spec.family);
  for (int64_t row = 0; data->known_states && row < data->rows; row++) {
    int32_t state = data->known_states[row];
    if (state < -1 || state >= model->spec.states || (state >= 0 && model->spec.silent[state]))
      return FAIL_INVALID(error,
                          "row %" PRId64 ": the known state %d is not an emitting state, or -1",
                          row + 1, state);
  }
  return TOFRO_OK;
}

static tofro_status find_sequences(hmm_call *call) {
  const tofro_hmm_data *data = call->data;
  call->sequences = data->lengths ? data->sequences : 1;
  call->starts = POOL_ZEROS(&call->memory, int64_t, call->sequences + 1);
  if (!call->starts)
    return FAIL_NO_MEMORY(call->error);
  for (int64_t s = 0; s < call->sequences; s++) {
    int64_t length = data->lengths ? data->lengths[s] : data->rows;
    if (length < 0 || length > data->rows - call->starts[s])
      return FAIL_INVALID(call->error,
                          "sequence %" PRId64 " has length %" PRId64 ", but %" PRId64
                          " rows of the data are left for it",
                          s + 1, length, data->rows - call->starts[s]);
    if (data->weights && !isfinite(data->weights[s]))
      return FAIL_INVALID(call->error, "sequence %" PRId64 " has weight %g", s + 1,
                          data->weights[s]);
    call->starts[s + 1] = call->starts[s] + length;
    call->longest = max64(call->longest, length);
  }
  if (call->starts[call->sequences] != data->rows)
    return FAIL_INVALID(call->error,
                        "the lengths sum to %" PRId64 ", but the data have %" PRId64 " rows",
                        call->starts[call->sequences], data->rows);
  return TOFRO_OK;
}

tofro_status tofro_call_open(hmm_call *call, const tofro_hmm *model, const tofro_hmm_data *data,
                             int passes, const tofro_options *options, tofro_error *error) {
  enum { WORK_WORTH_THREADS = 1 << 16 };
  static const hmm_emissions_kernel *const emissions[ISA_COUNT] = PER_ISA(tofro_hmm_emissions);
  static const hmm_sums_kernel *const sums[ISA_COUNT] = PER_ISA(tofro_hmm_sums);
  static const hmm_viterbi_kernel *const viterbi[ISA_COUNT] = PER_ISA(tofro_hmm_viterbi);
  *call = (hmm_call){.model = model, .data = data, .error = error};
  TRY(check_description(model, data, error));
  TRY(tofro_isa_choose(options, &call->isa, error));
  call->emissions = emissions[call->isa];
  call->sums = sums[call->isa];
  call->viterbi = viterbi[call->isa];
  call->step_work = 16 + model->graphs[FORWARD].term_count + 16 * model->silent;
  for (int64_t f = 0; !model->symbol_table.plain && f < model->spec.emission_count; f++)
    call->step_work += model->emitting * (1 + model->factors[f].parameter_count / 16);
  double work = (double)data->rows * (double)call->step_work;
  call->threads = work < WORK_WORTH_THREADS ? 1 : tofro_parallel_threads(options);
  call->meter.options = options;
  call->meter.total = work * passes;
  return find_sequences(call);
}

struct adopted_pool {
  pool *other;
  struct adopted_pool *next;
};

void tofro_call_adopt(hmm_call *call, pool *other) {
  struct adopted_pool entry = {other, call->adopted};
  struct adopted_pool *kept = POOL_COPY(&call->memory, struct adopted_pool, &entry, 1);
  call->adopted = kept ? kept : call->adopted;
}

tofro_status tofro_call_close(hmm_call *call, tofro_status status) {
  for (struct adopted_pool *each = call->adopted; each; each = each->next)
    tofro_pool_free(each->other);
  tofro_pool_free(&call->memory);
  return status;
}

tofro_status tofro_call_health(const hmm_call *call) {
  if (call->memory.failed || call->out_of_memory)
    return FAIL_NO_MEMORY(call->error);
  return call->meter.stopped ? FAIL_STOPPED(call->error) : TOFRO_OK;
}

// Takes a chain state through `count` rows from `first`, in the block's usual steps, in place.
// Returns false if the call was stopped.
static bool sweep(hmm_call *call, hmm_block *block, direction way, int64_t first, int64_t count,
                  double *state, record_mode mode, int worker) {
  int64_t rows = tofro_block_rows(call->model), blocks = divide_up(count, rows);
  for (int64_t i = 0; i < blocks; i++) {
    int64_t start = (way == FORWARD ? i : blocks - 1 - i) * rows;
    call->emissions->load(block, first + start, min64(rows, count - start));
    call->sums->advance(block, way, state, state, mode);
    if (!count_rows(call, worker, block->count))
      return false;
  }
  return true;
}

void tofro_call_checkpoints(hmm_call *call, hmm_block *block, direction way, int64_t first,
                            int64_t count, int64_t spacing, double *states, record_mode mode,
                            int worker) {
  int64_t runs = divide_up(count, spacing), size = chain_size(call->model);
  for (int64_t i = 0; i + 1 < runs; i++) {
    int64_t run = way == FORWARD ? i : runs - 1 - i;
    double *next = states + (way == FORWARD ? run + 1 : run - 1) * size;
    chain_copy(call->model, next, states + run * size);
    if (!sweep(call, block, way, first + run * spacing, min64(spacing, count - run * spacing), next,
               mode, worker))
      return;
  }
}

double tofro_data_value(const tofro_hmm_data *data, int64_t row, int64_t column) {
  int64_t index = row * data->columns + column;
  if (data->dtype == TOFRO_FLOAT64)
    return ((const double *)data->values)[index];
  if (data->dtype == TOFRO_FLOAT32)
    return ((const float *)data->values)[index];
  return (double)integer_at((tofro_integers){data->values, data->dtype}, index);
}
