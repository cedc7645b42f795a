// What a family of emission distributions provides.
//
// To add one, put NAME.c in families/ and define FOR_THIS_ISA(tofro_family_NAME) in it. The build
// compiles it per instruction set and lists it. Members that a family has no use for are NULL.
#ifndef TOFRO_HMM_FAMILY_H
#define TOFRO_HMM_FAMILY_H

#include "base/error.h"
#include "base/isa.h"
#include "base/numbers.h"
#include "hmm/alphabet.h"

#include <tofro/train.h>

typedef struct hmm_family hmm_family;

// One emission of a model.
typedef struct {
  tofro_emission spec;
  const hmm_family *const *family; // per instruction set
  int64_t states;                  // the emitting ones, which `state` counts below
  int64_t first_column;
  hmm_alphabet alphabet;
  // Doubles per state.
  int64_t parameter_count, prepared_count, statistic_count;
  // Doubles of scratch: this many per row of a block, and this many besides.
  int64_t scratch_per_row, scratch_fixed;
  // Over all states, and how many of them each partial freeze fixes.
  int64_t free_parameters, free_means, free_covariances, free_weights;
  double *prepared;
  int64_t first_statistic;
} hmm_factor;

// Some rows of a factor's columns. Time runs along the lanes, so the code of a family reads like
// scalar code. The order of the rows means nothing.
typedef struct {
  const double *values; // column c starts at values + c * stride; NaN is missing
  int64_t stride;
  int64_t count; // a multiple of the vector length
  bool has_missing;
  bool has_codes; // whether symbols may be ambiguity codes
  double *scratch;
} hmm_columns;

typedef struct {
  const double *statistics; // of every state
  const bool *unused;       // per state: it keeps its parameters
  const tofro_hmm_rules *rules;
  tofro_emission_prior prior;
  double *parameters; // the old ones, to be replaced
  bool floored;       // set if a variance is put at the floor
  pool *memory;
} hmm_update;

// What is known of a state's share of the data before any model exists.
typedef struct {
  const double *centres; // per component, a value per column
  int64_t centre_stride;
  const double *mean, *variance; // per column, over all the data
  const double *frequencies;     // per symbol
  uint64_t *random;
} hmm_seed;

struct hmm_family {
  const char *name;
  const char *domain; // of a value, for messages: "a count"
  const char *key;    // for a family whose `emit` is one list of numbers: its key
  bool has_alphabet, has_column_per_state;

  // Checks the shape in factor->spec and sets the factor's counts.
  tofro_status (*measure)(hmm_factor *factor, tofro_error *error);
  // Checks one state's parameters, which it may renormalise, and derives its constants.
  tofro_status (*prepare)(const hmm_factor *factor, double *parameters, double *prepared,
                          tofro_error *error);

  // The first row of a column whose value is neither in the domain nor missing, or -1.
  int64_t (*find_invalid)(const hmm_factor *factor, hmm_columns columns, int64_t column);
  // Adds each state's log-density to its row of `out`, whose rows are columns.stride apart.
  void (*add_log_density)(const hmm_factor *factor, hmm_columns columns, double *out);
  // Adds to one state's statistics, given its weight in each row.
  void (*accumulate)(const hmm_factor *factor, int64_t state, hmm_columns columns,
                     const double *weights, double *statistics);

  // Replaces the parameters and returns the log-prior of the old ones, up to a constant.
  double (*update)(const hmm_factor *factor, hmm_update *update);
  void (*initialise)(const hmm_factor *factor, hmm_seed seed, double *parameters);
  // The mean of the first column, by which fitted states are ordered. NULL: the first parameter.
  double (*first_mean)(const hmm_factor *factor, const double *parameters);
  void (*sample)(const hmm_factor *factor, int64_t state, tofro_hmm_sampler *sampler, double *row);

  // The `emit` of a model file: the shape that the first state's implies, and one state's values.
  void (*read_shape)(const tofro_value *emit, tofro_emission *spec);
  tofro_status (*read)(const hmm_factor *factor, const tofro_value *emit, double *parameters,
                       tofro_error *error);
  tofro_value (*write)(const hmm_factor *factor, const double *parameters, pool *memory);
};

// The code that is not worth vectorising always runs as the baseline, so that a model's bits do
// not depend on the processor.
static inline const hmm_family *family_of(const hmm_factor *factor) {
  return factor->family[ISA_BASELINE];
}

static inline const double *factor_parameters(const hmm_factor *factor, int64_t state) {
  return factor->spec.parameters + state * factor->parameter_count;
}

static inline const double *factor_prepared(const hmm_factor *factor, int64_t state) {
  return factor->prepared + state * factor->prepared_count;
}

static inline double prior_at(const double *prior, int64_t index) {
  return prior ? prior[index] : 0;
}

static inline const double *prior_from(const double *prior, int64_t index) {
  return prior ? prior + index : NULL;
}

// count * ln(probability), where the probability can be 0 only if it is not trained.
static inline double prior_term(double count, double probability) {
  return count != 0 && probability > 0 ? count * log(probability) : 0;
}

tofro_status tofro_family_find(const char *name, const hmm_family *const **family,
                               tofro_error *error);

// Everything about a factor but its parameters.
tofro_status tofro_factor_shape(hmm_factor *factor, const tofro_emission *spec, int64_t states,
                                pool *memory, tofro_error *error);

// The variance against which floors are set: that of the data, unless they are constant but for
// rounding. `mean_square` is that of the deviations from which the variance was found.
double tofro_variance_scale(double variance, double mean, double mean_square);

// The rule for probabilities that should sum to 1: gives what to divide them by.
tofro_status tofro_distribution_divisor(double sum, const char *what, double *divisor,
                                        tofro_error *error);
// Checks and if need be renormalises. `names` name the entries in messages, or else numbers do.
tofro_status tofro_distribution_check(double *probabilities, int64_t count, const char *what,
                                      const char *const *names, tofro_error *error);

// Re-estimates a distribution, which stays as it is if the counts are NULL or come to nothing.
// Returns the log-prior of the old one.
double tofro_distribution_update(double *probabilities, const double *counts, int64_t count,
                                 const double *prior, double pseudocount);

#endif
