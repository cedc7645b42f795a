// Independent zeros and ones. The constants are, per column, the logs of P(1) and P(0).
#include "hmm/families/counting.h"

static tofro_status prepare(const hmm_factor *factor, double *probabilities, double *logs,
                            tofro_error *error) {
  for (int64_t c = 0; c < factor->spec.columns; c++) {
    if (!(probabilities[c] >= 0 && probabilities[c] <= 1))
      return FAIL_INVALID(error, "a probability is %g, but it must be 0 to 1", probabilities[c]);
    logs[2 * c] = log(probabilities[c]);
    logs[2 * c + 1] = log1p(-probabilities[c]);
  }
  return TOFRO_OK;
}

static int64_t find_invalid(const hmm_factor *factor, hmm_columns columns, int64_t column) {
  (void)factor;
  return find_outside(columns, column, 0, 1, true);
}

static void add_log_density(const hmm_factor *factor, hmm_columns columns, double *out) {
  for (int64_t state = 0; state < factor->states; state++) {
    const double *logs = factor_prepared(factor, state);
    for (int64_t t = 0; t < columns.count; t += LANES) {
      vec sum = {0};
      for (int64_t c = 0; c < factor->spec.columns; c++) {
        vec bit = column_load(columns, c, t);
        sum += if_present(bit, vec_select(vec_equal(bit, vec_splat(1)), vec_splat(logs[2 * c]),
                                          vec_splat(logs[2 * c + 1])));
      }
      add_into(out + state * columns.stride + t, sum);
    }
  }
}

static double update(const hmm_factor *factor, hmm_update *step) {
  double log_prior = 0;
  for (int64_t i = 0; i < factor->states * factor->spec.columns; i++) {
    double ones = prior_at(step->prior.value, i), zeros = prior_at(step->prior.weight, i) - ones;
    double old = step->parameters[i];
    log_prior += prior_term(ones, old) + prior_term(zeros, 1 - old);
    // Rounding must not rule out zeros, which rows of small weight may hold.
    step->parameters[i] = fmin(updated_mean(factor, step, i), old < 1 ? 1 - 0x1p-53 : 1);
  }
  return log_prior;
}

static void initialise(const hmm_factor *factor, hmm_seed seed, double *probabilities) {
  for (int64_t c = 0; c < factor->spec.columns; c++)
    probabilities[c] = 0.05 + 0.9 * fmin(fmax(seeded_mean(seed, c), 0), 1);
}

static void sample(const hmm_factor *factor, int64_t state, tofro_hmm_sampler *sampler,
                   double *row) {
  for (int64_t c = 0; c < factor->spec.columns; c++)
    row[c] = random_uniform(&sampler->seed) < factor_parameters(factor, state)[c];
}

const hmm_family FOR_THIS_ISA(tofro_family_bernoulli) = {
    .name = "bernoulli",
    .domain = "0 or 1",
    .key = "probability",
    .measure = measure_per_column,
    .prepare = prepare,
    .find_invalid = find_invalid,
    .add_log_density = add_log_density,
    .accumulate = accumulate_sums,
    .update = update,
    .initialise = initialise,
    .sample = sample,
    .read_shape = read_column_count,
    .read = read_per_column,
    .write = write_per_column,
};
