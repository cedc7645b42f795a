// Counts of outcomes, given their total. The constants are the logs of the probabilities.
//
// With some columns missing the total is unknown, so the others count as a multinomial of their
// own, given their own total.
#include "hmm/families/counting.h"

static tofro_status measure(hmm_factor *factor, tofro_error *error) {
  TRY(measure_per_column(factor, error));
  factor->free_parameters -= factor->states;
  return TOFRO_OK;
}

static tofro_status prepare(const hmm_factor *factor, double *probabilities, double *logs,
                            tofro_error *error) {
  TRY(tofro_distribution_check(probabilities, factor->spec.columns, "emission probabilities", NULL,
                               error));
  for (int64_t c = 0; c < factor->spec.columns; c++)
    logs[c] = log(probabilities[c]);
  return TOFRO_OK;
}

INLINE vec observed_trials(const hmm_factor *factor, hmm_columns columns, int64_t t) {
  vec trials = {0};
  for (int64_t c = 0; c < factor->spec.columns; c++)
    trials += if_present(column_load(columns, c, t), column_load(columns, c, t));
  return trials;
}

// The probability that a trial falls in a column that is present; never 0.
INLINE vec observed_share(const hmm_factor *factor, int64_t state, hmm_columns columns, int64_t t) {
  vec share = {0}, all = {0};
  for (int64_t c = 0; c < factor->spec.columns; c++) {
    share += if_present(column_load(columns, c, t), vec_splat(factor_parameters(factor, state)[c]));
    all += factor_parameters(factor, state)[c];
  }
  return vec_max(share / all, vec_splat(0x1p-900)); // exactly 1 for a whole row
}

static void add_log_density(const hmm_factor *factor, hmm_columns columns, double *out) {
  for (int64_t t = 0; t < columns.count; t += LANES) {
    vec trials = observed_trials(factor, columns, t), orderings = log_factorial(trials);
    for (int64_t c = 0; c < factor->spec.columns; c++)
      orderings -= log_factorial(column_load(columns, c, t));
    for (int64_t state = 0; state < factor->states; state++) {
      const double *logs = factor_prepared(factor, state);
      vec sum = orderings;
      for (int64_t c = 0; c < factor->spec.columns; c++)
        sum += times_log(column_load(columns, c, t), logs[c]);
      if (columns.has_missing)
        sum -= trials * vec_log(observed_share(factor, state, columns, t));
      add_into(out + state * columns.stride + t, sum);
    }
  }
}

// A missing column gets the count that the state expects beside those observed.
static void accumulate(const hmm_factor *factor, int64_t state, hmm_columns columns,
                       const double *weights, double *statistics) {
  accumulate_sums(factor, state, columns, weights, statistics);
  for (int64_t t = 0; columns.has_missing && t < columns.count; t += LANES) {
    vec all_trials = vec_load(weights + t) * observed_trials(factor, columns, t) /
                     observed_share(factor, state, columns, t);
    for (int64_t c = 0; c < factor->spec.columns; c++)
      statistics[c] +=
          factor_parameters(factor, state)[c] *
          vec_sum(vec_select(is_missing(column_load(columns, c, t)), all_trials, vec_splat(0)));
  }
}

static double update(const hmm_factor *factor, hmm_update *step) {
  int64_t columns = factor->spec.columns;
  double log_prior = 0;
  for (int64_t state = 0; state < factor->states; state++)
    log_prior += tofro_distribution_update(
        step->parameters + state * columns,
        step->unused[state] ? NULL : step->statistics + state * factor->statistic_count, columns,
        prior_from(step->prior.value, state * columns), step->rules->pseudocount);
  return log_prior;
}

static void initialise(const hmm_factor *factor, hmm_seed seed, double *probabilities) {
  double total = 0;
  for (int64_t c = 0; c < factor->spec.columns; c++)
    total += probabilities[c] = fmax(seeded_mean(seed, c), 0) + 1e-6;
  for (int64_t c = 0; c < factor->spec.columns; c++)
    probabilities[c] /= total;
}

static void sample(const hmm_factor *factor, int64_t state, tofro_hmm_sampler *sampler,
                   double *row) {
  memset(row, 0, (size_t)factor->spec.columns * sizeof *row);
  for (int64_t trial = 0; trial < max64(sampler->trials, 1); trial++)
    row[random_choice(&sampler->seed, factor_parameters(factor, state), factor->spec.columns, 1)]++;
}

const hmm_family FOR_THIS_ISA(tofro_family_multinomial) = {
    .name = "multinomial",
    .domain = "a count",
    .key = "probabilities",
    .measure = measure,
    .prepare = prepare,
    .find_invalid = find_non_count,
    .add_log_density = add_log_density,
    .accumulate = accumulate,
    .update = update,
    .initialise = initialise,
    .sample = sample,
    .read_shape = read_column_count,
    .read = read_per_column,
    .write = write_per_column,
};
