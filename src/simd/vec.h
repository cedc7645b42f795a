// A vector of reals, as wide as the instruction set that this translation unit is compiled for.
//
// The build compiles each kernel once per instruction set (TOFRO_ISA_AVX2, ...) and type
// (TOFRO_REAL_BITS). Arithmetic uses the compiler's vector operators. The header of an instruction
// set supplies what compilers do badly, and portable.h fills in whatever it leaves out.
#ifndef TOFRO_SIMD_VEC_H
#define TOFRO_SIMD_VEC_H

#include "simd/real.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#if defined(TOFRO_ISA_AVX512)
#define VEC_BYTES 64
#define FOR_THIS_ISA(name) name##_avx512
#elif defined(TOFRO_ISA_AVX2)
#define VEC_BYTES 32
#define FOR_THIS_ISA(name) name##_avx2
#elif defined(TOFRO_ISA_NEON)
#define VEC_BYTES 16
#define FOR_THIS_ISA(name) name##_neon
#else
#define VEC_BYTES 16
#define FOR_THIS_ISA(name) name##_baseline
#endif

#define LANES (VEC_BYTES * 8 / TOFRO_REAL_BITS)

typedef real vec __attribute__((vector_size(VEC_BYTES)));
typedef lane_int ivec __attribute__((vector_size(VEC_BYTES)));
typedef lane_bits uvec __attribute__((vector_size(VEC_BYTES)));

// EACH_LANE(f) is f(0), f(1), ... for every lane: the index list of a shuffle.
#if LANES == 2
#define EACH_LANE(f) f(0), f(1)
#elif LANES == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif LANES == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH_LANE(f)                                                                               \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14),   \
      f(15)
#endif
#define LANE_ITSELF(i) (i)
#define LANE_BELOW(i) (LANES - 1 + (i))
#define LANE_TWO_BELOW(i) (LANES - 2 + (i))
#define LANE_ABOVE(i) ((i) + 1)
#define LANE_ZIP_LOW(i) ((i) / 2 + (i) % 2 * LANES)
#define LANE_ZIP_HIGH(i) (LANE_ZIP_LOW(i) + LANES / 2)
#define LANE_SWAP_1(i) ((i) ^ 1)
#define LANE_SWAP_2(i) (((i) ^ 2) % LANES)
#define LANE_SWAP_4(i) (((i) ^ 4) % LANES)
#define LANE_SWAP_8(i) (((i) ^ 8) % LANES)

INLINE vec vec_splat(real value) { return value - (vec){0}; }
INLINE ivec ivec_lane_numbers(void) { return (ivec){EACH_LANE(LANE_ITSELF)}; }

INLINE vec vec_load(const real *from) {
  vec value;
  memcpy(&value, from, sizeof value);
  return value;
}

INLINE void vec_store(real *to, vec value) { memcpy(to, &value, sizeof value); }

#if defined(TOFRO_ISA_AVX512)
#include "simd/avx512.h"
#elif defined(TOFRO_ISA_AVX2)
#include "simd/avx2.h"
#elif defined(TOFRO_ISA_NEON)
#include "simd/neon.h"
#elif defined(__SSE2__)
#include "simd/sse2.h"
#endif
#include "simd/portable.h"

// Each lane takes the value of the lane below it; lane 0 takes the top lane of `below`.
INLINE vec vec_shift_up(vec below, vec value) {
  return __builtin_shufflevector(below, value, EACH_LANE(LANE_BELOW));
}

INLINE vec vec_shift_up_two(vec below, vec value) {
  return __builtin_shufflevector(below, value, EACH_LANE(LANE_TWO_BELOW));
}

// Each lane takes the value of the lane above it; the top lane takes lane 0 of `above`.
INLINE vec vec_shift_down(vec value, vec above) {
  return __builtin_shufflevector(value, above, EACH_LANE(LANE_ABOVE));
}

// The sum of the lanes, in every lane.
INLINE vec vec_spread_sum(vec value) {
  if (LANES > 8)
    value += __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_8));
  if (LANES > 4)
    value += __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_4));
  if (LANES > 2)
    value += __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_2));
  return value + __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_1));
}

// The largest lane, in every lane.
INLINE vec vec_spread_max(vec value) {
  if (LANES > 8)
    value = vec_max(value, __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_8)));
  if (LANES > 4)
    value = vec_max(value, __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_4)));
  if (LANES > 2)
    value = vec_max(value, __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_2)));
  return vec_max(value, __builtin_shufflevector(value, value, EACH_LANE(LANE_SWAP_1)));
}

INLINE real vec_sum(vec value) { return vec_spread_sum(value)[0]; }
INLINE real vec_largest(vec value) { return vec_spread_max(value)[0]; }

// Lane i of the result is the sum, or else the largest, of the lanes of rows[i]. Far cheaper than
// LANES reductions of one vector each.
INLINE vec vec_reduce_each(const vec rows[LANES], bool sum) {
  vec partial[LANES];
  UNROLL
  for (int i = 0; i < LANES; i++)
    partial[i] = rows[i];
  UNROLL
  for (int half = LANES / 2; half > 0; half /= 2) {
    UNROLL
    for (int i = 0; i < half; i++) {
      vec low = __builtin_shufflevector(partial[i], partial[i + half], EACH_LANE(LANE_ZIP_LOW));
      vec high = __builtin_shufflevector(partial[i], partial[i + half], EACH_LANE(LANE_ZIP_HIGH));
      partial[i] = sum ? low + high : vec_max(low, high);
    }
  }
  return partial[0];
}

INLINE vec vec_sum_each(const vec rows[LANES]) { return vec_reduce_each(rows, true); }
INLINE vec vec_largest_each(const vec rows[LANES]) { return vec_reduce_each(rows, false); }

// Stores 2 * LANES values: a lane of `first`, the same lane of `second`, and so on.
INLINE void vec_store_pairs(real *to, vec first, vec second) {
  vec_store(to, __builtin_shufflevector(first, second, EACH_LANE(LANE_ZIP_LOW)));
  vec_store(to + LANES, __builtin_shufflevector(first, second, EACH_LANE(LANE_ZIP_HIGH)));
}

// Swaps the lanes of `low` that have this bit in their number with those of `high` that have not.
// The macros are there because a shuffle needs constant indices.
INLINE void vec_swap_blocks(vec *low, vec *high, int bit) {
  vec a = *low, b = *high;
#define LANE_LOW(i) ((i)&BIT ? (i)-BIT + LANES : (i))
#define LANE_HIGH(i) ((LANE_LOW(i) + BIT) % (2 * LANES))
#define SWAP_BLOCKS_IF(size)                                                                       \
  if (bit == (size)) {                                                                             \
    enum { BIT = (size) };                                                                         \
    *low = __builtin_shufflevector(a, b, EACH_LANE(LANE_LOW));                                     \
    *high = __builtin_shufflevector(a, b, EACH_LANE(LANE_HIGH));                                   \
  }
  SWAP_BLOCKS_IF(1)
  SWAP_BLOCKS_IF(2)
  SWAP_BLOCKS_IF(4)
  SWAP_BLOCKS_IF(8)
}

// Transposes LANES vectors in place.
INLINE void vec_transpose(vec rows[LANES]) {
  UNROLL
  for (int bit = LANES / 2; bit > 0; bit /= 2) {
    UNROLL
    for (int i = 0; i < LANES; i++)
      if (!(i & bit))
        vec_swap_blocks(&rows[i], &rows[i + bit], bit);
  }
}

#endif
