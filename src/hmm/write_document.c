// From a model to the document of a model file.
#include "hmm/document.h"
#include "hmm/fields.h"
#include "hmm/model.h"

typedef struct {
  tofro_value root; // first, so that a pointer to it finds the pool
  pool memory;
} owned_document;

static tofro_value list_of_texts(const char *const *texts, int64_t count, pool *memory) {
  tofro_value list = tofro_field_container(TOFRO_LIST, count, memory);
  for (int64_t i = 0; i < count; i++)
    tofro_field_add(&list, NULL, text_value(texts[i]));
  return list;
}

enum { HEADER_KEYS = 4 };

static void add_header(tofro_value *object, const tofro_emission *emission, pool *memory) {
  tofro_field_add(object, "family", text_value(emission->family));
  if (emission->column_names)
    tofro_field_add(object, "columns",
                    list_of_texts(emission->column_names, emission->columns, memory));
  if (emission->alphabet)
    tofro_field_add(object, "alphabet",
                    list_of_texts(emission->alphabet, emission->symbols, memory));
  if (emission->covariance != TOFRO_DIAGONAL)
    tofro_field_add(object, "covariance", text_value(covariance_name(emission->covariance)));
}

static void add_emissions(tofro_value *root, const tofro_hmm_spec *spec, pool *memory) {
  if (spec->emission_count == 1) {
    add_header(root, spec->emissions, memory);
    return;
  }
  tofro_value factors = tofro_field_container(TOFRO_LIST, spec->emission_count, memory);
  for (int64_t f = 0; f < spec->emission_count; f++) {
    tofro_value header = tofro_field_container(TOFRO_OBJECT, HEADER_KEYS, memory);
    add_header(&header, &spec->emissions[f], memory);
    tofro_field_add(&factors, NULL, header);
  }
  tofro_field_add(root, "family", text_value("product"));
  tofro_field_add(root, "factors", factors);
}

static tofro_value emit_of(const tofro_hmm *model, int64_t node, pool *memory) {
  tofro_value list = tofro_field_container(TOFRO_LIST, model->spec.emission_count, memory);
  for (int64_t f = 0; f < model->spec.emission_count; f++) {
    const hmm_factor *factor = &model->factors[f];
    tofro_field_add(&list, NULL,
                    family_of(factor)->write(factor, factor_parameters(factor, node), memory));
  }
  return list.count == 1 ? list.items[0] : list;
}

static tofro_value state_value(const tofro_hmm *model, int64_t k, pool *memory) {
  const tofro_hmm_spec *spec = &model->spec;
  tofro_value state = tofro_field_container(TOFRO_OBJECT, 5, memory);
  tofro_field_add(&state, "name", text_value(spec->names[k]));
  if (strcmp(spec->labels[k], spec->names[k]) != 0)
    tofro_field_add(&state, "label", text_value(spec->labels[k]));
  if (!spec->silent[k])
    tofro_field_add(&state, "emit", emit_of(model, model->node_of[k], memory));
  int64_t first = model->first_edge[k], end = model->first_edge[k + 1];
  tofro_value targets = tofro_field_container(TOFRO_OBJECT, end - first, memory);
  for (int64_t e = first; e < end; e++)
    tofro_field_add(&targets, spec->names[spec->edges[e].to],
                    number_value(spec->edges[e].probability));
  if (end > first)
    tofro_field_add(&state, "to", targets);
  // The last state always has one, so that a model that can never end still says so.
  if (spec->end && (spec->end[k] > 0 || k == spec->states - 1))
    tofro_field_add(&state, "end", number_value(spec->end[k]));
  return state;
}

tofro_status tofro_hmm_to_document(const tofro_hmm *model, tofro_value **document,
                                   tofro_error *error) {
  const tofro_hmm_spec *spec = &model->spec;
  if (spec->log_scores)
    return FAIL_INVALID(error, "a model of log-scores cannot be saved");
  pool memory = {0};
  tofro_value root = tofro_field_container(TOFRO_OBJECT, 3 + HEADER_KEYS, &memory);
  tofro_value start = tofro_field_container(TOFRO_OBJECT, spec->states, &memory);
  tofro_value states = tofro_field_container(TOFRO_LIST, spec->states, &memory);
  for (int64_t k = 0; k < spec->states; k++) {
    if (spec->start[k] > 0)
      tofro_field_add(&start, spec->names[k], number_value(spec->start[k]));
    tofro_field_add(&states, NULL, state_value(model, k, &memory));
  }
  tofro_field_add(&root, "tofro", number_value(FORMAT_VERSION));
  add_emissions(&root, spec, &memory);
  tofro_field_add(&root, "start", start);
  tofro_field_add(&root, "states", states);
  owned_document *owned = POOL_ARRAY(&memory, owned_document, 1);
  if (!owned) {
    tofro_pool_free(&memory);
    return FAIL_NO_MEMORY(error);
  }
  *owned = (owned_document){root, memory};
  *document = &owned->root;
  return TOFRO_OK;
}

void tofro_hmm_free_document(tofro_value *document) {
  if (document)
    tofro_pool_free(&((owned_document *)document)->memory);
}
