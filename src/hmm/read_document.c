// From the document of a model file to a model. docs/formats.md describes the format.
#include "hmm/document.h"
#include "hmm/family.h"
#include "hmm/fields.h"

typedef struct {
  pool memory;
  const tofro_value *states;
  tofro_hmm_spec spec;
  name_index state_index;
  int64_t emitting;
  bool is_product;
} model_reader;

static tofro_status read_text(const tofro_value *object, const char *key, const char **text,
                              tofro_error *error) {
  const tofro_value *value = tofro_field_find(object, key);
  if (value && value->kind != TOFRO_TEXT)
    return FAIL_INVALID(error, "'%s' must be a string", key);
  if (value)
    *text = value->text;
  return TOFRO_OK;
}

static tofro_status read_texts(model_reader *reader, const tofro_value *list,
                               const char *const **texts, tofro_error *error) {
  bool valid = list->kind == TOFRO_LIST;
  const char **made = POOL_ARRAY(&reader->memory, const char *, valid ? list->count : 0);
  if (!made)
    return FAIL_NO_MEMORY(error);
  for (int64_t i = 0; valid && i < list->count; i++) {
    valid = list->items[i].kind == TOFRO_TEXT;
    made[i] = list->items[i].text;
  }
  *texts = made;
  return valid ? TOFRO_OK : FAIL_INVALID(error, "'%s' must be a list of strings", list->key);
}

static tofro_status in_state(const model_reader *reader, int64_t state, tofro_status status,
                             tofro_error *error) {
  if (status == TOFRO_INVALID && reader->spec.names[state])
    tofro_error_prefix(error, "state '%s': ", reader->spec.names[state]);
  else if (status == TOFRO_INVALID)
    tofro_error_prefix(error, "entry %" PRId64 " of 'states': ", state + 1);
  return status;
}

static tofro_status read_state_header(const tofro_value *state, const char **name,
                                      const char **label, tofro_error *error) {
  TRY(read_text(state, "name", name, error));
  TRY(tofro_field_check_keys(state, "a state", "name, label, emit, to, end", error));
  if (!*name)
    return FAIL_INVALID(error, "'name' is missing");
  return read_text(state, "label", label, error);
}

static tofro_status read_state_names(model_reader *reader, tofro_error *error) {
  tofro_hmm_spec *spec = &reader->spec;
  const char **names = POOL_ZEROS(&reader->memory, const char *, spec->states);
  const char **labels = POOL_ZEROS(&reader->memory, const char *, spec->states);
  bool *silent = POOL_ARRAY(&reader->memory, bool, spec->states);
  if (reader->memory.failed)
    return FAIL_NO_MEMORY(error);
  spec->names = names;
  spec->labels = labels;
  spec->silent = silent;
  for (int64_t k = 0; k < spec->states; k++) {
    const tofro_value *state = &reader->states->items[k];
    TRY(in_state(reader, k, read_state_header(state, &names[k], &labels[k], error), error));
    silent[k] = !tofro_field_find(state, "emit");
    reader->emitting += !silent[k];
  }
  if (reader->emitting == 0)
    return FAIL_INVALID(error, "no state has 'emit'");
  const char *repeated =
      tofro_names_index(&reader->state_index, names, spec->states, &reader->memory);
  if (repeated)
    return FAIL_INVALID(error, "two states are named '%s'", repeated);
  return reader->memory.failed ? FAIL_NO_MEMORY(error) : TOFRO_OK;
}

// Appends the edges that an object of state names and probabilities stands for.
static tofro_status read_targets(const model_reader *reader, const tofro_value *targets,
                                 int32_t from, tofro_edge *edges, int64_t *count,
                                 tofro_error *error) {
  if (targets->kind != TOFRO_OBJECT)
    return FAIL_INVALID(error, "'%s' must be an object of states and their probabilities",
                        targets->key);
  for (const tofro_value *item = targets->items; item < targets->items + targets->count; item++) {
    int64_t to = tofro_names_find(&reader->state_index, item->key);
    if (to < 0)
      return FAIL_INVALID(error, "'%s' names '%s', which is not a state", targets->key, item->key);
    edges[*count] = (tofro_edge){from, (int32_t)to, 0};
    TRY(tofro_field_numbers(item, item->key, 1, &edges[(*count)++].probability, error));
  }
  return TOFRO_OK;
}

static tofro_status read_start(model_reader *reader, const tofro_value *targets,
                               tofro_error *error) {
  if (!targets)
    return FAIL_INVALID(error, "'start' is missing");
  double *start = POOL_ZEROS(&reader->memory, double, reader->spec.states);
  tofro_edge *edges = POOL_ARRAY(&reader->memory, tofro_edge, targets->count);
  if (reader->memory.failed)
    return FAIL_NO_MEMORY(error);
  int64_t count = 0;
  TRY(read_targets(reader, targets, 0, edges, &count, error));
  for (int64_t i = 0; i < count; i++)
    start[edges[i].to] = edges[i].probability;
  reader->spec.start = start;
  return TOFRO_OK;
}

static tofro_status read_transitions(model_reader *reader, tofro_error *error) {
  tofro_hmm_spec *spec = &reader->spec;
  int64_t capacity = 0;
  for (int64_t k = 0; k < spec->states; k++) {
    const tofro_value *targets = tofro_field_find(&reader->states->items[k], "to");
    capacity += targets ? targets->count : 0;
  }
  tofro_edge *edges = POOL_ARRAY(&reader->memory, tofro_edge, capacity);
  double *ends = POOL_ZEROS(&reader->memory, double, spec->states);
  if (reader->memory.failed)
    return FAIL_NO_MEMORY(error);
  spec->edges = edges;
  for (int32_t k = 0; k < spec->states; k++) {
    const tofro_value *targets = tofro_field_find(&reader->states->items[k], "to");
    const tofro_value *end = tofro_field_find(&reader->states->items[k], "end");
    if (targets)
      TRY(in_state(reader, k, read_targets(reader, targets, k, edges, &spec->edge_count, error),
                   error));
    if (end) {
      TRY(in_state(reader, k, tofro_field_numbers(end, "end", 1, &ends[k], error), error));
      spec->end = ends;
    }
  }
  return TOFRO_OK;
}

// A state's `emit`, or its part of that for one factor of a product.
static tofro_status find_emit(const model_reader *reader, int64_t state, int64_t factor,
                              const tofro_value **emit, tofro_error *error) {
  *emit = tofro_field_find(&reader->states->items[state], "emit");
  if (!reader->is_product)
    return TOFRO_OK;
  if ((*emit)->kind != TOFRO_LIST || (*emit)->count != reader->spec.emission_count)
    return FAIL_INVALID(error, "'emit' must be a list with an entry for each of the factors");
  *emit = &(*emit)->items[factor];
  return TOFRO_OK;
}

static tofro_status read_covariance(const tofro_value *header, tofro_emission *spec,
                                    tofro_error *error) {
  const char *name = NULL;
  TRY(read_text(header, "covariance", &name, error));
  if (!name)
    return TOFRO_OK;
  for (tofro_covariance kind = 0; kind <= TOFRO_TIED; kind++)
    if (strcmp(name, covariance_name(kind)) == 0) {
      spec->covariance = kind;
      return TOFRO_OK;
    }
  return FAIL_INVALID(error, "'covariance' is '%s', not spherical, diagonal, full or tied", name);
}

// All about an emission but its parameters, from its header and the first state that emits.
static tofro_status read_shape(model_reader *reader, const tofro_value *header, int64_t index,
                               hmm_factor *factor, tofro_error *error) {
  tofro_emission spec = {.family = "categorical", .columns = 1};
  const hmm_family *const *families;
  TRY(read_text(header, "family", &spec.family, error));
  TRY(tofro_family_find(spec.family, &families, error));
  const hmm_family *family = families[ISA_BASELINE];

  int64_t first = 0;
  while (reader->spec.silent[first])
    first++;
  const tofro_value *emit;
  TRY(in_state(reader, first, find_emit(reader, first, index, &emit, error), error));
  if (family->read_shape)
    family->read_shape(emit, &spec);
  if (family->has_column_per_state)
    spec.columns = reader->emitting;
  TRY(read_covariance(header, &spec, error));

  const tofro_value *alphabet = tofro_field_find(header, "alphabet");
  if (family->has_alphabet != (alphabet != NULL))
    return FAIL_INVALID(error, "a %s emission %s 'alphabet'", spec.family,
                        alphabet ? "takes no" : "needs an");
  if (alphabet) {
    TRY(read_texts(reader, alphabet, &spec.alphabet, error));
    spec.symbols = alphabet->count;
  }
  const tofro_value *columns = tofro_field_find(header, "columns");
  if (columns) {
    TRY(read_texts(reader, columns, &spec.column_names, error));
    if (columns->count != spec.columns)
      return FAIL_INVALID(error,
                          "'columns' has %" PRId64 " names, but 'emit' is of %" PRId64 " columns",
                          columns->count, spec.columns);
  }
  return tofro_factor_shape(factor, &spec, reader->emitting, &reader->memory, error);
}

static tofro_status read_emission(model_reader *reader, const tofro_value *header, int64_t index,
                                  tofro_emission *emission, tofro_error *error) {
  if (reader->is_product)
    TRY(tofro_field_check_keys(header, "a factor", "family, columns, alphabet, covariance", error));
  hmm_factor factor;
  TRY(read_shape(reader, header, index, &factor, error));
  double *parameters = tofro_pool_copy(&reader->memory, NULL, reader->emitting,
                                       (size_t)factor.parameter_count * sizeof(double));
  if (!parameters)
    return FAIL_NO_MEMORY(error);
  *emission = factor.spec;
  emission->parameters = parameters;
  for (int64_t k = 0; k < reader->spec.states; k++) {
    if (reader->spec.silent[k])
      continue;
    const tofro_value *emit;
    TRY(in_state(reader, k, find_emit(reader, k, index, &emit, error), error));
    TRY(in_state(reader, k, family_of(&factor)->read(&factor, emit, parameters, error), error));
    parameters += factor.parameter_count;
  }
  return TOFRO_OK;
}

static tofro_status read_emissions(model_reader *reader, const tofro_value *document,
                                   tofro_error *error) {
  const tofro_value *factors = tofro_field_find(document, "factors");
  if (reader->is_product && (!factors || factors->kind != TOFRO_LIST || factors->count == 0))
    return FAIL_INVALID(error, "a product needs 'factors', a list of its families");
  int64_t count = reader->spec.emission_count = reader->is_product ? factors->count : 1;
  tofro_emission *emissions = POOL_ARRAY(&reader->memory, tofro_emission, count);
  if (!emissions)
    return FAIL_NO_MEMORY(error);
  reader->spec.emissions = emissions;
  for (int64_t f = 0; f < count; f++)
    TRY(read_emission(reader, reader->is_product ? &factors->items[f] : document, f, &emissions[f],
                      error));
  return TOFRO_OK;
}

static tofro_status read_spec(model_reader *reader, const tofro_value *document,
                              tofro_error *error) {
  const tofro_value *version = tofro_field_find(document, "tofro");
  if (!version || version->kind != TOFRO_NUMBER)
    return FAIL_INVALID(error, "not a tofro model: it must be an object with \"tofro\": %d",
                        FORMAT_VERSION);
  if (version->number != FORMAT_VERSION)
    return FAIL_INVALID(error, "the model is in format %g, but this tofro reads format %d",
                        version->number, FORMAT_VERSION);
  const char *family = "";
  TRY(read_text(document, "family", &family, error));
  reader->is_product = strcmp(family, "product") == 0;
  TRY(tofro_field_check_keys(document, "the model",
                             reader->is_product
                                 ? "tofro, family, factors, start, states"
                                 : "tofro, family, columns, alphabet, covariance, start, states",
                             error));
  reader->states = tofro_field_find(document, "states");
  if (!reader->states || reader->states->kind != TOFRO_LIST)
    return FAIL_INVALID(error, "'states' must be a list of states");
  reader->spec.states = reader->states->count;
  TRY(read_state_names(reader, error));
  TRY(read_start(reader, tofro_field_find(document, "start"), error));
  TRY(read_transitions(reader, error));
  return read_emissions(reader, document, error);
}

tofro_status tofro_hmm_from_document(const tofro_value *document, tofro_hmm **model,
                                     tofro_error *error) {
  *model = NULL;
  model_reader reader = {0};
  tofro_status status = read_spec(&reader, document, error);
  if (status == TOFRO_OK)
    status = tofro_hmm_create(&reader.spec, model, error);
  tofro_pool_free(&reader.memory);
  return status;
}
