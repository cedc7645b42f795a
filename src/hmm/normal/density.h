// The vector code of a normal component: its log-density and its statistics.
//
// The scratch has a row for each column's deviations, one for products, one for a component's
// weights, and one per component for log-densities.
#ifndef TOFRO_HMM_NORMAL_DENSITY_H
#define TOFRO_HMM_NORMAL_DENSITY_H

#include "hmm/families/lanes.h"
#include "hmm/normal/normal.h"

INLINE double *scratch_row(hmm_columns columns, int64_t row) {
  return columns.scratch + row * columns.stride;
}

INLINE double *weights_row(const hmm_factor *factor, hmm_columns columns) {
  return scratch_row(columns, factor->spec.columns + 1);
}

INLINE double *density_row(const hmm_factor *factor, hmm_columns columns, int64_t component) {
  return scratch_row(columns, factor->spec.columns + 2 + component);
}

// Beyond this, a square would overflow.
static inline int64_t find_huge(const hmm_factor *factor, hmm_columns columns, int64_t column) {
  (void)factor;
  return find_outside(columns, column, -1e140, 1e140, false);
}

// Rows are taken this many vectors at a time where there are enough, to share loads of constants.
enum { ROW_VECTORS = 4 };

INLINE void independent_density(int vectors, int64_t n, normal_component component,
                                hmm_columns columns, int64_t t, double *out) {
  const normal_constants constants = component.constants;
  vec squares[ROW_VECTORS] = {0};
  for (int64_t c = 0; c < n; c++) {
    UNROLL
    for (int v = 0; v < vectors; v++) {
      vec z = (column_load(columns, c, t + v * LANES) - component.mean[c]) * constants.whitening[c];
      squares[v] += z * z;
    }
  }
  UNROLL
  for (int v = 0; v < vectors; v++)
    vec_store(out + t + v * LANES,
              (*constants.log_weight + *constants.log_norm) - squares[v] * 0.5);
}

// Whole rows get the same bits as above, so that no row depends on whether another has gaps.
INLINE void partial_density(int64_t n, normal_component component, hmm_columns columns, int64_t t,
                            double *out) {
  const normal_constants constants = component.constants;
  vec squares = {0}, log_norm = vec_splat(*constants.log_norm);
  for (int64_t c = 0; c < n; c++) {
    vec value = column_load(columns, c, t);
    vec z = if_present(value, (value - component.mean[c]) * constants.whitening[c]);
    squares += z * z;
    log_norm = vec_select(is_missing(value), log_norm - constants.column_log_norms[c], log_norm);
  }
  vec_store(out + t, (*constants.log_weight + log_norm) - squares * 0.5);
}

INLINE void correlated_density(int vectors, int64_t n, normal_component component,
                               hmm_columns columns, int64_t t, double *out) {
  const normal_constants constants = component.constants;
  vec squares[ROW_VECTORS] = {0}, *deviations = (vec *)columns.scratch;
  for (int64_t i = 0; i < n; i++) {
    vec z[ROW_VECTORS] = {0};
    UNROLL
    for (int v = 0; v < vectors; v++)
      deviations[i * vectors + v] = column_load(columns, i, t + v * LANES) - component.mean[i];
    for (int64_t j = 0; j <= i; j++) {
      UNROLL
      for (int v = 0; v < vectors; v++)
        z[v] += deviations[j * vectors + v] * constants.whitening[i * n + j];
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
      squares[v] += z[v] * z[v];
  }
  UNROLL
  for (int v = 0; v < vectors; v++)
    vec_store(out + t + v * LANES,
              (*constants.log_weight + *constants.log_norm) - squares[v] * 0.5);
}

// The log of the component's weight times its density, for each row.
static inline void component_density(const hmm_factor *factor, normal_component component,
                                     hmm_columns columns, double *out) {
  int64_t n = factor->spec.columns, t = 0;
  int64_t many = columns.count - columns.count % (ROW_VECTORS * LANES);
  if (has_matrix(factor)) {
    for (; t < many; t += ROW_VECTORS * LANES)
      correlated_density(ROW_VECTORS, n, component, columns, t, out);
    for (; t < columns.count; t += LANES)
      correlated_density(1, n, component, columns, t, out);
    if (columns.has_missing)
      tofro_normal_marginalise(factor, component, columns, out);
  } else if (columns.has_missing) {
    for (; t < columns.count; t += LANES)
      partial_density(n, component, columns, t, out);
  } else {
    for (; t < many; t += ROW_VECTORS * LANES)
      independent_density(ROW_VECTORS, n, component, columns, t, out);
    for (; t < columns.count; t += LANES)
      independent_density(1, n, component, columns, t, out);
  }
}

INLINE void accumulate_independent(bool has_missing, int64_t n, normal_component component,
                                   hmm_columns columns, const double *weights, double total,
                                   normal_statistics statistics) {
  for (int64_t c = 0; c < n; c++) {
    vec present = {0}, sum = {0}, squares = {0};
    for (int64_t t = 0; t < columns.count; t += LANES) {
      vec value = column_load(columns, c, t), weight = vec_load(weights + t);
      vec deviation = value - component.mean[c];
      if (has_missing) {
        deviation = if_present(value, deviation);
        present += if_present(value, weight);
      }
      vec weighted = weight * deviation;
      sum += weighted;
      squares += weighted * deviation;
    }
    statistics.present[c] += has_missing ? vec_sum(present) : total;
    statistics.sum[c] += vec_sum(sum);
    statistics.squares[c] += vec_sum(squares);
  }
}

// Adds the products of one row with the first `count` deviations, ROW_VECTORS of them at a time.
INLINE void add_products(const double *weighted, hmm_columns columns, int64_t count, double *sums) {
  int64_t j = 0;
  for (; j + ROW_VECTORS <= count; j += ROW_VECTORS) {
    vec products[ROW_VECTORS] = {0};
    for (int64_t t = 0; t < columns.count; t += LANES) {
      UNROLL
      for (int k = 0; k < ROW_VECTORS; k++)
        products[k] += vec_load(weighted + t) * vec_load(scratch_row(columns, j + k) + t);
    }
    UNROLL
    for (int k = 0; k < ROW_VECTORS; k++)
      sums[j + k] += vec_sum(products[k]);
  }
  for (; j < count; j++)
    sums[j] += dot_product(weighted, scratch_row(columns, j), columns.count);
}

static inline void accumulate_correlated(const hmm_factor *factor, normal_component component,
                                         hmm_columns columns, const double *weights,
                                         normal_statistics statistics) {
  int64_t n = factor->spec.columns;
  for (int64_t c = 0; c < n; c++)
    for (int64_t t = 0; t < columns.count; t += LANES)
      vec_store(scratch_row(columns, c) + t, column_load(columns, c, t) - component.mean[c]);
  if (columns.has_missing) {
    double *own =
        memmove(weights_row(factor, columns), weights, (size_t)columns.count * sizeof *own);
    tofro_normal_impute(factor, component, columns, own, columns.scratch, statistics.squares);
    weights = own;
  }
  double total = sum_of(weights, columns.count), *weighted = scratch_row(columns, n);
  for (int64_t i = 0; i < n; i++) {
    vec sum = {0};
    for (int64_t t = 0; t < columns.count; t += LANES) {
      vec product = vec_load(weights + t) * vec_load(scratch_row(columns, i) + t);
      vec_store(weighted + t, product);
      sum += product;
    }
    statistics.present[i] += total;
    statistics.sum[i] += vec_sum(sum);
    add_products(weighted, columns, i + 1, statistics.squares + i * n);
  }
}

static inline void component_accumulate(const hmm_factor *factor, normal_component component,
                                        hmm_columns columns, const double *weights,
                                        normal_statistics statistics) {
  double total = sum_of(weights, columns.count);
  *statistics.weight += total;
  if (has_matrix(factor))
    accumulate_correlated(factor, component, columns, weights, statistics);
  else if (columns.has_missing)
    accumulate_independent(true, factor->spec.columns, component, columns, weights, total,
                           statistics);
  else
    accumulate_independent(false, factor->spec.columns, component, columns, weights, total,
                           statistics);
}

#endif
