#include "xla.h"

#include <tofro/cuda.h>

XLA_FFI_Error *xla_execute(const XLA_FFI_CallFrame *frame) {
  XLA_FFI_Stream_Get_Args queue = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, NULL, frame->ctx, NULL};
#ifndef TOFRO_EMULATED_GPU // which runs as a CPU handler, and those have no stream
  XLA_FFI_Error *failure = frame->api->XLA_FFI_Stream_Get(&queue);
  if (failure)
    return failure;
#endif
  tofro_ctc_batch batch = xla_batch(frame);
  const XLA_FFI_Buffer *loss = frame->rets.rets[0],
                       *memory = frame->rets.rets[frame->rets.size - 1];
  tofro_cuda_ctc_results results = {
      .loss = loss->data, .values = xla_values(frame), .strides = batch.strides};
  // vmap multiplies the workspace as it does the items.
  tofro_workspace workspace = {memory->data, 1};
  for (int64_t i = 0; i < memory->rank; i++)
    workspace.bytes *= (size_t)memory->dims[i];
  tofro_error error;
  return xla_outcome(
      frame,
      tofro_cuda_ctc_compute(&batch, xla_goal(frame), &results, workspace, queue.stream, &error),
      &error);
}

PyMODINIT_FUNC PyInit__xla_cuda(void); // NOLINT(bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__xla_cuda(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tofro._xla_cuda", NULL, -1};
  return xla_module(&definition);
}
