// The CTC loss on an NVIDIA GPU. These functions are in a library of their own, tofro_cuda, which
// the CMake option TOFRO_CUDA builds.
//
// A batch is described as in ctc.h, but all that it points to is in the current device's memory.
// A call only queues kernels on its stream. It neither waits nor allocates, so a CUDA graph can
// capture it. The results have the same bits in every run, whatever else is in the batch.
#ifndef TOFRO_CUDA_H
#define TOFRO_CUDA_H

#include <tofro/ctc.h>

#ifdef __cplusplus
extern "C" {
#endif

// As tofro_ctc_results, but in device memory, and with `loss` and `scale` in float unless the
// scores are float64.
typedef struct tofro_cuda_ctc_results {
  void *loss;
  tofro_ctc_item_status *status; // may be NULL
  void *values;
  tofro_ctc_strides strides;
  const void *scale; // may be NULL
} tofro_cuda_ctc_results;

// It depends on the batch's sizes and not on its contents, and needs no device. With values it is
// about 16 to 32 bytes for each frame times each place in the targets, and 16 more for the gradient
// of probabilities.
TOFRO_API tofro_status tofro_cuda_ctc_workspace_bytes(const tofro_ctc_batch *batch,
                                                      tofro_ctc_goal goal, size_t *bytes,
                                                      tofro_error *error);

// `stream` is a cudaStream_t. Lengths and labels are checked on the device, so a bad one does not
// fail the call: its item gets TOFRO_CTC_ITEM_INVALID.
TOFRO_API tofro_status tofro_cuda_ctc_compute(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                                              const tofro_cuda_ctc_results *results,
                                              tofro_workspace workspace, void *stream,
                                              tofro_error *error);

// Multiplies each item's values by its scale, for an upstream gradient that is known only later.
// An item whose scale is 1 costs no pass over its values. Only the batch's sizes and type are used.
TOFRO_API tofro_status tofro_cuda_ctc_rescale(const tofro_ctc_batch *batch,
                                              const tofro_cuda_ctc_results *results, void *stream,
                                              tofro_error *error);

#ifdef __cplusplus
}
#endif
#endif
