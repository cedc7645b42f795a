// Times the C API for bench/ctc_loss.py, with no Python between the calls.
#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <tofro/ctc.h>

#define EXPORTED __attribute__((visibility("default")))

// Time-major float32 logits. Each fills `seconds` with the times of `count` calls, and the first
// returns the bytes of its workspace, or 0 if it failed.
EXPORTED size_t time_gradient(const float *logits, float *gradient, const int32_t *labels,
                              const int64_t *shape, double *seconds, int count);
EXPORTED void time_copy(const float *from, float *to, int64_t values, double *seconds, int count);

static double now(void) {
  struct timespec clock;
  clock_gettime(CLOCK_MONOTONIC, &clock);
  return (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
}

size_t time_gradient(const float *logits, float *gradient, const int32_t *labels,
                     const int64_t *shape, double *seconds, int count) {
  int64_t items = shape[0], classes = shape[3];
  tofro_ctc_batch batch = {.scores = logits,
                           .items = items,
                           .frames = shape[1],
                           .classes = classes,
                           .strides = {classes, items * classes, 1},
                           .targets = {labels, TOFRO_INT32},
                           .target_capacity = shape[2]};
  tofro_workspace workspace;
  if (tofro_ctc_workspace_bytes(&batch, NULL, &workspace.bytes, NULL))
    return 0;
  workspace.data = malloc(workspace.bytes);
  tofro_ctc_results results = {calloc((size_t)items, sizeof(double)), NULL, gradient, batch.strides,
                               NULL};
  tofro_status status = TOFRO_OK;
  for (int i = 0; i < count && status == TOFRO_OK; i++) {
    double start = now();
    status = tofro_ctc_compute(&batch, TOFRO_CTC_GRADIENT, &results, &workspace, NULL, NULL);
    seconds[i] = now() - start;
  }
  free(workspace.data);
  free(results.loss);
  return status == TOFRO_OK ? workspace.bytes : 0;
}

typedef struct {
  const float *from;
  float *to;
  int64_t values, parts;
} copy_job;

static void copy_part(void *context, int64_t part, int worker) {
  const copy_job *job = context;
  int64_t first = job->values * part / job->parts, end = job->values * (part + 1) / job->parts;
  (void)worker;
  memcpy(job->to + first, job->from + first, (size_t)(end - first) * sizeof(float));
}

void time_copy(const float *from, float *to, int64_t values, double *seconds, int count) {
  copy_job job = {from, to, values, values < 1 << 16 ? 1 : tofro_parallel_threads(NULL)};
  for (int i = 0; i < count; i++) {
    double start = now();
    tofro_parallel_for((int)job.parts, job.parts, copy_part, &job);
    seconds[i] = now() - start;
  }
}
