// The parameters of normal components: their checks, constants, seeds, samples and file form.
#include "base/random.h"
#include "hmm/fields.h"
#include "hmm/normal/matrix.h"
#include "hmm/normal/normal.h"

tofro_status tofro_normal_measure(hmm_factor *factor, tofro_error *error) {
  enum { MOST_MATRIX_COLUMNS = 1 << 14 };
  int64_t columns = factor->spec.columns, components = component_count(factor);
  if ((unsigned)factor->spec.covariance > TOFRO_TIED)
    return FAIL_INVALID(error, "the covariance must be spherical, diagonal, full or tied");
  if (has_matrix(factor) && columns > MOST_MATRIX_COLUMNS)
    return FAIL_INVALID(error, "a covariance matrix can have at most 2^14 columns");
  factor->parameter_count = covariance_offset(factor, components);
  factor->prepared_count = components * constants_size(factor);
  factor->statistic_count = components * statistics_size(factor);
  factor->scratch_per_row = columns + components + 2;
  factor->scratch_fixed = has_matrix(factor) ? columns * columns + 2 * columns : 0;

  int64_t covariances = factor->states * components;
  if (factor->spec.covariance == TOFRO_TIED)
    covariances = is_mixture(factor) ? factor->states : 1;
  factor->free_means = factor->states * components * columns;
  factor->free_weights = factor->states * (components - 1);
  factor->free_covariances =
      covariances * (has_matrix(factor) ? columns * (columns + 1) / 2 : covariance_size(factor));
  factor->free_parameters = factor->free_means + factor->free_weights + factor->free_covariances;
  return TOFRO_OK;
}

static tofro_status prepare_matrix(const double *matrix, int64_t n, normal_constants constants,
                                   tofro_error *error) {
  if (!tofro_matrix_cholesky(matrix, n, constants.root))
    return FAIL_INVALID(error, "the covariance is not positive definite");
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = 0; j < i; j++)
      if (!(fabs(matrix[i * n + j] - matrix[j * n + i]) <=
            1e-6 * sqrt(matrix[i * n + i]) * sqrt(matrix[j * n + j])))
        return FAIL_INVALID(error, "the covariance is not symmetric");
    *constants.log_norm -= log(constants.root[i * n + i] * sqrt(TWO_PI));
  }
  tofro_matrix_invert_lower(constants.root, n, constants.whitening);
  return TOFRO_OK;
}

static tofro_status prepare_variances(const hmm_factor *factor, const double *variances,
                                      normal_constants constants, tofro_error *error) {
  for (int64_t c = 0; c < factor->spec.columns; c++) {
    double variance = variances[c % covariance_size(factor)];
    if (!(variance > 0 && variance < INFINITY))
      return FAIL_INVALID(error, "a variance is %g, but it must be positive and finite", variance);
    constants.root[c] = sqrt(variance);
    constants.whitening[c] = 1 / constants.root[c];
    constants.column_log_norms[c] = -log(constants.root[c] * sqrt(TWO_PI));
    *constants.log_norm += constants.column_log_norms[c];
  }
  return TOFRO_OK;
}

tofro_status tofro_normal_prepare(const hmm_factor *factor, double *parameters, double *prepared,
                                  tofro_error *error) {
  if (is_mixture(factor))
    TRY(tofro_distribution_check(parameters, factor->spec.components, "weights", NULL, error));
  const double *tied =
      (is_mixture(factor) ? parameters : factor->spec.parameters) + covariance_offset(factor, 0);
  for (int64_t k = 0; k < component_count(factor); k++) {
    const double *mean = parameters + mean_offset(factor, k);
    const double *covariance = parameters + covariance_offset(factor, k);
    for (int64_t c = 0; c < factor->spec.columns; c++)
      if (!isfinite(mean[c]))
        return FAIL_INVALID(error, "a mean is %g", mean[c]);
    normal_constants constants = constants_in(factor, prepared, k);
    *constants.log_weight = is_mixture(factor) ? log(parameters[k]) : 0;
    *constants.log_norm = 0;
    TRY(has_matrix(factor) ? prepare_matrix(covariance, factor->spec.columns, constants, error)
                           : prepare_variances(factor, covariance, constants, error));
    for (int64_t i = 0; factor->spec.covariance == TOFRO_TIED && i < covariance_size(factor); i++)
      if (covariance[i] != tied[i])
        return FAIL_INVALID(error, "the covariance is tied, but differs from the first");
  }
  return TOFRO_OK;
}

void tofro_normal_initialise(const hmm_factor *factor, hmm_seed seed, double *parameters) {
  int64_t columns = factor->spec.columns, size = covariance_size(factor);
  for (int64_t k = 0; k < component_count(factor); k++) {
    if (is_mixture(factor))
      parameters[k] = 1 / (double)factor->spec.components;
    double *covariance = parameters + covariance_offset(factor, k);
    memset(covariance, 0, (size_t)size * sizeof *covariance);
    // Unequal widths let states that differ in spread alone come apart.
    double width =
        factor->spec.covariance == TOFRO_TIED ? 1 : exp(0.5 * random_normal(seed.random));
    for (int64_t c = 0; c < columns; c++) {
      parameters[mean_offset(factor, k) + c] = seed.centres[k * seed.centre_stride + c];
      covariance[has_matrix(factor) ? c * columns + c : c % size] +=
          seed.variance[c] * width / (size == 1 ? (double)columns : 1);
    }
  }
}

void tofro_normal_sample(const hmm_factor *factor, normal_component component, uint64_t *random,
                         double *row) {
  int64_t n = factor->spec.columns;
  const double *root = component.constants.root;
  for (int64_t c = 0; c < n; c++)
    row[c] = random_normal(random);
  for (int64_t c = n - 1; c >= 0; c--) {
    double deviation = has_matrix(factor) ? 0 : root[c] * row[c];
    for (int64_t j = 0; has_matrix(factor) && j <= c; j++)
      deviation += root[c * n + j] * row[j];
    row[c] = component.mean[c] + deviation;
  }
}

void tofro_normal_read_shape(const tofro_value *object, tofro_emission *spec) {
  spec->columns = tofro_field_length(tofro_field_find(object, "mean"));
  if (tofro_field_find(object, "covariance"))
    spec->covariance = TOFRO_FULL;
  else if (tofro_field_length(tofro_field_find(object, "variance")) < spec->columns)
    spec->covariance = TOFRO_SPHERICAL;
}

tofro_status tofro_normal_read(const hmm_factor *factor, const tofro_value *object,
                               int64_t component, double *parameters, tofro_error *error) {
  static const char *const keys[2][2] = {{"mean, variance", "mean, covariance"},
                                         {"weight, mean, variance", "weight, mean, covariance"}};
  int64_t n = factor->spec.columns;
  TRY(tofro_field_check_keys(object, is_mixture(factor) ? "a component" : "'emit'",
                             keys[is_mixture(factor)][has_matrix(factor)], error));
  if (is_mixture(factor))
    TRY(tofro_field_numbers(tofro_field_find(object, "weight"), "weight", 1, parameters + component,
                            error));
  TRY(tofro_field_numbers(tofro_field_find(object, "mean"), "mean", n,
                          parameters + mean_offset(factor, component), error));
  double *covariance = parameters + covariance_offset(factor, component);
  if (!has_matrix(factor))
    return tofro_field_numbers(tofro_field_find(object, "variance"), "variance",
                               covariance_size(factor), covariance, error);
  const tofro_value *rows = tofro_field_find(object, "covariance");
  bool valid = rows && rows->kind == TOFRO_LIST && rows->count == n;
  for (int64_t i = 0; valid && i < n; i++)
    valid = tofro_field_numbers(&rows->items[i], "", n, covariance + i * n, NULL) == TOFRO_OK;
  return valid ? TOFRO_OK
               : FAIL_INVALID(
                     error, "'covariance' must be %" PRId64 " lists of %" PRId64 " numbers", n, n);
}

tofro_value tofro_normal_write(const hmm_factor *factor, const double *parameters,
                               int64_t component, pool *memory) {
  int64_t n = factor->spec.columns;
  const double *covariance = parameters + covariance_offset(factor, component);
  tofro_value object = tofro_field_container(TOFRO_OBJECT, 3, memory);
  if (is_mixture(factor))
    tofro_field_add(&object, "weight", number_value(parameters[component]));
  tofro_field_add(&object, "mean",
                  tofro_field_of_numbers(parameters + mean_offset(factor, component), n, memory));
  if (!has_matrix(factor)) {
    tofro_field_add(&object, "variance",
                    tofro_field_of_numbers(covariance, covariance_size(factor), memory));
    return object;
  }
  tofro_value rows = tofro_field_container(TOFRO_LIST, n, memory);
  for (int64_t i = 0; i < n; i++)
    tofro_field_add(&rows, NULL, tofro_field_of_numbers(covariance + i * n, n, memory));
  tofro_field_add(&object, "covariance", rows);
  return object;
}
