// Questions and training for Python. Data are the tuple that tofro._sequences.Sequences describes.
#include "binding.h"

static int to_data(PyObject *tuple, void *out) {
  tofro_hmm_data *data = out;
  *data = (tofro_hmm_data){0};
  return PyArg_ParseTuple(tuple, "O&iiLLO&LO&O&", to_pointer, &data->values, &data->dtype,
                          &data->encoding, &data->rows, &data->columns, to_pointer, &data->lengths,
                          &data->sequences, to_pointer, &data->known_states, to_pointer,
                          &data->weights);
}

// Every question begins with these arguments.
typedef struct {
  const tofro_hmm *model;
  tofro_hmm_data data;
  int threads;
  native_call call;
} question;

#define QUESTION_FORMAT "O&O&i"
#define QUESTION_FIELDS(asked) to_model, &(asked).model, to_data, &(asked).data, &(asked).threads

static PyObject *score(PyObject *module, PyObject *arguments) {
  (void)module;
  question q;
  double *scores;
  if (!PyArg_ParseTuple(arguments, QUESTION_FORMAT "O&", QUESTION_FIELDS(q), to_pointer, &scores))
    return NULL;
  call_begin(&q.call, q.threads);
  return none_if(
      call_end(&q.call, tofro_hmm_score(q.model, &q.data, scores, &q.call.options, &q.call.error)));
}

static PyObject *tabulate(PyObject *module, PyObject *arguments) {
  (void)module;
  question q;
  tofro_hmm_table table = {0};
  int all_states;
  if (!PyArg_ParseTuple(arguments, QUESTION_FORMAT "ipLO&O&", QUESTION_FIELDS(q), &table.kind,
                        &all_states, &table.ahead, to_pointer, &table.values, to_pointer,
                        &table.log_likelihoods))
    return NULL;
  table.all_states = all_states;
  call_begin(&q.call, q.threads);
  return none_if(call_end(
      &q.call, tofro_hmm_tabulate(q.model, &q.data, &table, &q.call.options, &q.call.error)));
}

static PyObject *decode(PyObject *module, PyObject *arguments) {
  (void)module;
  question q;
  tofro_hmm_decoder decoder;
  tofro_hmm_path path = {.dtype = TOFRO_INT64};
  if (!PyArg_ParseTuple(arguments, QUESTION_FORMAT "iO&O&", QUESTION_FIELDS(q), &decoder,
                        to_pointer, &path.states, to_pointer, &path.scores))
    return NULL;
  call_begin(&q.call, q.threads);
  return none_if(call_end(
      &q.call, tofro_hmm_decode(q.model, &q.data, decoder, &path, &q.call.options, &q.call.error)));
}

static PyObject *sample_paths(PyObject *module, PyObject *arguments) {
  (void)module;
  question q;
  int64_t count;
  uint64_t seed;
  int32_t *paths;
  if (!PyArg_ParseTuple(arguments, QUESTION_FORMAT "LKO&", QUESTION_FIELDS(q), &count, &seed,
                        to_pointer, &paths))
    return NULL;
  call_begin(&q.call, q.threads);
  return none_if(call_end(&q.call, tofro_hmm_sample_paths(q.model, &q.data, count, seed, paths,
                                                          &q.call.options, &q.call.error)));
}

static PyObject *accumulate(PyObject *module, PyObject *arguments) {
  (void)module;
  question q;
  double *statistics, *posteriors;
  if (!PyArg_ParseTuple(arguments, QUESTION_FORMAT "O&O&", QUESTION_FIELDS(q), to_pointer,
                        &statistics, to_pointer, &posteriors))
    return NULL;
  call_begin(&q.call, q.threads);
  return none_if(call_end(&q.call, tofro_hmm_accumulate(q.model, &q.data, statistics, posteriors,
                                                        &q.call.options, &q.call.error)));
}

static PyObject *sample(PyObject *module, PyObject *arguments) {
  (void)module;
  const tofro_hmm *model;
  tofro_hmm_sampler sampler = {0};
  int64_t capacity, rows = 0;
  double *values;
  int32_t *states;
  if (!PyArg_ParseTuple(arguments, "O&KLiLO&O&", to_model, &model, &sampler.seed, &sampler.trials,
                        &sampler.next_state, &capacity, to_pointer, &values, to_pointer, &states))
    return NULL;
  sampler.begun = sampler.next_state != -1;
  native_call call;
  call_begin(&call, 1);
  if (!call_end(&call,
                tofro_hmm_sample(model, &sampler, capacity, values, states, &rows, &call.error)))
    return NULL;
  return Py_BuildValue("LKi", (long long)rows, (unsigned long long)sampler.seed,
                       sampler.begun ? sampler.next_state : -1);
}

// --- Streams, whose models Python keeps alive ---

static const char STREAM[] = "tofro.stream";

static void free_stream(PyObject *capsule) {
  tofro_hmm_stream_free(PyCapsule_GetPointer(capsule, STREAM));
}

static PyObject *stream_create(PyObject *module, PyObject *arguments) {
  (void)module;
  const tofro_hmm *model;
  int64_t ahead;
  tofro_hmm_stream *stream;
  tofro_error error;
  if (!PyArg_ParseTuple(arguments, "O&L", to_model, &model, &ahead) ||
      !succeeded(tofro_hmm_stream_create(model, ahead, &stream, &error), &error))
    return NULL;
  return PyCapsule_New(stream, STREAM, free_stream);
}

static PyObject *stream_feed(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  tofro_hmm_data data;
  double *rows;
  if (!PyArg_ParseTuple(arguments, "OO&O&", &capsule, to_data, &data, to_pointer, &rows))
    return NULL;
  tofro_hmm_stream *stream = PyCapsule_GetPointer(capsule, STREAM);
  if (!stream)
    return NULL;
  native_call call;
  call_begin(&call, 1);
  return none_if(
      call_end(&call, tofro_hmm_stream_feed(stream, &data, rows, &call.options, &call.error)));
}

// --- Training ---

static bool to_rules(PyObject *tuple, pool *memory, tofro_hmm_rules *rules) {
  PyObject *list;
  int scatter_about_old_means;
  if (!PyArg_ParseTuple(tuple, "IdO&O&O!dp", &rules->frozen, &rules->pseudocount, to_pointer,
                        &rules->start_prior, to_pointer, &rules->transition_prior, &PyTuple_Type,
                        &list, &rules->variance_floor, &scatter_about_old_means))
    return false;
  rules->scatter_about_old_means = scatter_about_old_means;
  tofro_emission_prior *priors = POOL_ARRAY(memory, tofro_emission_prior, PyTuple_Size(list));
  if (!priors)
    return PyErr_NoMemory();
  rules->emission_priors = PyTuple_Size(list) ? priors : NULL;
  for (Py_ssize_t i = 0; i < PyTuple_Size(list); i++)
    if (!PyArg_ParseTuple(PyTuple_GetItem(list, i), "O&O&", to_pointer, &priors[i].value,
                          to_pointer, &priors[i].weight))
      return false;
  return true;
}

static PyObject *from_step(tofro_hmm_step step) {
  return Py_BuildValue("dLO", step.objective, (long long)step.unused_states,
                       step.floored ? Py_True : Py_False);
}

static PyObject *update(PyObject *module, PyObject *arguments) {
  (void)module;
  const tofro_hmm *model;
  const double *statistics;
  PyObject *given;
  pool memory = {0};
  tofro_hmm_rules rules;
  tofro_hmm *updated = NULL;
  tofro_hmm_step step;
  if (PyArg_ParseTuple(arguments, "O&O&O", to_model, &model, to_pointer, &statistics, &given) &&
      to_rules(given, &memory, &rules)) {
    native_call call;
    call_begin(&call, 1);
    call_end(&call, tofro_hmm_update(model, statistics, &rules, &updated, &step, &call.error));
  }
  tofro_pool_free(&memory);
  return updated ? Py_BuildValue("NN", from_model(updated), from_step(step)) : NULL;
}

// From a model, or else from a shape.
static PyObject *train(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *start, *rules;
  question q = {0};
  tofro_hmm_training training;
  pool memory = {0};
  tofro_hmm_spec shape = {0};
  tofro_hmm *trained = NULL;
  tofro_hmm_report report;
  if (PyArg_ParseTuple(arguments, "OO&iOLdLK", &start, to_data, &q.data, &q.threads, &rules,
                       &training.max_iterations, &training.tolerance, &training.restarts,
                       &training.seed) &&
      to_rules(rules, &memory, &training.rules) &&
      (PyTuple_Check(start) ? to_shape(start, &memory, &shape) : to_model(start, &q.model))) {
    call_begin(&q.call, q.threads);
    call_end(&q.call, q.model ? tofro_hmm_train(q.model, &q.data, &training, &trained, &report,
                                                &q.call.options, &q.call.error)
                              : tofro_hmm_fit(&shape, &q.data, &training, &trained, &report,
                                              &q.call.options, &q.call.error));
  }
  tofro_pool_free(&memory);
  if (!trained)
    return NULL;
  return Py_BuildValue("NOLdNLdd", from_model(trained), report.converged ? Py_True : Py_False,
                       (long long)report.iterations, report.log_likelihood, from_step(report.step),
                       (long long)report.free_parameters, report.aic, report.bic);
}

static PyObject *initialise(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *given;
  question q;
  uint64_t seed;
  pool memory = {0};
  tofro_hmm_spec shape = {0};
  tofro_hmm *model = NULL;
  if (PyArg_ParseTuple(arguments, "OO&iK", &given, to_data, &q.data, &q.threads, &seed) &&
      to_shape(given, &memory, &shape)) {
    call_begin(&q.call, q.threads);
    call_end(&q.call,
             tofro_hmm_initialise(&shape, &q.data, seed, &model, &q.call.options, &q.call.error));
  }
  tofro_pool_free(&memory);
  return model ? from_model(model) : NULL;
}

PyMethodDef hmm_call_methods[] = {{"hmm_score", score, METH_VARARGS, NULL},
                                  {"hmm_tabulate", tabulate, METH_VARARGS, NULL},
                                  {"hmm_decode", decode, METH_VARARGS, NULL},
                                  {"hmm_sample_paths", sample_paths, METH_VARARGS, NULL},
                                  {"hmm_accumulate", accumulate, METH_VARARGS, NULL},
                                  {"hmm_sample", sample, METH_VARARGS, NULL},
                                  {"hmm_stream_create", stream_create, METH_VARARGS, NULL},
                                  {"hmm_stream_feed", stream_feed, METH_VARARGS, NULL},
                                  {"hmm_update", update, METH_VARARGS, NULL},
                                  {"hmm_train", train, METH_VARARGS, NULL},
                                  {"hmm_initialise", initialise, METH_VARARGS, NULL},
                                  {0}};
