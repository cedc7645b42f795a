#include "binding.h"

static PyObject *impossible_error;

int to_pointer(PyObject *object, void *pointer) {
  void *address = NULL;
  if (PyLong_Check(object)) {
    address = PyLong_AsVoidPtr(object);
  } else if (object != Py_None) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_STRIDES) == 0) {
      address = view.buf;
      PyBuffer_Release(&view);
    }
  }
  memcpy(pointer, &address, sizeof address);
  return !PyErr_Occurred();
}

int to_integers(PyObject *object, void *integers) {
  tofro_integers *made = integers;
  *made = (tofro_integers){0};
  return object == Py_None ||
         PyArg_ParseTuple(object, "O&i", to_pointer, &made->data, &made->dtype);
}

bool to_texts(PyObject *sequence, pool *memory, const char *const **texts, int64_t *count) {
  *texts = NULL;
  *count = 0;
  if (sequence == Py_None)
    return true;
  Py_ssize_t length = PyTuple_Size(sequence);
  const char **made = length < 0 ? NULL : POOL_ARRAY(memory, const char *, length);
  if (!made)
    return length >= 0 && PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < length; i++)
    if (!PyArg_Parse(PyTuple_GetItem(sequence, i), "s", &made[i]))
      return false;
  *texts = made;
  *count = length;
  return true;
}

PyObject *from_texts(const char *const *texts, int64_t count) {
  if (!texts)
    Py_RETURN_NONE;
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (Py_ssize_t i = 0; tuple && i < count; i++) {
    PyObject *text = PyUnicode_FromString(texts[i]);
    if (!text || PyTuple_SetItem(tuple, i, text) < 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}

PyObject *from_memory(const void *memory, int64_t count, size_t size) {
  return memory ? PyBytes_FromStringAndSize(memory, (Py_ssize_t)((size_t)count * size))
                : Py_NewRef(Py_None);
}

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
