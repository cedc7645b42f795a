// CTC for Python.
#include "binding.h"

static PyObject *compute(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_ctc_results results = {0};
  int goal, threads;
  if (!PyArg_ParseTuple(arguments, "O&iO&O&(LLL)O&i", to_batch, &batch, &goal, to_pointer,
                        &results.loss, to_pointer, &results.values, &results.strides.item,
                        &results.strides.frame, &results.strides.class_, to_pointer, &results.scale,
                        &threads))
    return NULL;
  native_call call;
  call_begin(&call, threads);
  return none_if(call_end(&call, tofro_ctc_compute(&batch, (tofro_ctc_goal)goal, &results, NULL,
                                                   &call.options, &call.error)));
}

static PyObject *check(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_error error;
  size_t bytes;
  return none_if(PyArg_ParseTuple(arguments, "O&", to_batch, &batch) &&
                 succeeded(tofro_ctc_workspace_bytes(&batch, NULL, &bytes, &error), &error));
}

static PyObject *trellis(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_ctc_tables tables;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&", to_batch, &batch, to_pointer, &tables.log_alpha,
                        to_pointer, &tables.log_beta, to_pointer, &tables.posteriors))
    return NULL;
  native_call call;
  call_begin(&call, 1);
  bool done = call_end(&call, tofro_ctc_trellis(&batch, 0, &tables, &call.options, &call.error));
  return done ? PyFloat_FromDouble(tables.loss) : NULL;
}

static PyObject *align(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_ctc_alignment alignment = {0};
  int free_start, free_end, use_posteriors, threads;
  if (!PyArg_ParseTuple(arguments, "O&pppO&O&O&O&O&i", to_batch, &batch, &free_start, &free_end,
                        &use_posteriors, to_pointer, &alignment.score, to_pointer,
                        &alignment.used_posteriors, to_pointer, &alignment.path, to_pointer,
                        &alignment.frame_scores, to_pointer, &alignment.spans, &threads))
    return NULL;
  alignment.free_start = free_start;
  alignment.free_end = free_end;
  alignment.use_posteriors = use_posteriors;
  native_call call;
  call_begin(&call, threads);
  return none_if(call_end(&call, tofro_ctc_align(&batch, &alignment, &call.options, &call.error)));
}

static PyObject *decode(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_ctc_decoding decoding = {0};
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&LLdO&O&O&i", to_batch, &batch, &decoding.beam,
                        &decoding.n_best, &decoding.margin, to_pointer, &decoding.scores,
                        to_pointer, &decoding.lengths, to_pointer, &decoding.labels, &threads))
    return NULL;
  native_call call;
  call_begin(&call, threads);
  return none_if(call_end(&call, tofro_ctc_decode(&batch, &decoding, &call.options, &call.error)));
}

PyMethodDef ctc_methods[] = {
    {"ctc_compute", compute, METH_VARARGS, NULL}, {"ctc_check", check, METH_VARARGS, NULL},
    {"ctc_trellis", trellis, METH_VARARGS, NULL}, {"ctc_align", align, METH_VARARGS, NULL},
    {"ctc_decode", decode, METH_VARARGS, NULL},   {0}};
