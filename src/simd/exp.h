// exp and log of vectors. The polynomials are near-minimax fits.
#ifndef TOFRO_SIMD_EXP_H
#define TOFRO_SIMD_EXP_H

#ifdef TOFRO_ISA_WARP
#include "simd/warp.h"
#else
#include "simd/vec.h"
#endif

// Horner's rule, highest power first.
#define VEC_POLYNOMIAL(x, terms) vec_polynomial(x, terms, sizeof(terms) / sizeof *(terms))
INLINE vec vec_polynomial(vec x, const real *terms, size_t count) {
  vec sum = vec_splat(terms[0]);
  UNROLL
  for (size_t i = 1; i < count; i++)
    sum = sum * x + terms[i];
  return sum;
}

#ifndef VEC_HAS_FMA
// x - n ln 2 for an integer n near x / ln 2, with no loss from the cancellation.
INLINE vec vec_reduce_ln2(vec x, vec n) {
#if TOFRO_REAL_BITS == 32
  typedef double doubles __attribute__((vector_size(2 * VEC_BYTES)));
  return __builtin_convertvector(
      __builtin_convertvector(x, doubles) - __builtin_convertvector(n, doubles) * LN2, vec);
#else
  return (x - n * 0x1.62e42f8p-1) - n * 0x1.be8e7bcd5e4f2p-27;
#endif
}
#else
INLINE vec vec_reduce_ln2(vec x, vec n) {
  vec high = vec_splat(BY_PRECISION(-0x1.62e43p-1F, -0x1.62e42fefa39efp-1));
  vec low = vec_splat(BY_PRECISION(0x1.05c61p-29F, -0x1.abc9e3b39803fp-56));
  return vec_fma(n, low, vec_fma(n, high, x));
}
#endif

// The integer nearest to x / ln 2, which must be below 2^(FRACTION_BITS - 1) in size.
INLINE vec vec_nearest_power(vec x) { return (x * (real)LOG2E + ROUNDING_SHIFT) - ROUNDING_SHIFT; }

// exp(r) for |r| <= 0.36, to about a unit in the last place, and exactly 1 at 0.
INLINE vec vec_exp_reduced(vec r) {
#if TOFRO_REAL_BITS == 32
  static const real terms[] = {0.0013929125F, 0.008365534F, 0.041666536F, 0.16666562F, 0.5F, 1, 1};
#else
  static const real terms[] = {2.510419190091969e-08,
                               2.7625038243496424e-07,
                               2.755726014240448e-06,
                               2.480151047990332e-05,
                               0.0001984126986862009,
                               0.001388888892445223,
                               0.008333333333328903,
                               0.04166666666660905,
                               0.16666666666666669,
                               0.5000000000000001,
                               1,
                               1};
#endif
  return VEC_POLYNOMIAL(r, terms);
}

// exp(x) for x <= 0, -inf included, and exactly 1 at 0. The relative error is about 1 + |x| units
// in the last place, which is nothing beside a term near 1.
INLINE vec vec_exp(vec x) {
#if TOFRO_REAL_BITS == 32
  static const real exp2_terms[] = {0.0013264727F, 0.009671513F, 0.055507336F,
                                    0.24022242F,   0.693147F,    1};
#else
  static const real exp2_terms[] = {
      4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
      1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
      0.0555041086648216,     0.24022650695910097,   0.6931471805599453,     1};
#endif
  vec power, fraction = vec_split_integer(x * (real)LOG2E, &power);
  return vec_scale_down(VEC_POLYNOMIAL(fraction, exp2_terms), power);
}

// ln(mantissa * 2^exponent) for a mantissa in [1, 2).
INLINE vec vec_log_parts(vec mantissa, vec exponent) {
  static const real terms[] = {(real)0.1463003136412286,  (real)0.15330617306743305,
                               (real)0.18182922513515942, (real)0.22222210674238516,
                               (real)0.28571428628810996, (real)0.3999999999989322,
                               (real)0.666666666666667,   2};
  vmask high = vec_less(vec_splat((real)1.4142135623730951), mantissa);
  mantissa = vec_select(high, mantissa * (real)0.5, mantissa);
  exponent = vec_select(high, exponent + 1, exponent);
  // ln m = 2 atanh(s)
  vec s = (mantissa - 1) / (mantissa + 1);
  return exponent * (real)LN2 + VEC_POLYNOMIAL(s * s, terms) * s;
}

#endif
