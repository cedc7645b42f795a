// One symbol of an alphabet. Constants and statistics have an entry per code, ambiguous ones too.
#include "base/random.h"
#include "hmm/families/lanes.h"
#include "hmm/fields.h"

static tofro_status measure(hmm_factor *factor, tofro_error *error) {
  if (factor->spec.columns != 1)
    return FAIL_INVALID(error, "a categorical emission has one column; use a product for more");
  factor->parameter_count = factor->alphabet.symbols;
  factor->prepared_count = factor->statistic_count = factor->alphabet.codes;
  factor->free_parameters = factor->states * (factor->alphabet.symbols - 1);
  return TOFRO_OK;
}

static tofro_status prepare(const hmm_factor *factor, double *parameters, double *logs,
                            tofro_error *error) {
  const hmm_alphabet *alphabet = &factor->alphabet;
  TRY(tofro_distribution_check(parameters, alphabet->symbols, "emission probabilities",
                               alphabet->names, error));
  for (int64_t code = 0; code < alphabet->codes; code++)
    logs[code] = log(alphabet_probability(alphabet, parameters, code));
  return TOFRO_OK;
}

static int64_t find_invalid(const hmm_factor *factor, hmm_columns columns, int64_t column) {
  int64_t limit = columns.has_codes ? factor->alphabet.codes : factor->alphabet.symbols;
  return find_outside(columns, column, 0, (double)limit - 1, true);
}

static void add_log_density(const hmm_factor *factor, hmm_columns columns, double *out) {
  for (int64_t t = 0; t < columns.count; t += LANES) {
    vec symbol = column_load(columns, 0, t);
    ivec codes = __builtin_convertvector(if_present(symbol, symbol), ivec);
    lane_int code[LANES];
    memcpy(code, &codes, sizeof code);
    for (int64_t state = 0; state < factor->states; state++)
      add_into(out + state * columns.stride + t,
               if_present(symbol, vec_gather(factor_prepared(factor, state), code)));
  }
}

static void accumulate(const hmm_factor *factor, int64_t state, hmm_columns columns,
                       const double *weights, double *counts) {
  (void)factor;
  (void)state;
  for (int64_t t = 0; t < columns.count; t++)
    if (!isnan(columns.values[t]))
      counts[(int64_t)columns.values[t]] += weights[t];
}

// Shares the count of each ambiguous code among its symbols, as the state would.
static void resolve_ambiguities(const hmm_alphabet *alphabet, const double *probabilities,
                                double *counts) {
  for (int64_t code = alphabet->symbols; code < alphabet->codes; code++) {
    const ambiguity *meant = &alphabet->ambiguities[code - alphabet->symbols];
    double total = alphabet_probability(alphabet, probabilities, code);
    // A letter that means every symbol says no more than a missing value.
    for (int i = 0; total > 0 && meant->count < alphabet->symbols && i < meant->count; i++)
      counts[meant->symbols[i]] += counts[code] * (probabilities[meant->symbols[i]] / total);
  }
}

static double update(const hmm_factor *factor, hmm_update *step) {
  int64_t symbols = factor->alphabet.symbols, codes = factor->alphabet.codes;
  double *counts = POOL_COPY(step->memory, double, step->statistics, factor->states *codes);
  double log_prior = 0;
  for (int64_t state = 0; counts && state < factor->states; state++) {
    double *probabilities = step->parameters + state * symbols;
    resolve_ambiguities(&factor->alphabet, probabilities, counts + state * codes);
    log_prior += tofro_distribution_update(
        probabilities, step->unused[state] ? NULL : counts + state * codes, symbols,
        prior_from(step->prior.value, state * symbols), step->rules->pseudocount);
  }
  return log_prior;
}

// Symbols have no geometry to cluster in, so each state perturbs the overall frequencies.
static void initialise(const hmm_factor *factor, hmm_seed seed, double *probabilities) {
  double total = 0;
  for (int64_t symbol = 0; symbol < factor->alphabet.symbols; symbol++)
    total += probabilities[symbol] =
        seed.frequencies[symbol] * exp(0.7 * random_normal(seed.random));
  for (int64_t symbol = 0; symbol < factor->alphabet.symbols; symbol++)
    probabilities[symbol] /= total;
}

static double first_mean(const hmm_factor *factor, const double *probabilities) {
  double mean = 0;
  for (int64_t symbol = 0; symbol < factor->alphabet.symbols; symbol++)
    mean += (double)symbol * probabilities[symbol];
  return mean;
}

static void sample(const hmm_factor *factor, int64_t state, tofro_hmm_sampler *sampler,
                   double *row) {
  *row = (double)random_choice(&sampler->seed, factor_parameters(factor, state),
                               factor->alphabet.symbols, 1);
}

static tofro_status read_emit(const hmm_factor *factor, const tofro_value *emit,
                              double *probabilities, tofro_error *error) {
  if (emit->kind != TOFRO_OBJECT)
    return FAIL_INVALID(error, "'emit' must be an object of symbols and their probabilities");
  for (const tofro_value *item = emit->items; item < emit->items + emit->count; item++) {
    int64_t symbol = tofro_names_find(&factor->alphabet.index, item->key);
    if (symbol < 0)
      return FAIL_INVALID(error, "'emit' has '%s', which is not in the alphabet", item->key);
    TRY(tofro_field_numbers(item, item->key, 1, &probabilities[symbol], error));
  }
  return TOFRO_OK;
}

static tofro_value write_emit(const hmm_factor *factor, const double *probabilities, pool *memory) {
  tofro_value emit = tofro_field_container(TOFRO_OBJECT, factor->alphabet.symbols, memory);
  for (int64_t symbol = 0; symbol < factor->alphabet.symbols; symbol++)
    if (probabilities[symbol] > 0)
      tofro_field_add(&emit, factor->alphabet.names[symbol], number_value(probabilities[symbol]));
  return emit;
}

const hmm_family FOR_THIS_ISA(tofro_family_categorical) = {
    .name = "categorical",
    .domain = "in the alphabet",
    .has_alphabet = true,
    .measure = measure,
    .prepare = prepare,
    .find_invalid = find_invalid,
    .add_log_density = add_log_density,
    .accumulate = accumulate,
    .update = update,
    .initialise = initialise,
    .first_mean = first_mean,
    .sample = sample,
    .read = read_emit,
    .write = write_emit,
};
