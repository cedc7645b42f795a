// What the vector code of families shares. Rows of the data run along the lanes.
#ifndef TOFRO_HMM_FAMILIES_LANES_H
#define TOFRO_HMM_FAMILIES_LANES_H

#include "hmm/family.h"
#include "simd/exp.h"

INLINE vec column_load(hmm_columns columns, int64_t column, int64_t row) {
  return vec_load(columns.values + column * columns.stride + row);
}

INLINE vmask is_missing(vec value) { return (vmask)~vec_equal(value, value); }

// `value` where `observed` is present, else 0.
INLINE vec if_present(vec observed, vec value) {
  return vec_select(vec_equal(observed, observed), value, vec_splat(0));
}

INLINE void add_into(double *sum, vec value) { vec_store(sum, vec_load(sum) + value); }

static inline double sum_of(const double *values, int64_t count) {
  vec sum = {0};
  for (int64_t t = 0; t < count; t += LANES)
    sum += vec_load(values + t);
  return vec_sum(sum);
}

static inline double dot_product(const double *a, const double *b, int64_t count) {
  vec even = {0}, odd = {0};
  int64_t t = 0;
  for (; t + LANES < count; t += 2 * LANES) {
    even += vec_load(a + t) * vec_load(b + t);
    odd += vec_load(a + t + LANES) * vec_load(b + t + LANES);
  }
  if (t < count)
    even += vec_load(a + t) * vec_load(b + t);
  return vec_sum(even + odd);
}

// The first row whose value is neither missing nor in [lowest, highest] and, if asked, whole; or
// -1.
INLINE int64_t find_outside(hmm_columns columns, int64_t column, double lowest, double highest,
                            bool whole) {
  for (int64_t t = 0; t < columns.count; t += LANES) {
    vec value = column_load(columns, column, t);
    vmask outside = vec_less(value, vec_splat(lowest)) | vec_less(vec_splat(highest), value);
    if (whole) {
      vec rounded = (value + 0x1p52) - 0x1p52;
      outside |= vec_less(value, rounded) | vec_less(rounded, value);
    }
    if (mask_bits(outside))
      return t + __builtin_ctz(mask_bits(outside));
  }
  return -1;
}

// The natural logarithm of positive normal values.
INLINE vec vec_log(vec value) { return vec_log_parts(vec_mantissa(value), vec_exponent(value)); }

#endif
