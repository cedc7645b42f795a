// The caller's own log-likelihoods: a column per emitting state, and nothing to train.
#include "hmm/families/lanes.h"
#include "hmm/fields.h"

#include <float.h>

static tofro_status measure(hmm_factor *factor, tofro_error *error) {
  if (factor->spec.columns != factor->states)
    return FAIL_INVALID(error, "scores need a column for each of the %" PRId64 " emitting states",
                        factor->states);
  return TOFRO_OK;
}

// A row is missing as a whole or not at all: a lone NaN is a fault in whatever made the scores.
static int64_t find_invalid(const hmm_factor *factor, hmm_columns columns, int64_t column) {
  int64_t infinite = find_outside(columns, column, -INFINITY, DBL_MAX, false);
  const double *own = columns.values + column * columns.stride;
  const double *next = columns.values + (column + 1) % factor->states * columns.stride;
  for (int64_t t = 0; columns.has_missing && t < (infinite < 0 ? columns.count : infinite); t++)
    if (isnan(own[t]) && !isnan(next[t]))
      return t;
  return infinite;
}

static void add_log_density(const hmm_factor *factor, hmm_columns columns, double *out) {
  for (int64_t state = 0; state < factor->states; state++)
    for (int64_t t = 0; t < columns.count; t += LANES) {
      vec score = column_load(columns, state, t);
      add_into(out + state * columns.stride + t, if_present(score, score));
    }
}

static tofro_status read_emit(const hmm_factor *factor, const tofro_value *emit, double *parameters,
                              tofro_error *error) {
  (void)factor;
  (void)parameters;
  return tofro_field_check_keys(emit, "'emit'", "", error);
}

static tofro_value write_emit(const hmm_factor *factor, const double *parameters, pool *memory) {
  (void)factor;
  (void)parameters;
  return tofro_field_container(TOFRO_OBJECT, 0, memory);
}

const hmm_family FOR_THIS_ISA(tofro_family_scores) = {
    .name = "scores",
    .domain = "a log-likelihood",
    .has_column_per_state = true,
    .measure = measure,
    .find_invalid = find_invalid,
    .add_log_density = add_log_density,
    .read = read_emit,
    .write = write_emit,
};
