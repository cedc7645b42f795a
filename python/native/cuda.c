// The module for the GPU. Every pointer is an address on the device.
#include "binding.h"

#include <tofro/cuda.h>

static bool is_queued(tofro_status status, const tofro_error *error) {
  if (status != TOFRO_OK)
    PyErr_SetString(status == TOFRO_INVALID ? PyExc_ValueError : PyExc_RuntimeError,
                    error->message);
  return status == TOFRO_OK;
}

static PyObject *workspace_bytes(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_error error;
  int goal;
  size_t bytes;
  if (!PyArg_ParseTuple(arguments, "O&i", to_batch, &batch, &goal) ||
      !is_queued(tofro_cuda_ctc_workspace_bytes(&batch, (tofro_ctc_goal)goal, &bytes, &error),
                 &error))
    return NULL;
  return PyLong_FromSize_t(bytes);
}

static PyObject *compute(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_cuda_ctc_results results = {0};
  int goal;
  void *memory, *stream;
  Py_ssize_t bytes;
  if (!PyArg_ParseTuple(arguments, "O&iO&O&(LLL)O&O&nO&", to_batch, &batch, &goal, to_pointer,
                        &results.loss, to_pointer, &results.values, &results.strides.item,
                        &results.strides.frame, &results.strides.class_, to_pointer, &results.scale,
                        to_pointer, &memory, &bytes, to_pointer, &stream))
    return NULL;
  tofro_error error;
  PyThreadState *thread = PyEval_SaveThread(); // a full queue makes a launch wait
  tofro_status status =
      tofro_cuda_ctc_compute(&batch, (tofro_ctc_goal)goal, &results,
                             (tofro_workspace){memory, (size_t)bytes}, stream, &error);
  PyEval_RestoreThread(thread);
  return none_if(is_queued(status, &error));
}

static PyObject *rescale(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_ctc_batch batch;
  tofro_cuda_ctc_results results = {0};
  void *stream;
  if (!PyArg_ParseTuple(arguments, "O&O&O&", to_batch, &batch, to_pointer, &results.scale,
                        to_pointer, &stream))
    return NULL;
  results.values = (void *)batch.scores;
  results.strides = batch.strides;
  tofro_error error;
  return none_if(is_queued(tofro_cuda_ctc_rescale(&batch, &results, stream, &error), &error));
}

PyMODINIT_FUNC PyInit__cuda(void); // NOLINT(bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__cuda(void) {
  static PyMethodDef methods[] = {{"workspace_bytes", workspace_bytes, METH_VARARGS, NULL},
                                  {"compute", compute, METH_VARARGS, NULL},
                                  {"rescale", rescale, METH_VARARGS, NULL},
                                  {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tofro._cuda", NULL, -1, methods};
  return PyModule_Create(&definition);
}
