// The CTC loss as a handler on XLA's foreign function interface, for JAX: what the modules for the
// CPU and the GPU share.
//
// Arguments: logits [..., T, V], frame mask [..., T], labels [..., U], label counts [...].
// Results: loss [...], optionally values [..., T, V], and on a GPU the workspace.
// Attributes: blank and goal, as int64.
#ifndef TOFRO_PYTHON_XLA_H
#define TOFRO_PYTHON_XLA_H

#include <Python.h>

#include <tofro/ctc.h>
#include <xla/ffi/api/c_api.h>

// Each module has its own.
XLA_FFI_Error *xla_execute(const XLA_FFI_CallFrame *frame);

tofro_ctc_batch xla_batch(const XLA_FFI_CallFrame *frame);
tofro_ctc_goal xla_goal(const XLA_FFI_CallFrame *frame);
void *xla_values(const XLA_FFI_CallFrame *frame); // NULL if the goal has none

// NULL for TOFRO_OK.
XLA_FFI_Error *xla_outcome(const XLA_FFI_CallFrame *frame, tofro_status status,
                           const tofro_error *error);

// A module whose `ctc` is the handler.
PyObject *xla_module(PyModuleDef *definition);

#endif
