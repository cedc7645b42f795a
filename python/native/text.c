// Vocabularies and transcripts for Python, which keeps a transcript's vocabulary alive.
#include "binding.h"

static const char VOCABULARY[] = "tofro.vocabulary", TRANSCRIPT[] = "tofro.transcript";

static void free_vocabulary(PyObject *capsule) {
  tofro_vocabulary_free(PyCapsule_GetPointer(capsule, VOCABULARY));
}
static void free_transcript(PyObject *capsule) {
  tofro_transcript_free(PyCapsule_GetPointer(capsule, TRANSCRIPT));
}

static int to_vocabulary(PyObject *capsule, void *out) {
  return (*(tofro_vocabulary **)out = PyCapsule_GetPointer(capsule, VOCABULARY)) != NULL;
}
static int to_transcript(PyObject *capsule, void *out) {
  return (*(tofro_transcript **)out = PyCapsule_GetPointer(capsule, TRANSCRIPT)) != NULL;
}

static PyObject *take_text(char *text) {
  PyObject *made = PyUnicode_FromString(text);
  tofro_text_free(text);
  return made;
}

static PyObject *vocabulary_create(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *list, *blank_given;
  int64_t classes, count;
  if (!PyArg_ParseTuple(arguments, "OLO", &list, &classes, &blank_given))
    return NULL;
  int64_t blank = blank_given == Py_None ? TOFRO_FIND_BLANK : PyLong_AsLongLong(blank_given);
  pool memory = {0};
  const char *const *tokens;
  tofro_vocabulary *made = NULL;
  tofro_error error;
  bool done =
      !PyErr_Occurred() && to_texts(list, &memory, &tokens, &count) &&
      succeeded(tofro_vocabulary_create(tokens, count, classes, blank, &made, &error), &error);
  tofro_pool_free(&memory);
  return done ? Py_BuildValue("NL", PyCapsule_New(made, VOCABULARY, free_vocabulary),
                              (long long)tofro_vocabulary_blank(made))
              : NULL;
}

static PyObject *vocabulary_spell(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_vocabulary *vocabulary;
  const int32_t *labels;
  int64_t count;
  char *text;
  tofro_error error;
  if (!PyArg_ParseTuple(arguments, "O&O&L", to_vocabulary, &vocabulary, to_pointer, &labels,
                        &count) ||
      !succeeded(tofro_vocabulary_spell(vocabulary, labels, count, &text, &error), &error))
    return NULL;
  return take_text(text);
}

static PyObject *transcript_create(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_vocabulary *vocabulary;
  const char *text;
  Py_ssize_t bytes;
  int for_alignment;
  tofro_transcript *made;
  tofro_error error;
  if (!PyArg_ParseTuple(arguments, "O&s#p", to_vocabulary, &vocabulary, &text, &bytes,
                        &for_alignment) ||
      !succeeded(
          tofro_transcript_create(vocabulary, text, (size_t)bytes, for_alignment, &made, &error),
          &error))
    return NULL;
  int64_t count;
  const int32_t *labels = tofro_transcript_labels(made, &count);
  return Py_BuildValue("NN", PyCapsule_New(made, TRANSCRIPT, free_transcript),
                       from_memory(labels, count, sizeof *labels));
}

static int to_timing(PyObject *tuple, void *out) {
  tofro_timing *timing = out;
  int used_posteriors;
  if (!PyArg_ParseTuple(tuple, "O&pLdsLLd", to_pointer, &timing->spans, &used_posteriors,
                        &timing->frames, &timing->frame_seconds, &timing->recording,
                        &timing->cue_lines, &timing->cue_width, &timing->cue_seconds))
    return false;
  timing->used_posteriors = used_posteriors;
  return true;
}

static PyObject *transcript_units(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_transcript *transcript;
  tofro_timing timing;
  int level;
  tofro_unit *units;
  int64_t count;
  tofro_error error;
  if (!PyArg_ParseTuple(arguments, "O&O&i", to_transcript, &transcript, to_timing, &timing,
                        &level) ||
      !succeeded(
          tofro_transcript_units(transcript, &timing, (tofro_level)level, &units, &count, &error),
          &error))
    return NULL;
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (Py_ssize_t i = 0; list && i < count; i++) {
    PyObject *unit =
        Py_BuildValue("sLLdO", units[i].text, (long long)units[i].start, (long long)units[i].end,
                      units[i].confidence, units[i].guessed ? Py_True : Py_False);
    if (!unit || PyList_SetItem(list, i, unit) < 0)
      Py_CLEAR(list);
  }
  tofro_units_free(units);
  return list;
}

static PyObject *transcript_write(PyObject *module, PyObject *arguments) {
  (void)module;
  tofro_transcript *transcript;
  tofro_timing timing;
  const char *format;
  int level;
  char *text;
  tofro_error error;
  if (!PyArg_ParseTuple(arguments, "O&O&si", to_transcript, &transcript, to_timing, &timing,
                        &format, &level) ||
      !succeeded(
          tofro_transcript_write(transcript, &timing, format, (tofro_level)level, &text, &error),
          &error))
    return NULL;
  return take_text(text);
}

PyMethodDef text_methods[] = {{"vocabulary_create", vocabulary_create, METH_VARARGS, NULL},
                              {"vocabulary_spell", vocabulary_spell, METH_VARARGS, NULL},
                              {"transcript_create", transcript_create, METH_VARARGS, NULL},
                              {"transcript_units", transcript_units, METH_VARARGS, NULL},
                              {"transcript_write", transcript_write, METH_VARARGS, NULL},
                              {0}};
