// Making and describing HMMs for Python.
#include "binding.h"

static const char MODEL[] = "tofro.hmm";

static void free_model(PyObject *capsule) { tofro_hmm_free(PyCapsule_GetPointer(capsule, MODEL)); }

int to_model(PyObject *capsule, void *model) {
  return (*(tofro_hmm **)model = PyCapsule_GetPointer(capsule, MODEL)) != NULL;
}

PyObject *from_model(tofro_hmm *model) {
  PyObject *capsule = PyCapsule_New(model, MODEL, free_model);
  if (!capsule)
    tofro_hmm_free(model);
  return capsule;
}

bool to_shape(PyObject *shape, pool *memory, tofro_hmm_spec *spec) {
  PyObject *names, *list;
  int64_t count;
  if (!PyArg_ParseTuple(shape, "LOO!", &spec->states, &names, &PyTuple_Type, &list) ||
      !to_texts(names, memory, &spec->names, &count))
    return false;
  spec->emission_count = PyTuple_Size(list);
  tofro_emission *emissions = POOL_ZEROS(memory, tofro_emission, spec->emission_count);
  if (!emissions)
    return PyErr_NoMemory();
  spec->emissions = emissions;
  for (Py_ssize_t i = 0; i < spec->emission_count; i++) {
    tofro_emission *each = &emissions[i];
    PyObject *column_names, *alphabet;
    if (!PyArg_ParseTuple(PyTuple_GetItem(list, i), "sLOLOLiO&", &each->family, &each->columns,
                          &column_names, &each->symbols, &alphabet, &each->components,
                          &each->covariance, to_pointer, &each->parameters) ||
        !to_texts(column_names, memory, &each->column_names, &count) ||
        !to_texts(alphabet, memory, &each->alphabet, &count))
      return false;
  }
  return true;
}

static PyObject *create(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_hmm_spec spec = {0};
  PyObject *shape, *labels;
  int log_scores;
  if (!PyArg_ParseTuple(arguments, "OOO&O&O&O&O&Lp", &shape, &labels, to_pointer, &spec.silent,
                        to_pointer, &spec.start, to_pointer, &spec.end, to_pointer, &spec.matrix,
                        to_pointer, &spec.edges, &spec.edge_count, &log_scores))
    return NULL;
  spec.log_scores = log_scores;
  pool memory = {0};
  int64_t count;
  tofro_hmm *model = NULL;
  if (to_shape(shape, &memory, &spec) && to_texts(labels, &memory, &spec.labels, &count)) {
    native_call call;
    call_begin(&call, 1);
    call_end(&call, tofro_hmm_create(&spec, &model, &call.error));
  }
  tofro_pool_free(&memory);
  return model ? from_model(model) : NULL;
}

static PyObject *describe_emissions(const tofro_hmm *model) {
  const tofro_hmm_spec *spec = tofro_hmm_describe(model);
  int64_t emitting = 0;
  for (int64_t k = 0; k < spec->states; k++)
    emitting += !spec->silent[k];
  PyObject *list = PyList_New((Py_ssize_t)spec->emission_count);
  for (Py_ssize_t i = 0; list && i < spec->emission_count; i++) {
    const tofro_emission *each = &spec->emissions[i];
    int64_t count = emitting * tofro_hmm_parameter_count(model, i);
    PyObject *emission = Py_BuildValue(
        "sLNLNLiN", each->family, (long long)each->columns,
        from_texts(each->column_names, each->columns), (long long)each->symbols,
        from_texts(each->alphabet, each->symbols), (long long)each->components,
        (int)each->covariance, from_memory(count ? each->parameters : NULL, count, sizeof(double)));
    if (!emission || PyList_SetItem(list, i, emission) < 0)
      Py_CLEAR(list);
  }
  return list;
}

static PyObject *describe(PyObject *module, PyObject *capsule) {
  (void)module;
  const tofro_hmm *model;
  if (!to_model(capsule, &model))
    return NULL;
  const tofro_hmm_spec *spec = tofro_hmm_describe(model);
  int64_t states = spec->states;
  return Py_BuildValue("NNNNNNN", from_texts(spec->names, states), from_texts(spec->labels, states),
                       from_memory(spec->silent, states, sizeof(bool)),
                       from_memory(spec->start, states, sizeof(double)),
                       from_memory(spec->end, states, sizeof(double)),
                       from_memory(spec->edges, spec->edge_count, sizeof(tofro_edge)),
                       describe_emissions(model));
}

static PyObject *sizes(PyObject *module, PyObject *capsule) {
  (void)module;
  const tofro_hmm *model;
  if (!to_model(capsule, &model))
    return NULL;
  const tofro_hmm_spec *spec = tofro_hmm_describe(model);
  long long columns = 0;
  for (int64_t i = 0; i < spec->emission_count; i++)
    columns += spec->emissions[i].columns;
  tofro_hmm_statistics_layout layout = tofro_hmm_statistics(model);
  return Py_BuildValue("LL(LLLLLL)", (long long)spec->states, columns, (long long)layout.starts,
                       (long long)layout.ends, (long long)layout.visits,
                       (long long)layout.transitions, (long long)layout.emissions,
                       (long long)layout.size);
}

// No model is nested this deep, so whatever is will be refused for its kind.
enum { DEEPEST = 16 };

static bool to_value(PyObject *object, int depth, pool *memory, tofro_value *value) {
  *value = (tofro_value){.kind = TOFRO_OTHER};
  if (PyFloat_Check(object) || (PyLong_Check(object) && !PyBool_Check(object))) {
    *value = (tofro_value){.kind = TOFRO_NUMBER, .number = PyFloat_AsDouble(object)};
    return !PyErr_Occurred();
  }
  if (PyUnicode_Check(object)) {
    value->kind = TOFRO_TEXT;
    return PyArg_Parse(object, "s", &value->text);
  }
  bool is_object = PyDict_Check(object);
  if (depth == DEEPEST || !(is_object || PyList_Check(object)))
    return true;
  *value =
      (tofro_value){.kind = is_object ? TOFRO_OBJECT : TOFRO_LIST, .count = PyObject_Size(object)};
  value->items = POOL_ARRAY(memory, tofro_value, value->count);
  if (!value->items)
    return PyErr_NoMemory();
  for (Py_ssize_t i = 0, position = 0; i < value->count; i++) {
    PyObject *key = NULL, *member = is_object ? NULL : PyList_GetItem(object, i);
    if (is_object)
      PyDict_Next(object, &position, &key, &member);
    if (!to_value(member, depth + 1, memory, &value->items[i]) ||
        (key && !PyArg_Parse(key, "s", &value->items[i].key)))
      return false;
  }
  return true;
}

static PyObject *from_document(PyObject *module, PyObject *object) {
  (void)module;
  pool memory = {0};
  tofro_value document;
  tofro_hmm *model = NULL;
  tofro_error error;
  if (to_value(object, 0, &memory, &document))
    succeeded(tofro_hmm_from_document(&document, &model, &error), &error);
  tofro_pool_free(&memory);
  return model ? from_model(model) : NULL;
}

static PyObject *from_value(const tofro_value *value) {
  if (value->kind == TOFRO_NUMBER)
    return value->number == 1 ? PyLong_FromLong(1) : PyFloat_FromDouble(value->number);
  if (value->kind == TOFRO_TEXT)
    return PyUnicode_FromString(value->text);
  bool is_object = value->kind == TOFRO_OBJECT;
  PyObject *made = is_object ? PyDict_New() : PyList_New(0);
  for (const tofro_value *item = value->items; made && item < value->items + value->count; item++) {
    PyObject *member = from_value(item);
    if (!member || (is_object ? PyDict_SetItemString(made, item->key, member)
                              : PyList_Append(made, member)) < 0)
      Py_CLEAR(made);
    Py_XDECREF(member);
  }
  return made;
}

static PyObject *to_document(PyObject *module, PyObject *capsule) {
  (void)module;
  const tofro_hmm *model;
  tofro_value *document;
  tofro_error error;
  if (!to_model(capsule, &model) ||
      !succeeded(tofro_hmm_to_document(model, &document, &error), &error))
    return NULL;
  PyObject *made = from_value(document);
  tofro_hmm_free_document(document);
  return made;
}

static PyObject *symbol_code(PyObject *module, PyObject *arguments) {
  (void)module;
  const tofro_hmm *model;
  int64_t column;
  const char *symbol;
  if (!PyArg_ParseTuple(arguments, "O&Ls", to_model, &model, &column, &symbol))
    return NULL;
  return PyLong_FromLongLong(tofro_hmm_symbol_code(model, column, symbol));
}

static PyObject *find_letters(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *text;
  Py_ssize_t length;
  char letters[TOFRO_MOST_LETTERS + 1];
  if (!PyArg_ParseTuple(arguments, "s#", &text, &length))
    return NULL;
  tofro_hmm_find_letters(text, length, letters);
  return PyUnicode_FromString(letters);
}

static PyObject *free_parameters(PyObject *module, PyObject *arguments) {
  (void)module;
  const tofro_hmm *model;
  unsigned frozen;
  if (!PyArg_ParseTuple(arguments, "O&I", to_model, &model, &frozen))
    return NULL;
  return PyLong_FromLongLong(tofro_hmm_free_parameters(model, frozen));
}

PyMethodDef hmm_model_methods[] = {{"hmm_create", create, METH_VARARGS, NULL},
                                   {"hmm_describe", describe, METH_O, NULL},
                                   {"hmm_sizes", sizes, METH_O, NULL},
                                   {"hmm_from_document", from_document, METH_O, NULL},
                                   {"hmm_to_document", to_document, METH_O, NULL},
                                   {"hmm_symbol_code", symbol_code, METH_VARARGS, NULL},
                                   {"hmm_find_letters", find_letters, METH_VARARGS, NULL},
                                   {"hmm_free_parameters", free_parameters, METH_VARARGS, NULL},
                                   {0}};
