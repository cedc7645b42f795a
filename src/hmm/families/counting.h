// What the families of counts share: Poisson, Bernoulli and multinomial. Each has one parameter per
// column, and a log-density that is linear in the counts.
#ifndef TOFRO_HMM_FAMILIES_COUNTING_H
#define TOFRO_HMM_FAMILIES_COUNTING_H

#include "base/random.h"
#include "hmm/families/lanes.h"
#include "hmm/fields.h"

static inline int64_t find_non_count(const hmm_factor *factor, hmm_columns columns,
                                     int64_t column) {
  (void)factor;
  return find_outside(columns, column, 0, 0x1p52, true);
}

// count * log_value, with 0 * -inf and missing counts taken as 0.
INLINE vec times_log(vec count, double log_value) {
  return vec_select(vec_less(vec_splat(0), count), count * log_value, vec_splat(0));
}

// ln(count!), and 0 for a missing count. Stirling's series, after small counts are moved up by 16.
INLINE vec log_factorial(vec count) {
  static const double series[] = {1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12};
  vmask above_one = vec_less(vec_splat(1), count);
  if (!mask_bits(above_one))
    return vec_splat(0);
  vmask small = vec_less(count, vec_splat(16));
  // (n + 1)(n + 2)...(n + 16), in pairs from both ends
  vec inner = count * (count + 17), product = inner + 16;
  UNROLL
  for (int k = 2; k <= 8; k++)
    product *= inner + k * (17 - k);
  vec n = vec_select(small, count + 16, count), inverse = 1 / n;
  vec value = (n + 0.5) * vec_log(n) - n + 0.9189385332046727418 +
              VEC_POLYNOMIAL(inverse * inverse, series) * inverse;
  value -= vec_select(small, vec_log(product), vec_splat(0));
  return vec_select(above_one, value, vec_splat(0));
}

// Statistics: per column the weighted sum of the counts, then per column the weight of those
// present.
static inline void accumulate_sums(const hmm_factor *factor, int64_t state, hmm_columns columns,
                                   const double *weights, double *statistics) {
  (void)state;
  for (int64_t c = 0; c < factor->spec.columns; c++) {
    vec sum = {0}, present = {0};
    for (int64_t t = 0; t < columns.count; t += LANES) {
      vec count = column_load(columns, c, t), weight = vec_load(weights + t);
      sum += if_present(count, count * weight);
      present += if_present(count, weight);
    }
    statistics[c] += vec_sum(sum);
    statistics[factor->spec.columns + c] += vec_sum(present);
  }
}

static inline tofro_status measure_per_column(hmm_factor *factor, tofro_error *error) {
  (void)error;
  factor->parameter_count = factor->spec.columns;
  factor->prepared_count = factor->statistic_count = 2 * factor->spec.columns;
  factor->free_parameters = factor->states * factor->spec.columns;
  return TOFRO_OK;
}

// The posterior mode of parameter i, counted over all states, or its old value if it had no data.
static inline double updated_mean(const hmm_factor *factor, const hmm_update *step, int64_t i) {
  int64_t columns = factor->spec.columns, state = i / columns;
  const double *sum = step->statistics + state * factor->statistic_count + i % columns;
  double weight = sum[columns] + prior_at(step->prior.weight, i);
  return step->unused[state] || !(weight > 0)
             ? step->parameters[i]
             : fmax((*sum + prior_at(step->prior.value, i)) / weight, 0);
}

// A cluster's centre, drawn a little towards the overall mean so that it is not on the boundary.
static inline double seeded_mean(hmm_seed seed, int64_t column) {
  return 0.9 * seed.centres[column] + 0.1 * seed.mean[column];
}

static inline void read_column_count(const tofro_value *emit, tofro_emission *spec) {
  if (emit->kind == TOFRO_OBJECT && emit->count > 0)
    spec->columns = tofro_field_length(emit->items);
}

static inline tofro_status read_per_column(const hmm_factor *factor, const tofro_value *emit,
                                           double *parameters, tofro_error *error) {
  const char *key = family_of(factor)->key;
  TRY(tofro_field_check_keys(emit, "'emit'", key, error));
  return tofro_field_numbers(tofro_field_find(emit, key), key, factor->spec.columns, parameters,
                             error);
}

static inline tofro_value write_per_column(const hmm_factor *factor, const double *parameters,
                                           pool *memory) {
  tofro_value emit = tofro_field_container(TOFRO_OBJECT, 1, memory);
  tofro_field_add(&emit, family_of(factor)->key,
                  tofro_field_of_numbers(parameters, factor->spec.columns, memory));
  return emit;
}

#endif
