// Putting a fitted model's states in a fixed order, so that refits can be compared.
#include "hmm/train/initialise.h"

#include <stdlib.h>

typedef struct {
  double mean;
  int32_t state;
} ranked_state;

static int compare_ranks(const void *left, const void *right) {
  const ranked_state *a = left, *b = right;
  return a->mean != b->mean ? (a->mean > b->mean) - (a->mean < b->mean) : a->state - b->state;
}

static const double *reordered(const double *rows, int64_t row_size, const ranked_state *ranks,
                               int64_t states, pool *memory) {
  double *copy = POOL_ARRAY(memory, double, states *row_size);
  for (int64_t k = 0; copy && k < states; k++)
    memcpy(copy + k * row_size, rows + ranks[k].state * row_size, (size_t)row_size * sizeof *copy);
  return copy;
}

static void sort_spec(const tofro_hmm *model, tofro_hmm_spec *spec, pool *memory) {
  int64_t states = spec->states;
  ranked_state *ranks = POOL_ARRAY(memory, ranked_state, states);
  int32_t *place = POOL_ARRAY(memory, int32_t, states);
  tofro_edge *edges = POOL_ARRAY(memory, tofro_edge, spec->edge_count);
  tofro_emission *emissions =
      POOL_COPY(memory, tofro_emission, spec->emissions, spec->emission_count);
  if (memory->failed)
    return;
  const hmm_factor *first = model->factors;
  for (int32_t k = 0; k < states; k++) {
    const double *parameters = factor_parameters(first, k);
    ranks[k] = (ranked_state){family_of(first)->first_mean
                                  ? family_of(first)->first_mean(first, parameters)
                                  : *parameters,
                              k};
  }
  qsort(ranks, (size_t)states, sizeof *ranks, compare_ranks);
  for (int32_t k = 0; k < states; k++)
    place[ranks[k].state] = k;
  for (int64_t e = 0; e < spec->edge_count; e++)
    edges[e] = (tofro_edge){place[spec->edges[e].from], place[spec->edges[e].to],
                            spec->edges[e].probability};
  for (int64_t f = 0; f < spec->emission_count; f++)
    emissions[f].parameters = reordered(emissions[f].parameters, model->factors[f].parameter_count,
                                        ranks, states, memory);
  spec->start = reordered(spec->start, 1, ranks, states, memory);
  spec->edges = edges;
  spec->emissions = emissions;
}

tofro_status tofro_hmm_sort_states(const tofro_hmm *model, tofro_hmm **sorted, tofro_error *error) {
  pool memory = {0};
  tofro_hmm_spec spec = model->spec;
  sort_spec(model, &spec, &memory);
  tofro_status status =
      memory.failed ? FAIL_NO_MEMORY(error) : tofro_hmm_create(&spec, sorted, error);
  tofro_pool_free(&memory);
  return status;
}
