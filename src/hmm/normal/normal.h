// Normal components, of which a Gaussian state has one and a mixture several.
//
// This is the part that is not worth vectorising; density.h has the rest.
#ifndef TOFRO_HMM_NORMAL_NORMAL_H
#define TOFRO_HMM_NORMAL_NORMAL_H

#include "hmm/family.h"

static inline bool is_mixture(const hmm_factor *factor) { return factor->spec.components > 0; }
static inline int64_t component_count(const hmm_factor *factor) {
  return max64(factor->spec.components, 1);
}

static inline bool has_matrix(const hmm_factor *factor) {
  return factor->spec.covariance == TOFRO_FULL || factor->spec.covariance == TOFRO_TIED;
}

static inline int64_t covariance_size(const hmm_factor *factor) {
  int64_t columns = factor->spec.columns;
  if (has_matrix(factor))
    return columns * columns;
  return factor->spec.covariance == TOFRO_DIAGONAL ? columns : 1;
}

// Where a component's parts are among its state's parameters.
static inline int64_t mean_offset(const hmm_factor *factor, int64_t component) {
  return factor->spec.components + component * factor->spec.columns;
}

static inline int64_t covariance_offset(const hmm_factor *factor, int64_t component) {
  return mean_offset(factor, component_count(factor)) + component * covariance_size(factor);
}

// A component's constants, which are derived from its parameters.
typedef struct {
  double *log_weight;
  double *log_norm; // the log-density at the mean
  // With a matrix: its Cholesky factor, and the inverse of that. Else, per column: the deviation,
  // and 1 over it.
  double *root, *whitening;
  double *column_log_norms; // without a matrix
} normal_constants;

static inline int64_t root_size(const hmm_factor *factor) {
  return has_matrix(factor) ? covariance_size(factor) : factor->spec.columns;
}

static inline int64_t constants_size(const hmm_factor *factor) {
  return 2 + 2 * root_size(factor) + factor->spec.columns;
}

// `prepared` are the state's constants.
static inline normal_constants constants_in(const hmm_factor *factor, const double *prepared,
                                            int64_t component) {
  double *own = (double *)prepared + component * constants_size(factor);
  int64_t size = root_size(factor);
  return (normal_constants){own, own + 1, own + 2, own + 2 + size, own + 2 + 2 * size};
}

typedef struct {
  const double *mean, *covariance;
  normal_constants constants;
} normal_component;

static inline normal_component component_of(const hmm_factor *factor, int64_t state,
                                            int64_t component) {
  const double *parameters = factor_parameters(factor, state);
  return (normal_component){parameters + mean_offset(factor, component),
                            parameters + covariance_offset(factor, component),
                            constants_in(factor, factor_prepared(factor, state), component)};
}

// A component's statistics. They are of deviations from its current mean, so that data far from 0
// lose no digits. Of a matrix of squares only the lower triangle is kept.
typedef struct {
  double *weight;
  double *present, *sum, *squares; // per column
} normal_statistics;

static inline int64_t statistics_size(const hmm_factor *factor) {
  return 1 + 2 * factor->spec.columns + root_size(factor);
}

// `statistics` are the state's.
static inline normal_statistics statistics_in(const hmm_factor *factor, const double *statistics,
                                              int64_t component) {
  double *own = (double *)statistics + component * statistics_size(factor);
  int64_t columns = factor->spec.columns;
  return (normal_statistics){own, own + 1, own + 1 + columns, own + 1 + 2 * columns};
}

// The members of a family, for both that use them.
tofro_status tofro_normal_measure(hmm_factor *factor, tofro_error *error);
tofro_status tofro_normal_prepare(const hmm_factor *factor, double *parameters, double *prepared,
                                  tofro_error *error);
double tofro_normal_update(const hmm_factor *factor, hmm_update *step);
void tofro_normal_initialise(const hmm_factor *factor, hmm_seed seed, double *parameters);

void tofro_normal_sample(const hmm_factor *factor, normal_component component, uint64_t *random,
                         double *row);

// One component in a model file.
void tofro_normal_read_shape(const tofro_value *object, tofro_emission *spec);
tofro_status tofro_normal_read(const hmm_factor *factor, const tofro_value *object,
                               int64_t component, double *parameters, tofro_error *error);
tofro_value tofro_normal_write(const hmm_factor *factor, const double *parameters,
                               int64_t component, pool *memory);

// Rows with missing values, under a covariance matrix. Both use the fixed part of the scratch.
// This one replaces those rows' log-densities with those of their present columns.
void tofro_normal_marginalise(const hmm_factor *factor, normal_component component,
                              hmm_columns columns, double *log_density);
// This one fills in their expected deviations, laid out like the columns, and adds the variance
// about those to `squares`. It zeroes the weights of rows that are wholly missing.
void tofro_normal_impute(const hmm_factor *factor, normal_component component, hmm_columns columns,
                         double *weights, double *deviations, double *squares);

#endif
