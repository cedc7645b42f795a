// One normal distribution per state.
#include "hmm/normal/density.h"

static tofro_status measure(hmm_factor *factor, tofro_error *error) {
  factor->spec.components = 0;
  return tofro_normal_measure(factor, error);
}

static void add_log_density(const hmm_factor *factor, hmm_columns columns, double *out) {
  double *own = density_row(factor, columns, 0);
  for (int64_t state = 0; state < factor->states; state++) {
    component_density(factor, component_of(factor, state, 0), columns, own);
    for (int64_t t = 0; t < columns.count; t += LANES)
      add_into(out + state * columns.stride + t, vec_load(own + t));
  }
}

static void accumulate(const hmm_factor *factor, int64_t state, hmm_columns columns,
                       const double *weights, double *statistics) {
  component_accumulate(factor, component_of(factor, state, 0), columns, weights,
                       statistics_in(factor, statistics, 0));
}

static void sample(const hmm_factor *factor, int64_t state, tofro_hmm_sampler *sampler,
                   double *row) {
  tofro_normal_sample(factor, component_of(factor, state, 0), &sampler->seed, row);
}

static tofro_status read_emit(const hmm_factor *factor, const tofro_value *emit, double *parameters,
                              tofro_error *error) {
  return tofro_normal_read(factor, emit, 0, parameters, error);
}

static tofro_value write_emit(const hmm_factor *factor, const double *parameters, pool *memory) {
  return tofro_normal_write(factor, parameters, 0, memory);
}

const hmm_family FOR_THIS_ISA(tofro_family_gaussian) = {
    .name = "gaussian",
    .domain = "a number between -1e140 and 1e140",
    .measure = measure,
    .prepare = tofro_normal_prepare,
    .find_invalid = find_huge,
    .add_log_density = add_log_density,
    .accumulate = accumulate,
    .update = tofro_normal_update,
    .initialise = tofro_normal_initialise,
    .sample = sample,
    .read_shape = tofro_normal_read_shape,
    .read = read_emit,
    .write = write_emit,
};
