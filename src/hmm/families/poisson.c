// Independent Poisson counts. The constants are the logs of the rates.
#include "hmm/families/counting.h"

static tofro_status prepare(const hmm_factor *factor, double *rates, double *logs,
                            tofro_error *error) {
  for (int64_t c = 0; c < factor->spec.columns; c++) {
    if (!(rates[c] >= 0 && rates[c] < INFINITY))
      return FAIL_INVALID(error, "a rate is %g, but it must be finite and not negative", rates[c]);
    logs[c] = log(rates[c]);
  }
  return TOFRO_OK;
}

static void add_log_density(const hmm_factor *factor, hmm_columns columns, double *out) {
  for (int64_t c = 0; c < factor->spec.columns; c++)
    for (int64_t t = 0; t < columns.count; t += LANES) {
      vec count = column_load(columns, c, t), shared = log_factorial(count);
      for (int64_t state = 0; state < factor->states; state++)
        add_into(out + state * columns.stride + t,
                 if_present(count, times_log(count, factor_prepared(factor, state)[c]) -
                                       factor_parameters(factor, state)[c] - shared));
    }
}

static double update(const hmm_factor *factor, hmm_update *step) {
  double log_prior = 0;
  for (int64_t i = 0; i < factor->states * factor->spec.columns; i++) {
    log_prior += prior_term(prior_at(step->prior.value, i), step->parameters[i]) -
                 prior_at(step->prior.weight, i) * step->parameters[i];
    step->parameters[i] = updated_mean(factor, step, i);
  }
  return log_prior;
}

static void initialise(const hmm_factor *factor, hmm_seed seed, double *rates) {
  for (int64_t c = 0; c < factor->spec.columns; c++)
    rates[c] = seeded_mean(seed, c);
}

// Marsaglia and Tsang's method, for a shape of at least 1.
static double random_gamma(uint64_t *random, double shape) {
  double d = shape - 1.0 / 3;
  for (;;) {
    double x = random_normal(random), root = 1 + x / sqrt(9 * d), v = root * root * root;
    if (v > 0 && log(random_uniform(random)) < x * x / 2 + d - d * v + d * log(v))
      return d * v;
  }
}

// Counts the arrivals of a unit process before time `rate`. It leaps over most of them with the
// gamma-distributed time of the n-th, and finds the rest by inversion.
static double random_poisson(uint64_t *random, double rate) {
  double count = 0;
  while (rate > 200) {
    double leap = floor(rate - 10 * sqrt(rate)); // overshoots with a probability below 1e-20
    rate = fmax(rate - random_gamma(random, leap), 0);
    count += leap;
  }
  double probability = exp(-rate), left = random_uniform(random) - probability;
  int more = 0;
  while (left > 0 && probability > 0) {
    probability *= rate / ++more;
    left -= probability;
  }
  return count + more;
}

static void sample(const hmm_factor *factor, int64_t state, tofro_hmm_sampler *sampler,
                   double *row) {
  for (int64_t c = 0; c < factor->spec.columns; c++)
    row[c] = random_poisson(&sampler->seed, factor_parameters(factor, state)[c]);
}

const hmm_family FOR_THIS_ISA(tofro_family_poisson) = {
    .name = "poisson",
    .domain = "a count",
    .key = "rate",
    .measure = measure_per_column,
    .prepare = prepare,
    .find_invalid = find_non_count,
    .add_log_density = add_log_density,
    .accumulate = accumulate_sums,
    .update = update,
    .initialise = initialise,
    .sample = sample,
    .read_shape = read_column_count,
    .read = read_per_column,
    .write = write_per_column,
};
