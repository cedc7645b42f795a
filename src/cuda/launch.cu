// Queues the kernels of a job. A sum's order follows the threads that share it, so their number
// depends on the classes alone, or on nothing.
#define TOFRO_ISA_WARP
#define TOFRO_REAL_BITS 64
#include "cuda/rows.cuh"
#include "cuda/sweeps.cuh"

#include <initializer_list>

namespace {

struct launch {
  void (*kernel)(cuda_job);
  dim3 blocks, threads;
};

const char *queue(std::initializer_list<launch> launches, cuda_job job, cudaStream_t stream) {
  void *arguments[] = {&job};
  for (const launch &each : launches) {
    if (each.blocks.x == 0)
      continue;
    cudaError_t result =
        cudaLaunchKernel(each.kernel, each.blocks, each.threads, arguments, 0, stream);
    if (result != cudaSuccess)
      return cudaGetErrorString(result);
  }
  return nullptr;
}

template <class Score>
const char *launch_all(const cuda_job &job, bool only_rescales, cudaStream_t stream) {
  enum { THREADS = 256, MOST_CLASSES_FOR_A_WARP = 1024 };
  const unsigned items = (unsigned)job.batch.items, with_values = job.goal != TOFRO_CTC_LOSS;
  const unsigned per_row = job.batch.classes <= MOST_CLASSES_FOR_A_WARP ? LANES : THREADS;
  const dim3 row_threads(per_row, THREADS / per_row);
  const unsigned row_blocks = (unsigned)divide_up(items * job.batch.frames, row_threads.y);
  const unsigned sweepers = (unsigned)min64(round_up(job.most_labels + 1, LANES), MOST_THREADS);
  if (only_rescales)
    return queue({{rescale<Score>, row_blocks, row_threads}}, job, stream);
  const std::initializer_list<launch> launches = {
      {describe, items, THREADS},
      {scan<Score>, row_blocks, row_threads},
      {sweep<false>, {items, 2 + with_values}, sweepers},
      {meet, items, THREADS},
      {sweep<true>, {items * with_values, 2}, sweepers},
      {collect<Score>, row_blocks * with_values, row_threads},
  };
  return queue(launches, job, stream);
}

} // namespace

const char *tofro_cuda_launch(const cuda_job *job, bool only_rescales, void *stream) {
  switch (job->batch.dtype) {
  case TOFRO_FLOAT64:
    return launch_all<double>(*job, only_rescales, (cudaStream_t)stream);
  case TOFRO_FLOAT16:
    return launch_all<float16>(*job, only_rescales, (cudaStream_t)stream);
  case TOFRO_BFLOAT16:
    return launch_all<bfloat16>(*job, only_rescales, (cudaStream_t)stream);
  default:
    return launch_all<float>(*job, only_rescales, (cudaStream_t)stream);
  }
}
