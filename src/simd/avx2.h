// AVX2 and FMA primitives. Part of vec.h; portable.h says what each does.
#include <immintrin.h>

#define AVX2(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)

#define VEC_HAS_SELECT
INLINE vec vec_select(ivec mask, vec yes, vec no) { return AVX2(blendv)(no, yes, (vec)mask); }

#define VEC_HAS_MASK_BITS
INLINE unsigned mask_bits(ivec mask) { return (unsigned)AVX2(movemask)((vec)mask); }

#define VEC_HAS_MAX
INLINE vec vec_max(vec a, vec b) { return AVX2(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return AVX2(min)(a, b); }

// Masked stores are left out: on AMD processors they are slower than scalar ones.
#define VEC_HAS_PARTIAL
INLINE vec vec_load_first(const real *from, int64_t count, vec fill) {
  ivec wanted = (ivec)(ivec_lane_numbers() < (lane_int)count);
  return vec_select(wanted, AVX2(maskload)(from, (__m256i)wanted), fill);
}

#define VEC_HAS_FMA
INLINE vec vec_fma(vec a, vec b, vec c) { return AVX2(fmadd)(a, b, c); }

#if TOFRO_REAL_BITS == 64
#define VEC_HAS_GATHER_PAIRS
INLINE void vec_gather_pairs(const real *pairs, const lane_int *index, vec *first, vec *second) {
  vec even = _mm256_loadu2_m128d(pairs + 2 * index[2], pairs + 2 * index[0]);
  vec odd = _mm256_loadu2_m128d(pairs + 2 * index[3], pairs + 2 * index[1]);
  *first = _mm256_unpacklo_pd(even, odd);
  *second = _mm256_unpackhi_pd(even, odd);
}
#else
#define VEC_HAS_PERMUTE
#define LOOKUP_VECTORS 4
INLINE vec vec_lookup(const vec *table, int64_t vectors, const lane_int *index) {
  __m256i at = _mm256_loadu_si256((const __m256i *)index);
  vec found = _mm256_permutevar8x32_ps(table[0], at);
  for (int64_t v = 1; v < vectors; v++)
    found = vec_select((ivec)at >= (lane_int)(v * LANES), _mm256_permutevar8x32_ps(table[v], at),
                       found);
  return found;
}
#endif
