// The entry point for the CTC loss: sizes the workspace and shares a batch among threads.
#include "base/error.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "ctc/kernel.h"

#include <stdlib.h>

static const ctc_loss_kernel *const float32_kernels[ISA_COUNT] = PER_ISA(tofro_ctc_loss_f32);
static const ctc_loss_kernel *const float64_kernels[ISA_COUNT] = PER_ISA(tofro_ctc_loss_f64);

// The memory for one item in progress, and the kernel that has it.
typedef struct {
  const ctc_loss_kernel *kernel; // NULL once nothing is left to do
  void *memory;
} item_seat;

typedef struct {
  const tofro_ctc_batch *batch;
  tofro_ctc_goal goal;
  const tofro_ctc_results *results;
  const ctc_loss_kernel *kernel, *float64_kernel;
  int threads;
  ctc_shape largest;
  ctc_item *items;
  int64_t whole_items; // these come first and go to one thread each; the rest go out by halves
  item_seat *seats;
  char *scratch;
  size_t scratch_bytes; // per thread
  progress_meter meter;
} loss_job;

static size_t max_size(size_t a, size_t b) { return a > b ? a : b; }

static void take_workspace(arena *memory, loss_job *job) {
  int64_t items = job->batch->items;
  int64_t seats = min64(items, job->threads);
  size_t item_bytes = max_size(job->kernel->memory_bytes(job->largest),
                               job->float64_kernel->memory_bytes(job->largest));
  job->scratch_bytes = max_size(job->kernel->scratch_bytes(job->largest),
                                job->float64_kernel->scratch_bytes(job->largest));
  job->items = ARENA_ARRAY(memory, ctc_item, items);
  job->seats = ARENA_ARRAY(memory, item_seat, seats);
  job->scratch = arena_take(memory, min64(job->threads, 2 * items), job->scratch_bytes);
  for (int64_t s = 0; s < seats; s++) {
    void *item_memory = arena_take(memory, 1, item_bytes);
    if (job->seats)
      job->seats[s].memory = item_memory;
  }
}

// Roughly the vector operations that an item takes, times the lanes.
static int64_t work_of(ctc_shape shape) {
  return shape.frames * (shape.labels + shape.classes + 64);
}

// Checks the batch, picks kernels and threads, and measures the workspace.
static tofro_status plan_job(loss_job *job, const tofro_options *options, arena *measure,
                             tofro_error *error) {
  enum { WORK_WORTH_THREADS = 1 << 16 };
  isa_level isa;
  TRY(tofro_isa_choose(options, &isa, error));
  TRY(tofro_ctc_check_batch(job->batch, false, NULL, &job->largest, error));
  job->float64_kernel = float64_kernels[isa];
  job->kernel = job->batch->dtype == TOFRO_FLOAT64 ? float64_kernels[isa] : float32_kernels[isa];
  double work = (double)job->batch->items * (double)work_of(job->largest);
  job->threads = work < WORK_WORTH_THREADS ? 1 : tofro_parallel_threads(options);
  job->meter.options = options;
  job->meter.total = work;
  take_workspace(measure, job);
  return TOFRO_OK;
}

static void fill_row(const loss_job *job, const ctc_item *item, int64_t frame, float value) {
  tofro_dtype dtype = job->batch->dtype;
  size_t size = tofro_dtype_size(dtype);
  int64_t stride = job->results->strides.class_;
  char *row = (char *)job->results->values + item_row_offset(item, job->results->strides, frame);
  if (value == 0 && stride == 1) {
    memset(row, 0, (size_t)item->shape.classes * size);
    return;
  }
  double wide_value = value;
  uint16_t half = dtype == TOFRO_FLOAT16 ? float16_from_float(value) : bfloat16_from_float(value);
  const void *element = size == 8 ? (void *)&wide_value : size == 4 ? (void *)&value : &half;
  for (int64_t k = 0; k < item->shape.classes; k++)
    memcpy(row + k * stride * (int64_t)size, element, size);
}

// Writes the rows that no kernel writes: padding, and all those of an item without an answer.
static void fill_other_rows(const loss_job *job, const ctc_item *item,
                            tofro_ctc_item_status status) {
  if (status == TOFRO_CTC_ITEM_OK && item->shape.frames == job->batch->frames)
    return;
  for (int64_t frame = 0; frame < job->batch->frames; frame++) {
    if (!item_frame_counts(item, frame) || status == TOFRO_CTC_ITEM_INFEASIBLE)
      fill_row(job, item, frame, 0);
    else if (status == TOFRO_CTC_ITEM_NOT_A_NUMBER)
      fill_row(job, item, frame, NAN);
  }
}

static void *scratch_of(const loss_job *job, int worker) {
  return job->scratch + (size_t)worker * job->scratch_bytes;
}

static void sweep_half(loss_job *job, const ctc_item *item, const item_seat *seat, int half,
                       int worker) {
  ctc_shape swept = item->shape;
  do
    swept.frames = seat->kernel->sweep(seat->memory, half, scratch_of(job, worker));
  while (swept.frames > 0 && tofro_parallel_advance(&job->meter, worker, work_of(swept)));
}

static void sweep_item(loss_job *job, const ctc_loss_kernel *kernel, const ctc_item *item,
                       item_seat *seat, int worker) {
  seat->kernel = kernel;
  kernel->prepare(item, seat->memory, scratch_of(job, worker));
  sweep_half(job, item, seat, 0, worker);
  sweep_half(job, item, seat, 1, worker);
}

// After the sweeps: reports the loss, redoing the item in float64 where it must be.
static void settle_item(loss_job *job, const ctc_item *item, item_seat *seat, int worker) {
  ctc_verdict verdict = seat->kernel->meet(seat->memory);
  if (verdict.needs_float64 && !job->meter.stopped) {
    sweep_item(job, job->float64_kernel, item, seat, worker);
    verdict = seat->kernel->meet(seat->memory);
  }
  if (job->meter.stopped) {
    seat->kernel = NULL;
    return;
  }
  job->results->loss[item->index] = verdict.loss;
  if (job->results->status)
    job->results->status[item->index] = verdict.status;
  if (job->goal != TOFRO_CTC_LOSS)
    fill_other_rows(job, item, verdict.status);
  if (job->goal == TOFRO_CTC_LOSS || verdict.status != TOFRO_CTC_ITEM_OK)
    seat->kernel = NULL;
}

static void finish_half(const loss_job *job, const item_seat *seat, int half, void *scratch) {
  if (seat->kernel)
    seat->kernel->finish(seat->memory, half, job->goal, job->results, scratch);
}

// Deals the batch out in one run of items per thread. Neighbouring items share cache lines in a
// time-major tensor, so they should not be written at the same time.
static int64_t spread_out(int64_t task, int64_t count, int threads) {
  int64_t run = count / threads;
  return task < run * threads ? task % threads * run + task / threads : task;
}

static void whole_item_task(void *context, int64_t task, int worker) {
  loss_job *job = context;
  if (job->meter.stopped)
    return;
  const ctc_item *item = &job->items[spread_out(task, job->whole_items, job->threads)];
  item_seat seat = job->seats[worker];
  void *scratch = scratch_of(job, worker);
  sweep_item(job, job->kernel, item, &seat, worker);
  settle_item(job, item, &seat, worker);
  finish_half(job, &seat, 1, scratch);
  finish_half(job, &seat, 0, scratch);
}

static void sweep_half_task(void *context, int64_t task, int worker) {
  loss_job *job = context;
  sweep_half(job, &job->items[job->whole_items + task / 2], &job->seats[task / 2], (int)(task % 2),
             worker);
}

static void settle_task(void *context, int64_t task, int worker) {
  loss_job *job = context;
  settle_item(job, &job->items[job->whole_items + task], &job->seats[task], worker);
}

static void finish_half_task(void *context, int64_t task, int worker) {
  loss_job *job = context;
  finish_half(job, &job->seats[task / 2], (int)(task % 2), scratch_of(job, worker));
}

// The items to share out by halves: those that would otherwise leave threads idle for long.
static int64_t items_to_halve(int64_t items, int threads) {
  if (threads == 1 || items >= 4 * (int64_t)threads)
    return 0;
  return items <= threads ? items : items % threads;
}

static void run_job(loss_job *job) {
  int64_t halved = items_to_halve(job->batch->items, job->threads);
  job->whole_items = job->batch->items - halved;
  tofro_parallel_for(job->threads, job->whole_items, whole_item_task, job);
  for (int64_t i = 0; i < halved; i++) {
    job->seats[i].kernel = job->kernel;
    job->kernel->prepare(&job->items[job->whole_items + i], job->seats[i].memory, job->scratch);
  }
  tofro_parallel_for(job->threads, 2 * halved, sweep_half_task, job);
  tofro_parallel_for(job->threads, halved, settle_task, job);
  if (job->goal != TOFRO_CTC_LOSS)
    tofro_parallel_for(job->threads, 2 * halved, finish_half_task, job);
}

static void advise_huge_pages(const loss_job *job) {
  const tofro_ctc_batch *batch = job->batch;
  tofro_ctc_strides strides = job->results->strides;
  if (job->goal != TOFRO_CTC_LOSS && strides.item >= 0 && strides.frame >= 0 && strides.class_ >= 0)
    tofro_memory_advise_huge(job->results->values,
                             (size_t)(batch->items * batch->frames * batch->classes) *
                                 tofro_dtype_size(batch->dtype));
}

tofro_status tofro_ctc_workspace_bytes(const tofro_ctc_batch *batch, const tofro_options *options,
                                       size_t *bytes, tofro_error *error) {
  loss_job job = {.batch = batch};
  arena measure = {0};
  TRY(plan_job(&job, options, &measure, error));
  *bytes = arena_bytes(&measure);
  return TOFRO_OK;
}

tofro_status tofro_ctc_compute(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                               const tofro_ctc_results *results, const tofro_workspace *workspace,
                               const tofro_options *options, tofro_error *error) {
  loss_job job = {.batch = batch, .goal = goal, .results = results};
  arena memory = {0};
  TRY(plan_job(&job, options, &memory, error));
  TRY(tofro_ctc_check_goal(goal, error));
  if (!results)
    return FAIL_INVALID(error, "there is nowhere to put the loss");
  TRY(tofro_ctc_check_results(batch, goal, results->loss, results->values, error));
  void *own = NULL;
  if (workspace) {
    TRY(tofro_ctc_check_workspace(*workspace, arena_bytes(&memory), error));
    memory = arena_over(workspace->data);
  } else {
    own = tofro_memory_back_arena(&memory);
    if (!own)
      return FAIL_NO_MEMORY(error);
  }
  take_workspace(&memory, &job);
  tofro_status status = tofro_ctc_check_batch(batch, false, job.items, &job.largest, error);
  if (status == TOFRO_OK) {
    advise_huge_pages(&job);
    run_job(&job);
    if (job.meter.stopped)
      status = FAIL_STOPPED(error);
  }
  free(own);
  return status;
}
