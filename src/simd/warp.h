// What vec.h is to a processor, for a GPU: the vector is a warp, and `vec` is one thread's lane of
// it. portable.h says what each primitive does. All of a warp's threads must reach those that
// move values between lanes.
#ifndef TOFRO_SIMD_WARP_H
#define TOFRO_SIMD_WARP_H

#include "simd/real.h"

#include <cuda_runtime.h>

#define INLINE static __device__ __forceinline__
#ifdef __CUDACC__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif
#define LANES 32
#define ALL_LANES 0xffffffffU

static_assert(TOFRO_REAL_BITS == 64, "the bit tricks here are those of a double");
typedef double vec;
typedef bool vmask;

INLINE int lane_number() { return (int)threadIdx.x % LANES; }

INLINE vec vec_splat(real value) { return value; }
INLINE vmask vec_less(vec a, vec b) { return a < b; }
INLINE vec vec_select(vmask mask, vec yes, vec no) { return mask ? yes : no; }
INLINE vec vec_max(vec a, vec b) { return a > b ? a : b; }

#define VEC_HAS_FMA
INLINE vec vec_fma(vec a, vec b, vec c) { return fma(a, b, c); }

// The range is tested on the high bits, beside the addition, since a maximum of doubles is slow.
INLINE vec vec_scale_down(vec value, vec power) {
  bool underflows = (unsigned)__double2hiint(power) > (unsigned)__double2hiint(-EXPONENT_BIAS);
  unsigned biased = __double2loint(power + (ROUNDING_SHIFT + EXPONENT_BIAS));
  return value * __hiloint2double(underflows ? 0 : (int)(biased << (FRACTION_BITS - 32)), 0);
}

INLINE vec vec_scale(vec value, vec power) {
  return vec_scale_down(value, power < EXPONENT_BIAS + 1 ? power : EXPONENT_BIAS + 1);
}

INLINE vec vec_split_integer(vec x, vec *integer) {
  x = vec_max(x, -EXPONENT_BIAS);
  *integer = rint(x);
  return x - *integer;
}

INLINE vec vec_exponent(vec value) {
  return (__double2hiint(value) >> (FRACTION_BITS - 32)) - EXPONENT_BIAS;
}

INLINE vec vec_mantissa(vec value) {
  int fraction = __double2hiint(value) & ((1 << (FRACTION_BITS - 32)) - 1);
  return __hiloint2double(fraction | __double2hiint(1), __double2loint(value));
}

// The lane at the end takes its own `below` or `above`, which should be the next warp's end lane.
INLINE vec vec_shift_up(vec below, vec value) {
  vec moved = __shfl_up_sync(ALL_LANES, value, 1);
  return lane_number() == 0 ? below : moved;
}

INLINE vec vec_shift_down(vec value, vec above) {
  vec moved = __shfl_down_sync(ALL_LANES, value, 1);
  return lane_number() == LANES - 1 ? above : moved;
}

INLINE vec vec_spread_sum(vec value) {
  for (int bit = LANES / 2; bit > 0; bit /= 2)
    value += __shfl_xor_sync(ALL_LANES, value, bit);
  return value;
}

INLINE vec vec_spread_max(vec value) {
  for (int bit = LANES / 2; bit > 0; bit /= 2)
    value = vec_max(value, __shfl_xor_sync(ALL_LANES, value, bit));
  return value;
}

#endif
