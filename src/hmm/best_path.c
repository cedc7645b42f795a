#include "hmm/best_path.h"

int64_t tofro_path_segment_rows(const tofro_hmm *model) {
  enum { MOST_POINTER_BYTES = 128 << 20 };
  return round_up(divide_up(MOST_POINTER_BYTES, model->padded * pointer_bytes(model)),
                  tofro_block_rows(model));
}

// Short enough that a large model's few rows can be shared out, and a part's guess soon checked.
static int64_t block_rows_of(const tofro_hmm *model) {
  return model->graphs[FORWARD].term_count > 4096 ? 16 : tofro_block_rows(model);
}

void tofro_path_take(path_finder *finder, int threads, int64_t longest) {
  hmm_call *call = finder->call;
  const tofro_hmm *model = call->model;
  int64_t rows = min64(longest, finder->segment_rows), blocks = rows / block_rows_of(model) + 1;
  size_t score_bytes = (size_t)model->padded * sizeof(double);
  finder->threads = threads;
  finder->each = POOL_ARRAY(&call->memory, path_thread, threads);
  for (int i = 0; finder->each && i < threads; i++) {
    block_take(&finder->each[i].block, call, min64(rows, block_rows_of(model)), false);
    finder->each[i].scores = tofro_pool_take(&call->memory, 1, score_bytes);
  }
  finder->pointers =
      tofro_pool_take(&call->memory, rows, (size_t)(model->padded * pointer_bytes(model)));
  finder->segment_scores =
      tofro_pool_take(&call->memory, longest / finder->segment_rows + 2, score_bytes);
  finder->block_scores = tofro_pool_take(&call->memory, blocks, score_bytes);
  finder->block_shifts = POOL_ARRAY(&call->memory, double, blocks);
}

typedef struct {
  path_finder *finder;
  int64_t first, steps; // in the call's data
  int64_t blocks, parts;
  const double *entering;
  bool keeps_pointers;
} segment_sweep;

static int64_t part_start(const segment_sweep *sweep, int64_t part) {
  return sweep->blocks * part / sweep->parts;
}

// Runs blocks from `block` to end - 1, or, if `until_equal`, until the scores are those stored
// already. Returns the next block.
static int64_t run_blocks(const segment_sweep *sweep, path_thread *thread, int64_t block,
                          int64_t end, bool until_equal, int worker) {
  path_finder *finder = sweep->finder;
  hmm_call *call = finder->call;
  const tofro_hmm *model = call->model;
  int64_t rows = block_rows_of(model);
  size_t score_bytes = (size_t)model->padded * sizeof(double);
  for (bool equal = false; block < end && !equal; block++) {
    call->emissions->load(&thread->block, sweep->first + block * rows,
                          min64(rows, sweep->steps - block * rows));
    char *pointers = finder->pointers + block * rows * model->padded * pointer_bytes(model);
    finder->block_shifts[block] = call->viterbi->advance(&thread->block, thread->scores,
                                                         sweep->keeps_pointers ? pointers : NULL);
    double *stored = finder->block_scores + block * model->padded;
    equal = until_equal;
    for (int64_t node = 0; equal && node < model->emitting; node++)
      equal = stored[node] == thread->scores[node];
    memcpy(stored, thread->scores, score_bytes);
    if (!count_rows(call, worker, until_equal ? 0 : thread->block.count))
      return end;
  }
  return block;
}

static void enter_part(const segment_sweep *sweep, path_thread *thread, const double *scores) {
  const tofro_hmm *model = sweep->finder->call->model;
  for (int64_t node = 0; node < model->padded; node++)
    thread->scores[node] = scores ? scores[node] : node < model->emitting ? 0 : -INFINITY;
}

static void part_task(void *context, int64_t part, int worker) {
  const segment_sweep *sweep = context;
  path_thread *thread = &sweep->finder->each[part];
  enter_part(sweep, thread, part == 0 ? sweep->entering : NULL);
  run_blocks(sweep, thread, part_start(sweep, part), part_start(sweep, part + 1), false, worker);
}

// Takes the scores through `steps` rows. Returns the sum of the shifts.
static double sweep_segment(segment_sweep *sweep, double *leaving, int worker) {
  enum { FEWEST_BLOCKS_PER_PART = 3 };
  path_finder *finder = sweep->finder;
  const tofro_hmm *model = finder->call->model;
  sweep->blocks = divide_up(sweep->steps, block_rows_of(model));
  sweep->parts = max64(min64(finder->threads, sweep->blocks / FEWEST_BLOCKS_PER_PART), 1);
  if (model->rising_diagonals)
    sweep->parts = 1; // it would never forget the guess
  if (sweep->parts == 1)
    part_task(sweep, 0, worker);
  else
    tofro_parallel_for(finder->threads, sweep->parts, part_task, sweep);
  for (int64_t part = 1; part < sweep->parts && !finder->call->meter.stopped; part++) {
    int64_t start = part_start(sweep, part);
    enter_part(sweep, finder->each, finder->block_scores + (start - 1) * model->padded);
    run_blocks(sweep, finder->each, start, part_start(sweep, part + 1), true, worker);
  }
  double shift = 0;
  for (int64_t block = 0; block < sweep->blocks; block++)
    shift += finder->block_shifts[block];
  memcpy(leaving,
         sweep->blocks ? finder->block_scores + (sweep->blocks - 1) * model->padded
                       : sweep->entering,
         (size_t)model->padded * sizeof *leaving);
  return shift;
}

// Follows the pointers of `steps` rows back from `node`, which is that of the row after them.
static inline __attribute__((always_inline)) int32_t trace_back_as(tofro_dtype dtype,
                                                                   const path_finder *finder,
                                                                   int64_t first, int64_t steps,
                                                                   int32_t node) {
  const tofro_hmm *model = finder->call->model;
  const tofro_hmm_path path = {finder->path->states, dtype, NULL};
  const int32_t *state_of = model->state_of;
  const int64_t padded = model->padded;
  const uint8_t *narrow = (const uint8_t *)finder->pointers;
  const int32_t *broad = (const int32_t *)finder->pointers;
  if (padded == SLICE) {
    // A row is one word. With its pointers made bit positions, a single shift is all that must wait
    // for the row before.
    uint64_t bit = 8 * (uint64_t)node;
    for (int64_t t = steps - 1; t >= 0; t--) {
      bit = 8 * little_endian_word(narrow + t * SLICE) >> bit % 64;
      path_store(&path, first + t, state_of[bit % 64 / 8]);
    }
    return (int32_t)(bit % 64 / 8);
  }
  for (int64_t t = steps - 1; t >= 0; t--) {
    node = pointer_bytes(model) == 1 ? narrow[t * padded + node] : broad[t * padded + node];
    path_store(&path, first + t, state_of[node]);
  }
  return node;
}

static int32_t trace_back(const path_finder *finder, int64_t first, int64_t steps, int32_t node) {
  if (finder->path->dtype == TOFRO_INT64)
    return trace_back_as(TOFRO_INT64, finder, first, steps, node);
  if (finder->path->dtype == TOFRO_INT32)
    return trace_back_as(TOFRO_INT32, finder, first, steps, node);
  return trace_back_as(TOFRO_UINT8, finder, first, steps, node);
}

// Sweeps one segment of the sequence from its stored scores, into those of the next.
static tofro_status run_segment(segment_sweep *sweep, int64_t first, int64_t length,
                                int64_t segment, double *shift, int worker) {
  path_finder *finder = sweep->finder;
  int64_t done = segment * finder->segment_rows, padded = finder->call->model->padded;
  if (finder->fetch)
    TRY(finder->fetch(finder->fetch_context, segment));
  sweep->first = finder->fetch ? 0 : first + done;
  sweep->steps = min64(finder->segment_rows, length - 1 - done);
  sweep->entering = finder->segment_scores + segment * padded;
  *shift += sweep_segment(sweep, finder->segment_scores + (segment + 1) * padded, worker);
  return finder->call->meter.stopped ? TOFRO_STOPPED : TOFRO_OK;
}

tofro_status tofro_path_find(path_finder *finder, int64_t first, int64_t length, double *score,
                             int worker) {
  hmm_call *call = finder->call;
  const tofro_hmm *model = call->model;
  if (length == 0) {
    *score = model->best_empty_path;
    return TOFRO_OK;
  }
  int64_t segments = divide_up(length, finder->segment_rows);
  segment_sweep sweep = {.finder = finder};
  *score = (double)(length - 1) * model->log_transition_scale;
  memcpy(finder->segment_scores, model->graphs[FORWARD].best_entry,
         (size_t)model->padded * sizeof(double));
  for (int64_t segment = 0; segment < segments; segment++) {
    sweep.keeps_pointers = segment + 1 == segments;
    TRY(run_segment(&sweep, first, length, segment, score, worker));
  }
  int32_t node;
  call->emissions->load(&finder->each->block, sweep.first + sweep.steps, 1);
  *score += call->viterbi->finish(&finder->each->block,
                                  finder->segment_scores + segments * model->padded, &node);
  for (int i = 0; i < finder->threads; i++) {
    if (finder->each[i].block.invalid_row >= 0)
      *score = -INFINITY;
    finder->each[i].block.invalid_row = -1;
  }
  if (*score == -INFINITY)
    return TOFRO_OK;

  path_store(finder->path, first + length - 1, model->state_of[node]);
  for (int64_t segment = segments - 1; segment >= 0; segment--) {
    double known_already = 0;
    if (segment + 1 < segments)
      TRY(run_segment(&sweep, first, length, segment, &known_already, worker));
    node = trace_back(finder, first + segment * finder->segment_rows, sweep.steps, node);
  }
  return TOFRO_OK;
}
