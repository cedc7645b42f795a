// The entry points for the GPU: checks what the host can see, and lays out the workspace.
#include "base/arena.h"
#include "base/error.h"
#include "ctc/item.h"
#include "cuda/job.h"

static stored_wide *take_wide(arena *memory, int64_t rows, int64_t width) {
  return arena_take(memory, width, (size_t)rows * sizeof(stored_wide));
}

static void take_workspace(arena *memory, cuda_job *job) {
  const tofro_ctc_batch *batch = &job->batch;
  const int64_t items = batch->items, frames = batch->frames;
  int64_t positions =
      items + (batch->targets_concatenated ? batch->target_capacity : items * job->most_labels);
  job->emissions_by_class = items * batch->classes <= positions;
  job->items = ARENA_ARRAY(memory, cuda_item, items);
  job->step_of = ARENA_ARRAY(memory, int32_t, batch->frame_mask ? items * frames : 0);
  job->rows = ARENA_ARRAY(memory, cuda_row, items * frames);
  job->labels = ARENA_ARRAY(memory, int32_t, positions);
  job->by_class = ARENA_ARRAY(memory, int32_t, positions);
  job->group_starts = ARENA_ARRAY(memory, int32_t, positions);
  for (int way = 0; way < 2; way++) {
    job->middle_blanks[way] = take_wide(memory, 1, positions);
    job->middle_labels[way] = take_wide(memory, 1, positions);
    job->tile_edges[way] = take_wide(memory, frames, items);
  }
  job->emissions = take_wide(memory, frames, min64(items * batch->classes, positions));
  job->label_arrivals = take_wide(memory, frames, job->goal == TOFRO_CTC_LOSS ? 0 : positions);
  job->blank_arrivals = take_wide(memory, frames, job->divides_by_emission ? positions : 0);
}

static tofro_status plan_job(cuda_job *job, const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                             size_t *bytes, tofro_error *error) {
  enum { MOST_ROWS = 1 << 30 }; // so that every grid and every index of a step fits 32 bits
  const int64_t most_targets = INT64_C(1) << 40;
  TRY(tofro_ctc_check_sizes(batch, error));
  TRY(tofro_ctc_check_goal(goal, error));
  if (batch->items > MOST_ROWS / max64(batch->frames, 1) || batch->frames > MOST_ROWS ||
      batch->target_capacity > most_targets)
    return FAIL_INVALID(error, "a GPU takes at most 2^30 frames and 2^40 labels in a batch");
  *job = (cuda_job){.batch = *batch,
                    .goal = goal,
                    .most_labels = min64(batch->target_capacity, batch->frames),
                    .divides_by_emission =
                        goal == TOFRO_CTC_GRADIENT && batch->input == TOFRO_CTC_PROBS};
  arena measure = {0};
  take_workspace(&measure, job);
  *bytes = arena_bytes(&measure);
  return TOFRO_OK;
}

static tofro_status launch(const cuda_job *job, bool only_rescales, void *stream,
                           tofro_error *error) {
  const char *failure = tofro_cuda_launch(job, only_rescales, stream);
  return failure ? FAIL(error, TOFRO_DEVICE_FAILED, "CUDA: %s", failure) : TOFRO_OK;
}

tofro_status tofro_cuda_ctc_workspace_bytes(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                                            size_t *bytes, tofro_error *error) {
  cuda_job job;
  return plan_job(&job, batch, goal, bytes, error);
}

tofro_status tofro_cuda_ctc_compute(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                                    const tofro_cuda_ctc_results *results,
                                    tofro_workspace workspace, void *stream, tofro_error *error) {
  cuda_job job;
  size_t bytes;
  TRY(plan_job(&job, batch, goal, &bytes, error));
  TRY(tofro_ctc_check_pointers(batch, error));
  if (results)
    job.results = *results;
  TRY(tofro_ctc_check_results(batch, goal, job.results.loss, job.results.values, error));
  TRY(tofro_ctc_check_workspace(workspace, bytes, error));
  arena memory = arena_over(workspace.data);
  take_workspace(&memory, &job);
  return launch(&job, false, stream, error);
}

tofro_status tofro_cuda_ctc_rescale(const tofro_ctc_batch *batch,
                                    const tofro_cuda_ctc_results *results, void *stream,
                                    tofro_error *error) {
  cuda_job job;
  size_t bytes;
  TRY(plan_job(&job, batch, TOFRO_CTC_GRADIENT, &bytes, error));
  if (batch->items == 0 || batch->frames == 0)
    return TOFRO_OK;
  if (!results || !results->values || !results->scale)
    return FAIL_INVALID(error, "the values or their scale are NULL");
  job.results = *results;
  return launch(&job, true, stream, error);
}
