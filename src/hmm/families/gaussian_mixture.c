// A weighted sum of normal distributions per state.
#include "base/random.h"
#include "hmm/fields.h"
#include "hmm/normal/density.h"

static tofro_status measure(hmm_factor *factor, tofro_error *error) {
  if (factor->spec.components < 1 || factor->spec.components > 1 << 20)
    return FAIL_INVALID(error, "a mixture must have 1 to 2^20 components, not %" PRId64,
                        factor->spec.components);
  return tofro_normal_measure(factor, error);
}

static void compute_components(const hmm_factor *factor, int64_t state, hmm_columns columns) {
  for (int64_t k = 0; k < factor->spec.components; k++)
    component_density(factor, component_of(factor, state, k), columns,
                      density_row(factor, columns, k));
}

// Replaces the components' log-densities at a vector of rows with their shares of the largest.
// Returns the sum of those, which is at least 1, and the largest.
INLINE vec sum_components(const hmm_factor *factor, hmm_columns columns, int64_t t, vec *peak) {
  *peak = vec_load(density_row(factor, columns, 0) + t);
  for (int64_t k = 1; k < factor->spec.components; k++)
    *peak = vec_max(*peak, vec_load(density_row(factor, columns, k) + t));
  vec finite_peak = vec_max(*peak, vec_splat(-1e308)), sum = {0};
  for (int64_t k = 0; k < factor->spec.components; k++) {
    double *own = density_row(factor, columns, k) + t;
    vec share = vec_exp(vec_load(own) - finite_peak);
    vec_store(own, share);
    sum += share;
  }
  return vec_max(sum, vec_splat(1));
}

static void add_log_density(const hmm_factor *factor, hmm_columns columns, double *out) {
  for (int64_t state = 0; state < factor->states; state++) {
    compute_components(factor, state, columns);
    for (int64_t t = 0; t < columns.count; t += LANES) {
      vec peak, sum = sum_components(factor, columns, t, &peak);
      add_into(out + state * columns.stride + t, peak + vec_log(sum));
    }
  }
}

static void accumulate(const hmm_factor *factor, int64_t state, hmm_columns columns,
                       const double *weights, double *statistics) {
  compute_components(factor, state, columns);
  for (int64_t t = 0; t < columns.count; t += LANES) {
    vec peak, weight = vec_load(weights + t) / sum_components(factor, columns, t, &peak);
    for (int64_t k = 0; k < factor->spec.components; k++) {
      double *share = density_row(factor, columns, k) + t;
      vec_store(share, vec_load(share) * weight);
    }
  }
  for (int64_t k = 0; k < factor->spec.components; k++)
    component_accumulate(factor, component_of(factor, state, k), columns,
                         density_row(factor, columns, k), statistics_in(factor, statistics, k));
}

static double first_mean(const hmm_factor *factor, const double *parameters) {
  double mean = 0;
  for (int64_t k = 0; k < factor->spec.components; k++)
    mean += parameters[k] * parameters[mean_offset(factor, k)];
  return mean;
}

static void sample(const hmm_factor *factor, int64_t state, tofro_hmm_sampler *sampler,
                   double *row) {
  int64_t k =
      random_choice(&sampler->seed, factor_parameters(factor, state), factor->spec.components, 1);
  tofro_normal_sample(factor, component_of(factor, state, k), &sampler->seed, row);
}

static void read_shape(const tofro_value *emit, tofro_emission *spec) {
  spec->components = tofro_field_length(emit);
  if (emit->kind == TOFRO_LIST && emit->count > 0)
    tofro_normal_read_shape(emit->items, spec);
}

static tofro_status read_emit(const hmm_factor *factor, const tofro_value *emit, double *parameters,
                              tofro_error *error) {
  if (emit->kind != TOFRO_LIST || emit->count != factor->spec.components)
    return FAIL_INVALID(error, "'emit' must be a list of components, as many in every state");
  for (int64_t k = 0; k < emit->count; k++)
    TRY(tofro_normal_read(factor, &emit->items[k], k, parameters, error));
  return TOFRO_OK;
}

static tofro_value write_emit(const hmm_factor *factor, const double *parameters, pool *memory) {
  tofro_value emit = tofro_field_container(TOFRO_LIST, factor->spec.components, memory);
  for (int64_t k = 0; k < factor->spec.components; k++)
    tofro_field_add(&emit, NULL, tofro_normal_write(factor, parameters, k, memory));
  return emit;
}

const hmm_family FOR_THIS_ISA(tofro_family_gaussian_mixture) = {
    .name = "gaussian-mixture",
    .domain = "a number between -1e140 and 1e140",
    .measure = measure,
    .prepare = tofro_normal_prepare,
    .find_invalid = find_huge,
    .add_log_density = add_log_density,
    .accumulate = accumulate,
    .update = tofro_normal_update,
    .initialise = tofro_normal_initialise,
    .first_mean = first_mean,
    .sample = sample,
    .read_shape = read_shape,
    .read = read_emit,
    .write = write_emit,
};
