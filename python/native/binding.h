// What the parts of the Python module share.
//
// The module is private to the package, which passes it arrays of the right type and size. Every
// long call releases the GIL, and takes it back now and then to notice Ctrl-C.
#ifndef TOFRO_PYTHON_BINDING_H
#define TOFRO_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/pool.h"

#include <string.h>
#include <tofro/tofro.h>

_Static_assert(sizeof(long long) == sizeof(int64_t), "\"L\" parses into int64_t");

// Converters for PyArg_ParseTuple's "O&".
// To a pointer: from None, an address, or an object with a buffer that outlives the call.
int to_pointer(PyObject *object, void *pointer);
// To tofro_integers: from None or (array, dtype).
int to_integers(PyObject *object, void *integers);
// To tofro_ctc_batch: from the tuple that tofro._arrays.Batch describes.
int to_batch(PyObject *tuple, void *out);

// An array of a tuple's strings, which it borrows. None gives NULL. Returns false with an
// exception set.
bool to_texts(PyObject *sequence, pool *memory, const char *const **texts, int64_t *count);
PyObject *from_texts(const char *const *texts, int64_t count);
PyObject *from_memory(const void *memory, int64_t count, size_t size); // bytes, or None for NULL

typedef struct {
  tofro_options options;
  tofro_error error;
  PyThreadState *thread;
} native_call;

// Releases the GIL.
void call_begin(native_call *call, int threads);
// Takes it back. Returns false, with an exception set, unless the status is OK.
bool call_end(native_call *call, tofro_status status);
bool succeeded(tofro_status status, const tofro_error *error);

static inline PyObject *none_if(bool success) { return success ? Py_NewRef(Py_None) : NULL; }

int to_model(PyObject *capsule, void *model);
PyObject *from_model(tofro_hmm *model);

// Fills in the shape of a model from (states, names, emissions). Returns false with an exception
// set.
bool to_shape(PyObject *shape, pool *memory, tofro_hmm_spec *spec);

extern PyMethodDef ctc_methods[], text_methods[], hmm_model_methods[], hmm_call_methods[];

#endif
