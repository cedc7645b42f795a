// The entry point for forced alignment: shares out the work, and turns states into spans.
#include "base/error.h"
#include "base/parallel.h"
#include "base/pool.h"
#include "ctc/align/path.h"

#include <stdlib.h>

typedef struct {
  const tofro_ctc_batch *batch;
  const tofro_ctc_alignment *out;
  const ctc_frames_kernel *frames_kernel;
  const ctc_path_kernel *path_kernel;
  const char *isa;
  ctc_item *items;
  int threads;
  int64_t most_work_alone; // an item with more is done apart, by halves
  progress_meter meter;
  atomic_bool out_of_memory;
} align_job;

// One item in progress.
typedef struct {
  align_job *job;
  const ctc_item *item;
  int threads, worker;
  pool memory;
  frame_summary *frames;
  path_problem problem;
  void *path_memory, *scratch[2];
  bool valid[2];
} item_job;

static int64_t work_of(ctc_shape shape) {
  return shape.frames * (shape.labels + shape.classes + 200) / 4;
}

static void run_halves(item_job *work, parallel_task *task) {
  if (work->threads > 1) {
    tofro_parallel_for(work->threads, 2, task, work);
    return;
  }
  task(work, 0, work->worker);
  task(work, 1, work->worker);
}

static void sweep_task(void *context, int64_t half, int worker) {
  item_job *work = context;
  align_job *job = work->job;
  ctc_shape shape = work->item->shape;
  int64_t middle = (shape.frames + 1) / 2;
  work->valid[half] =
      job->frames_kernel->summarise(work->item, work->frames + half * middle,
                                    half ? shape.frames - middle : middle, work->scratch[half]);
  while (work->valid[half] && work->path_memory) {
    shape.frames = job->path_kernel->sweep(work->path_memory, (int)half);
    if (shape.frames == 0 || !tofro_parallel_advance(&job->meter, worker, work_of(shape)))
      break;
  }
}

static void trace_task(void *context, int64_t half, int worker) {
  const item_job *work = context;
  (void)worker;
  work->job->path_kernel->trace(work->path_memory, (int)half);
}

// An end that has a wildcard already gets no other.
static void list_labels(item_job *work, int32_t *labels) {
  const ctc_item *item = work->item;
  const tofro_ctc_alignment *out = work->job->out;
  int64_t count = item->shape.labels, at = 0;
  int32_t wildcard = (int32_t)item->shape.classes;
  bool *free_ends = work->problem.free_ends;
  free_ends[0] = out->free_start && !(count > 0 && item_label(item, 0) == TOFRO_CTC_WILDCARD);
  free_ends[1] = out->free_end && !(count > 0 && item_label(item, count - 1) == TOFRO_CTC_WILDCARD);
  if (free_ends[0])
    labels[at++] = wildcard;
  for (int64_t u = 0; u < count; u++)
    labels[at++] =
        item_label(item, u) == TOFRO_CTC_WILDCARD ? wildcard : (int32_t)item_label(item, u);
  if (free_ends[1] && (count > 0 || !free_ends[0]))
    labels[at++] = wildcard;
  work->problem.labels = labels;
  work->problem.label_count = at;
  work->problem.has_wildcard = item->has_wildcard || at > count;
}

// A wildcard matches silence as well as a blank does. The silence at its edges goes to the blanks,
// which leaves the score as it is; one in the target keeps at least a frame.
static void trim_wildcards(const item_job *work) {
  const path_problem *problem = &work->problem;
  int64_t *states = problem->states, frames = work->item->shape.frames,
          blank = work->item->batch->blank;
  for (int64_t first = 0, end = 0; first < frames; first = end) {
    int64_t state = states[first], position = state / 2 - problem->free_ends[0];
    while (end < frames && states[end] == state)
      end++;
    if (state % 2 == 0 || problem->labels[state / 2] != work->item->shape.classes)
      continue;
    int64_t fewest = position >= 0 && position < work->item->shape.labels, last = end;
    while (last - first > fewest && work->frames[last - 1].best_class == blank)
      states[--last] = state + 1;
    while (last - first > fewest && work->frames[first].best_class == blank)
      states[first++] = state - 1;
  }
}

static tofro_ctc_item_status find_states(item_job *work) {
  const ctc_item *item = work->item;
  const align_job *job = work->job;
  ctc_shape shape = item->shape;
  work->frames = POOL_ARRAY(&work->memory, frame_summary, shape.frames);
  work->problem = (path_problem){.item = item, .frames = work->frames};
  work->problem.states = POOL_ARRAY(&work->memory, int64_t, shape.frames);
  int32_t *labels = POOL_ARRAY(&work->memory, int32_t, shape.labels + 2);
  for (int half = 0; half < 2; half++)
    work->scratch[half] =
        tofro_pool_take(&work->memory, 1, job->frames_kernel->scratch_bytes(shape.classes));
  if (work->memory.failed)
    return TOFRO_CTC_ITEM_INFEASIBLE;
  for (int64_t t = 0, index = -1; t < shape.frames; t++)
    work->frames[t].index = index = item_next_frame(item, index);
  list_labels(work, labels);
  shape.labels = work->problem.label_count;
  if (item->fits)
    work->path_memory = tofro_pool_take(&work->memory, 1, job->path_kernel->memory_bytes(shape));
  if (work->path_memory)
    job->path_kernel->prepare(&work->problem, work->path_memory);
  run_halves(work, sweep_task);
  if (!work->valid[0] || !work->valid[1])
    return TOFRO_CTC_ITEM_NOT_A_NUMBER;
  if (!work->path_memory || job->meter.stopped || !job->path_kernel->meet(work->path_memory))
    return TOFRO_CTC_ITEM_INFEASIBLE;
  run_halves(work, trace_task);
  if (work->problem.has_wildcard)
    trim_wildcards(work);
  return TOFRO_CTC_ITEM_OK;
}

static void clear_outputs(const tofro_ctc_alignment *out, const ctc_item *item) {
  int64_t frames = item->batch->frames;
  for (int64_t t = 0; out->path && t < frames; t++)
    out->path[item->index * frames + t] = (int32_t)item->batch->blank;
  if (out->frame_scores)
    memset(out->frame_scores + item->index * frames, 0, (size_t)frames * sizeof *out->frame_scores);
  if (out->spans)
    memset(out->spans + item->first_label, 0, (size_t)item->shape.labels * sizeof *out->spans);
}

// Returns the path's score.
static double write_path(const item_job *work) {
  const ctc_item *item = work->item;
  const tofro_ctc_alignment *out = work->job->out;
  const path_problem *problem = &work->problem;
  double total = 0, frames_in_span = 0;
  for (int64_t t = 0; t < item->shape.frames; t++) {
    const frame_summary *frame = &work->frames[t];
    int64_t state = problem->states[t], at = item->index * item->batch->frames + frame->index;
    int64_t class_ = state % 2 ? problem->labels[state / 2] : item->batch->blank;
    bool is_wildcard = class_ == item->shape.classes;
    double score = is_wildcard ? wildcard_log_probability(item, frame)
                               : frame_log_probability(item, frame, class_);
    total += score;
    if (out->path)
      out->path[at] = is_wildcard ? TOFRO_CTC_WILDCARD : (int32_t)class_;
    if (out->frame_scores)
      out->frame_scores[at] = score;
    int64_t position = state / 2 - problem->free_ends[0];
    if (!out->spans || state % 2 == 0 || position < 0 || position >= item->shape.labels)
      continue;
    tofro_ctc_span *span = &out->spans[item->first_label + position];
    frames_in_span = span->end == 0 ? 1 : frames_in_span + 1;
    span->start = span->end == 0 ? frame->index : span->start;
    span->end = frame->index + 1;
    span->confidence += (exp(score) - span->confidence) / frames_in_span;
  }
  return total;
}

// A label's posterior is its class's, over the frames between its neighbours' spans.
static void weigh_by_posteriors(const item_job *work, const void *posteriors) {
  const ctc_item *item = work->item;
  tofro_ctc_span *spans = work->job->out->spans + item->first_label;
  for (int64_t u = 0, first = 0; u < item->shape.labels; u++) {
    int64_t class_ = item_label(item, u), t = first;
    double weight = 0, sum = 0;
    for (; t < item->shape.frames &&
           (u + 1 == item->shape.labels || work->frames[t].index < spans[u + 1].start);
         t++) {
      double posterior = row_element(posteriors, item->batch->dtype,
                                     work->frames[t].index * item->shape.classes + class_);
      if (posterior > 1e-6) {
        weight += posterior;
        sum += posterior * exp(frame_log_probability(item, &work->frames[t], class_));
      }
      first = work->frames[t].index < spans[u].end ? t + 1 : first;
    }
    if (weight > 0)
      spans[u].confidence = sum / weight;
  }
}

static bool try_posteriors(item_job *work) {
  enum { MOST_CELLS = 1 << 25 };
  const ctc_item *item = work->item;
  const tofro_ctc_batch *batch = item->batch;
  const tofro_ctc_alignment *out = work->job->out;
  if (!out->use_posteriors || !out->spans || work->problem.has_wildcard || item->shape.frames == 0)
    return false;
  int64_t frames = work->frames[item->shape.frames - 1].index + 1;
  if (max64(item->shape.labels, batch->classes) > MOST_CELLS / frames)
    return false;
  tofro_ctc_batch alone = {
      .scores = (const char *)batch->scores + item_row_offset(item, batch->strides, 0),
      .dtype = batch->dtype,
      .input = batch->input,
      .items = 1,
      .frames = frames,
      .classes = batch->classes,
      .strides = batch->strides,
      .blank = batch->blank,
      .frame_mask = batch->frame_mask ? batch->frame_mask + item->index * batch->frames : NULL,
      .targets = {work->problem.labels, TOFRO_INT32},
      .target_capacity = item->shape.labels};
  double loss;
  tofro_ctc_results results = {.loss = &loss, .strides = {0, batch->classes, 1}};
  results.values =
      tofro_pool_take(&work->memory, frames * batch->classes, tofro_dtype_size(batch->dtype));
  tofro_options options = {.threads = work->threads, .isa = work->job->isa};
  if (!results.values ||
      tofro_ctc_compute(&alone, TOFRO_CTC_POSTERIORS, &results, NULL, &options, NULL)) {
    work->memory.failed = true;
    return false;
  }
  weigh_by_posteriors(work, results.values);
  return true;
}

static void align_item(align_job *job, int64_t index, int threads, int worker) {
  const tofro_ctc_alignment *out = job->out;
  item_job work = {.job = job, .item = &job->items[index], .threads = threads, .worker = worker};
  tofro_ctc_item_status status = find_states(&work);
  clear_outputs(out, work.item);
  bool found = status == TOFRO_CTC_ITEM_OK;
  out->score[index] = found                                 ? write_path(&work)
                      : status == TOFRO_CTC_ITEM_INFEASIBLE ? -INFINITY
                                                            : NAN;
  bool used_posteriors = found && try_posteriors(&work);
  if (out->status)
    out->status[index] = status;
  if (out->used_posteriors)
    out->used_posteriors[index] = used_posteriors;
  if (work.memory.failed)
    job->out_of_memory = true;
  tofro_pool_free(&work.memory);
}

static void whole_item_task(void *context, int64_t index, int worker) {
  align_job *job = context;
  if (work_of(job->items[index].shape) <= job->most_work_alone && !job->meter.stopped)
    align_item(job, index, 1, worker);
}

static void run_job(align_job *job) {
  enum { WORK_WORTH_THREADS = 1 << 16 };
  int64_t items = job->batch->items, whole = 0;
  for (int64_t i = 0; i < items; i++)
    job->meter.total += (double)work_of(job->items[i].shape);
  if (job->meter.total < WORK_WORTH_THREADS)
    job->threads = 1;
  // An item uses at most two threads, so only one that is most of the work is worth doing apart.
  job->most_work_alone = job->threads > 1 ? (int64_t)(0.6 * job->meter.total) : INT64_MAX;
  for (int64_t i = 0; i < items; i++)
    whole += work_of(job->items[i].shape) <= job->most_work_alone;
  tofro_parallel_for(job->threads, whole ? items : 0, whole_item_task, job);
  for (int64_t i = 0; i < items; i++)
    if (work_of(job->items[i].shape) > job->most_work_alone)
      align_item(job, i, job->threads, 0);
}

tofro_status tofro_ctc_align(const tofro_ctc_batch *batch, const tofro_ctc_alignment *alignment,
                             const tofro_options *options, tofro_error *error) {
  static const ctc_path_kernel *const kernels[ISA_COUNT] = PER_ISA(tofro_ctc_path);
  isa_level isa;
  ctc_shape largest;
  if (!alignment || !alignment->score)
    return FAIL_INVALID(error, "there is nowhere to put the scores");
  TRY(tofro_isa_choose(options, &isa, error));
  align_job job = {.batch = batch,
                   .out = alignment,
                   .path_kernel = kernels[isa],
                   .isa = tofro_isa_name(options),
                   .threads = tofro_parallel_threads(options),
                   .meter = {.options = options}};
  TRY(tofro_ctc_list_items(batch, true, &job.items, &largest, error));
  job.frames_kernel = frames_kernel_for(isa, batch->dtype);
  run_job(&job);
  free(job.items);
  if (job.out_of_memory)
    return FAIL_NO_MEMORY(error);
  return job.meter.stopped ? FAIL_STOPPED(error) : TOFRO_OK;
}
