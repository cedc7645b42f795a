#include "xla.h"

#include <stdlib.h>

XLA_FFI_Error *xla_execute(const XLA_FFI_CallFrame *frame) {
  tofro_ctc_batch batch = xla_batch(frame);
  const XLA_FFI_Buffer *loss = frame->rets.rets[0];
  tofro_ctc_results results = {.loss = calloc((size_t)batch.items + 1, sizeof(double)),
                               .values = xla_values(frame),
                               .strides = batch.strides};
  tofro_error error = {"out of memory"};
  tofro_status status =
      results.loss ? tofro_ctc_compute(&batch, xla_goal(frame), &results, NULL, NULL, &error)
                   : TOFRO_NO_MEMORY;
  for (int64_t i = 0; status == TOFRO_OK && i < batch.items; i++)
    if (loss->dtype == XLA_FFI_DataType_F64)
      ((double *)loss->data)[i] = results.loss[i];
    else
      ((float *)loss->data)[i] = (float)results.loss[i];
  free(results.loss);
  return xla_outcome(frame, status, &error);
}

PyMODINIT_FUNC PyInit__xla(void); // NOLINT(bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__xla(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tofro._xla", NULL, -1};
  return xla_module(&definition);
}
