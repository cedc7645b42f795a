#include "xla.h"

static tofro_dtype dtype_of(const XLA_FFI_Buffer *buffer) {
  switch (buffer->dtype) {
  case XLA_FFI_DataType_F32:
    return TOFRO_FLOAT32;
  case XLA_FFI_DataType_F64:
    return TOFRO_FLOAT64;
  case XLA_FFI_DataType_F16:
    return TOFRO_FLOAT16;
  case XLA_FFI_DataType_BF16:
    return TOFRO_BFLOAT16;
  case XLA_FFI_DataType_S64:
    return TOFRO_INT64;
  default:
    return TOFRO_INT32;
  }
}

// Attributes come sorted by name.
static int64_t attribute(const XLA_FFI_CallFrame *frame, int index) {
  return *(const int64_t *)((const XLA_FFI_Scalar *)frame->attrs.attrs[index])->value;
}

tofro_ctc_batch xla_batch(const XLA_FFI_CallFrame *frame) {
  const XLA_FFI_Buffer *logits = frame->args.args[0], *mask = frame->args.args[1];
  const XLA_FFI_Buffer *labels = frame->args.args[2], *counts = frame->args.args[3];
  int64_t frames = logits->dims[logits->rank - 2], classes = logits->dims[logits->rank - 1],
          items = 1;
  for (int64_t i = 0; i < counts->rank; i++)
    items *= counts->dims[i];
  return (tofro_ctc_batch){.scores = logits->data,
                           .dtype = dtype_of(logits),
                           .items = items,
                           .frames = frames,
                           .classes = classes,
                           .strides = {frames * classes, classes, 1},
                           .blank = attribute(frame, 0),
                           .frame_mask = mask->data,
                           .targets = {labels->data, dtype_of(labels)},
                           .target_capacity = labels->dims[labels->rank - 1],
                           .target_counts = {counts->data, dtype_of(counts)}};
}

tofro_ctc_goal xla_goal(const XLA_FFI_CallFrame *frame) {
  return (tofro_ctc_goal)attribute(frame, 1);
}

void *xla_values(const XLA_FFI_CallFrame *frame) {
  return xla_goal(frame) == TOFRO_CTC_LOSS ? NULL : ((XLA_FFI_Buffer *)frame->rets.rets[1])->data;
}

XLA_FFI_Error *xla_outcome(const XLA_FFI_CallFrame *frame, tofro_status status,
                           const tofro_error *error) {
  if (status == TOFRO_OK)
    return NULL;
  XLA_FFI_Error_Code code = status == TOFRO_NO_MEMORY ? XLA_FFI_Error_Code_RESOURCE_EXHAUSTED
                            : status == TOFRO_INVALID ? XLA_FFI_Error_Code_INVALID_ARGUMENT
                                                      : XLA_FFI_Error_Code_INTERNAL;
  XLA_FFI_Error_Create_Args arguments = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, NULL,
                                         error->message, code};
  return frame->api->XLA_FFI_Error_Create(&arguments);
}

static XLA_FFI_Error *handler(XLA_FFI_CallFrame *frame) {
  if (!frame->extension_start || frame->extension_start->type != XLA_FFI_Extension_Metadata)
    return xla_execute(frame);
  // A runtime refuses a handler that declares a newer version than its own. This one uses nothing
  // that has changed within the major version, so it declares the older of the two.
  XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
  int minor = frame->api ? frame->api->api_version.minor_version : 1; // JAX 0.6 passes no API here
  metadata->api_version =
      (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL, XLA_FFI_API_MAJOR,
                            minor < XLA_FFI_API_MINOR ? minor : XLA_FFI_API_MINOR};
  metadata->traits = 0;
  return NULL;
}

PyObject *xla_module(PyModuleDef *definition) {
  PyObject *module = PyModule_Create(definition);
  PyObject *capsule = module ? PyCapsule_New((void *)handler, NULL, NULL) : NULL;
  if (!capsule || PyModule_AddObjectRef(module, "ctc", capsule) < 0)
    Py_CLEAR(module);
  Py_XDECREF(capsule);
  return module;
}
