// Stands in for tofro_ctc_compute, so that the C proof runs on the emulated GPU as it is.
#include "../c/support.h"

#include <tofro/cuda.h>

bool next_isa(tofro_options *options) { return !options->threads++; }

tofro_status tofro_ctc_compute(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                               const tofro_ctc_results *results, const tofro_workspace *workspace,
                               const tofro_options *options, tofro_error *error) {
  assert_true(batch->items == 1 && !results->scale && !workspace && options);
  tofro_workspace own;
  assert_int_equal(tofro_cuda_ctc_workspace_bytes(batch, goal, &own.bytes, error), TOFRO_OK);
  own.data = memset(NEW(char, (int64_t)own.bytes), 0xff, own.bytes); // NaN, if it is read unwritten
  float single = NAN;
  bool is_double = batch->dtype == TOFRO_FLOAT64;
  tofro_cuda_ctc_results on_device = {is_double ? (void *)results->loss : &single, results->status,
                                      results->values, results->strides, NULL};
  tofro_status status = tofro_cuda_ctc_compute(batch, goal, &on_device, own, NULL, error);
  if (!is_double)
    *results->loss = single;
  return status;
}
