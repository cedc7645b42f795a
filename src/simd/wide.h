// Wide numbers: mantissa * 2^exponent, with an exponent of its own in every lane.
//
// They have the range of logarithms and the precision of plain floats, and add without exp or log.
// The exponent is an integer held in a real, so it is exact up to 2^24 (float) or 2^53 (double) and
// beyond that rounds instead of wrapping. Zero is any positive mantissa with an exponent near
// ZERO_EXPONENT or lower, which no product or sum of zeros can leave. Mantissas are never 0; they
// drift away from 1 until wide_normalise brings them back.
#ifndef TOFRO_SIMD_WIDE_H
#define TOFRO_SIMD_WIDE_H

#include "simd/exp.h"

#define ZERO_EXPONENT BY_PRECISION(-0x1p90F, DOUBLE_ZERO_EXPONENT)
// wide_exp gives zero for results below 2^-WIDE_RANGE.
#define WIDE_RANGE BY_PRECISION(0x1p21F, 0x1p50)

typedef struct {
  vec mantissa, exponent;
} wide;

INLINE wide wide_zero(void) { return (wide){vec_splat(1), vec_splat(ZERO_EXPONENT)}; }

INLINE wide wide_select(vmask mask, wide yes, wide no) {
  return (wide){vec_select(mask, yes.mantissa, no.mantissa),
                vec_select(mask, yes.exponent, no.exponent)};
}

INLINE wide wide_multiply(wide a, wide b) {
  return (wide){a.mantissa * b.mantissa, a.exponent + b.exponent};
}

INLINE wide wide_add(wide a, wide b) {
  vec exponent = vec_max(a.exponent, b.exponent);
  return (wide){vec_scale_down(a.mantissa, a.exponent - exponent) +
                    vec_scale_down(b.mantissa, b.exponent - exponent),
                exponent};
}

// The same number with its mantissa in [1, 2).
INLINE wide wide_normalise(wide a) {
  return (wide){vec_mantissa(a.mantissa), a.exponent + vec_exponent(a.mantissa)};
}

INLINE wide wide_shift_up(wide below, wide a) {
  return (wide){vec_shift_up(below.mantissa, a.mantissa), vec_shift_up(below.exponent, a.exponent)};
}

INLINE wide wide_shift_down(wide a, wide above) {
  return (wide){vec_shift_down(a.mantissa, above.mantissa),
                vec_shift_down(a.exponent, above.exponent)};
}

// The sum of the lanes, normalised, in every lane.
INLINE wide wide_spread_sum(wide a) {
  vec exponent = vec_spread_max(a.exponent);
  vec sum = vec_spread_sum(vec_scale_down(a.mantissa, a.exponent - exponent));
  return wide_normalise((wide){sum, exponent});
}

// From plain values >= 0, subnormal ones included.
INLINE wide wide_from_plain(vec value) {
  vmask small = vec_less(value, vec_splat(1));
  wide lifted = {vec_select(small, value * (real)0x1p60, value),
                 vec_select(small, vec_splat(-60), vec_splat(0))};
  return wide_select(vec_less(vec_splat(0), value), wide_normalise(lifted), wide_zero());
}

// a / 2^exponent as plain values.
INLINE vec wide_to_plain(wide a, vec exponent) {
  return vec_scale(a.mantissa, a.exponent - exponent);
}

// exp(x - peak) for x <= peak. The rounding error of the subtraction is carried along, because a
// difference of 1e4 would otherwise be wrong by 1e-3 in float.
INLINE wide wide_exp(vec x, vec peak) {
  vec difference = x - peak, x_part = difference + peak;
  vec residual = (x - x_part) - (peak + (difference - x_part));
  vec power = vec_nearest_power(difference);
  wide result = {vec_exp_reduced(vec_reduce_ln2(difference, power) + residual), power};
  return wide_select(vec_less(vec_splat(-WIDE_RANGE * (real)LN2), difference), result, wide_zero());
}

INLINE vmask wide_is_zero(wide a) { return vec_less(a.exponent, vec_splat(ZERO_EXPONENT / 2)); }

// The natural logarithm; -inf for zero.
INLINE vec wide_log(wide a) {
  a = wide_normalise(a);
  return vec_select(wide_is_zero(a), vec_splat(-(real)INFINITY),
                    vec_log_parts(a.mantissa, a.exponent));
}

#endif
