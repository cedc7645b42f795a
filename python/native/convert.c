// Between Python objects and C values.
#include "binding.h"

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

int to_batch(PyObject *tuple, void *out) {
  tofro_ctc_batch *batch = out;
  *batch = (tofro_ctc_batch){0};
  int concatenated;
  if (!PyArg_ParseTuple(tuple, "O&ii(LLL)(LLL)LO&O&O&LpO&", to_pointer, &batch->scores,
                        &batch->dtype, &batch->input, &batch->items, &batch->frames,
                        &batch->classes, &batch->strides.item, &batch->strides.frame,
                        &batch->strides.class_, &batch->blank, to_integers, &batch->frame_counts,
                        to_pointer, &batch->frame_mask, to_integers, &batch->targets,
                        &batch->target_capacity, &concatenated, to_integers, &batch->target_counts))
    return false;
  batch->targets_concatenated = concatenated;
  return true;
}
