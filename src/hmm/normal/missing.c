// Rows with missing values under a covariance matrix.
//
// With the present columns put first, the Cholesky factor holds all that is needed: its top left
// block is their marginal, the block below regresses the missing on them, and the last block is the
// root of the variance that remains.
#include "base/random.h"
#include "hmm/normal/matrix.h"
#include "hmm/normal/normal.h"

typedef struct {
  int64_t n, present; // `present` is -1 before the first row
  int64_t *order;
  double *root;
  double *whitened; // the row's present deviations
  double log_norm;
} missing_pattern;

static missing_pattern pattern_start(const hmm_factor *factor, hmm_columns columns) {
  int64_t n = factor->spec.columns;
  double *fixed = columns.scratch + factor->scratch_per_row * columns.stride;
  return (missing_pattern){n, -1, (int64_t *)fixed, fixed + 2 * n, fixed + n, 0};
}

static bool factorise_in_order(missing_pattern *pattern, const double *covariance,
                               double diagonal_scale) {
  int64_t n = pattern->n;
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j <= i; j++) {
      int64_t a = pattern->order[i], b = pattern->order[j];
      pattern->root[i * n + j] =
          covariance[max64(a, b) * n + min64(a, b)] * (i == j ? diagonal_scale : 1);
    }
  return tofro_matrix_cholesky(pattern->root, n, pattern->root);
}

static void pattern_factorise(missing_pattern *pattern, normal_component component) {
  int64_t n = pattern->n;
  // A matrix that is definite in one order and not in another is singular but for rounding.
  if (!factorise_in_order(pattern, component.covariance, 1))
    factorise_in_order(pattern, component.covariance, 1 + 1e-10);
  pattern->log_norm = 0;
  for (int64_t i = 0; i < pattern->present; i++)
    pattern->log_norm -= log(pattern->root[i * n + i] * sqrt(TWO_PI));
}

// Takes up row t, unless nothing is missing in it. Successive rows often share their pattern.
static bool pattern_load(missing_pattern *pattern, normal_component component, hmm_columns columns,
                         int64_t t) {
  int64_t n = pattern->n, present = 0;
  const double *row = columns.values + t;
  for (int64_t c = 0; c < n; c++)
    present += !isnan(row[c * columns.stride]);
  if (present == n)
    return false;
  bool same = present == pattern->present;
  for (int64_t c = 0, next[2] = {0, present}; c < n; c++) {
    int64_t at = next[isnan(row[c * columns.stride]) != 0]++;
    same = same && pattern->order[at] == c;
    pattern->order[at] = c;
  }
  pattern->present = present;
  if (!same)
    pattern_factorise(pattern, component);
  for (int64_t i = 0; i < present; i++) {
    int64_t c = pattern->order[i];
    double rest = row[c * columns.stride] - component.mean[c];
    for (int64_t j = 0; j < i; j++)
      rest -= pattern->root[i * n + j] * pattern->whitened[j];
    pattern->whitened[i] = rest / pattern->root[i * n + i];
  }
  return true;
}

void tofro_normal_marginalise(const hmm_factor *factor, normal_component component,
                              hmm_columns columns, double *log_density) {
  missing_pattern pattern = pattern_start(factor, columns);
  for (int64_t t = 0; t < columns.count; t++) {
    if (!pattern_load(&pattern, component, columns, t))
      continue;
    log_density[t] = *component.constants.log_weight + pattern.log_norm;
    for (int64_t i = 0; i < pattern.present; i++)
      log_density[t] -= pattern.whitened[i] * pattern.whitened[i] / 2;
  }
}

void tofro_normal_impute(const hmm_factor *factor, normal_component component, hmm_columns columns,
                         double *weights, double *deviations, double *squares) {
  missing_pattern pattern = pattern_start(factor, columns);
  int64_t n = pattern.n;
  for (int64_t t = 0; t < columns.count; t++) {
    if (!pattern_load(&pattern, component, columns, t))
      continue;
    if (pattern.present == 0)
      weights[t] = 0;
    for (int64_t i = pattern.present; i < n; i++) {
      const double *row = pattern.root + i * n;
      double expected = 0;
      for (int64_t k = 0; k < pattern.present; k++)
        expected += row[k] * pattern.whitened[k];
      deviations[pattern.order[i] * columns.stride + t] = expected;
      for (int64_t j = pattern.present; j <= i; j++)
        for (int64_t k = pattern.present; k <= j; k++)
          squares[pattern.order[i] * n + pattern.order[j]] +=
              weights[t] * row[k] * pattern.root[j * n + k];
    }
  }
}
