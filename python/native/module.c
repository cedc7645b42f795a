#include "binding.h"

static PyObject *impossible_error;

static bool no_signal_raised(void *context, double fraction) {
  native_call *call = context;
  (void)fraction;
  PyEval_RestoreThread(call->thread);
  bool goes_on = PyErr_CheckSignals() == 0;
  call->thread = PyEval_SaveThread();
  return goes_on;
}

// The environment is read while the GIL still keeps Python from changing it.
void call_begin(native_call *call, int threads) {
  call->options = (tofro_options){threads, tofro_isa_name(NULL), no_signal_raised, call};
  call->thread = PyEval_SaveThread();
}

bool succeeded(tofro_status status, const tofro_error *error) {
  if (PyErr_Occurred())
    return false;
  if (status == TOFRO_OK)
    return true;
  PyObject *kind = status == TOFRO_NO_MEMORY    ? PyExc_MemoryError
                   : status == TOFRO_IMPOSSIBLE ? impossible_error
                                                : PyExc_ValueError;
  PyErr_Format(kind, "%s", error->message); // which mends a character that the message cut in two
  return false;
}

bool call_end(native_call *call, tofro_status status) {
  PyEval_RestoreThread(call->thread);
  return succeeded(status, &call->error);
}

static PyObject *isa(PyObject *module, PyObject *unused) {
  (void)module;
  (void)unused;
  return Py_BuildValue("z", tofro_isa_name(NULL));
}

PyMODINIT_FUNC PyInit__native(void); // NOLINT(bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef methods[] = {{"isa", isa, METH_NOARGS, NULL}, {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tofro._native", NULL, -1, methods};
  PyObject *module = PyModule_Create(&definition);
  if (!module)
    return NULL;
  impossible_error = PyErr_NewExceptionWithDoc(
      "tofro.ImpossibleError", "The data have probability zero, so the question has no answer.",
      PyExc_ValueError, NULL);
  if (PyModule_AddObjectRef(module, "ImpossibleError", impossible_error) < 0 ||
      PyModule_AddStringConstant(module, "version", tofro_version()) < 0 ||
      PyModule_AddFunctions(module, ctc_methods) < 0 ||
      PyModule_AddFunctions(module, text_methods) < 0 ||
      PyModule_AddFunctions(module, hmm_model_methods) < 0 ||
      PyModule_AddFunctions(module, hmm_call_methods) < 0)
    Py_CLEAR(module);
  return module;
}
