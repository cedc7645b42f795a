// AVX-512 (F, DQ, BW, VL) primitives. Part of vec.h; portable.h says what each does.
#include <immintrin.h>

#define AVX512(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define AVX512_COMPARE BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)

#define VEC_HAS_MASKS
typedef BY_PRECISION(__mmask16, __mmask8) vmask;
INLINE vmask vec_less(vec a, vec b) { return AVX512_COMPARE(a, b, _CMP_LT_OQ); }
INLINE vmask vec_equal(vec a, vec b) { return AVX512_COMPARE(a, b, _CMP_EQ_OQ); }
INLINE vmask vec_not_less(vec a, vec b) { return AVX512_COMPARE(a, b, _CMP_NLT_UQ); }

#define VEC_HAS_SELECT
INLINE vec vec_select(vmask mask, vec yes, vec no) { return AVX512(mask_blend)(mask, no, yes); }

#define VEC_HAS_MASK_BITS
INLINE unsigned mask_bits(vmask mask) { return mask; }

#define VEC_HAS_MAX
INLINE vec vec_max(vec a, vec b) { return AVX512(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return AVX512(min)(a, b); }

#define VEC_HAS_PARTIAL
INLINE vec vec_load_first(const real *from, int64_t count, vec fill) {
  return AVX512(mask_loadu)(fill, (vmask)((1U << count) - 1), from);
}

#define VEC_HAS_PARTIAL_STORE
INLINE void vec_store_first(real *to, int64_t count, vec value) {
  AVX512(mask_storeu)(to, (vmask)((1U << count) - 1), value);
}

#if TOFRO_REAL_BITS == 64
#define VEC_HAS_STORE_BYTES
INLINE void ivec_store_bytes(uint8_t *to, ivec values) {
  _mm_storel_epi64((__m128i *)to, _mm512_cvtepi64_epi8((__m512i)values));
}

// The pairs of every other index.
INLINE vec alternate_pairs(const real *pairs, const lane_int *index) {
  __m512d four = _mm512_broadcast_f64x2(_mm_loadu_pd(pairs + 2 * index[0]));
  UNROLL
  for (int i = 2; i < LANES; i += 2)
    four = _mm512_mask_broadcast_f64x2(four, (vmask)(3 << i), _mm_loadu_pd(pairs + 2 * index[i]));
  return four;
}

#define VEC_HAS_GATHER_PAIRS
INLINE void vec_gather_pairs(const real *pairs, const lane_int *index, vec *first, vec *second) {
  vec even = alternate_pairs(pairs, index), odd = alternate_pairs(pairs, index + 1);
  *first = _mm512_unpacklo_pd(even, odd);
  *second = _mm512_unpackhi_pd(even, odd);
}
#endif

#define VEC_HAS_FMA
INLINE vec vec_fma(vec a, vec b, vec c) { return AVX512(fmadd)(a, b, c); }

#define VEC_HAS_SPARE_ADD
INLINE vec vec_add_aside(vec a, vec b) {
  vec one = vec_splat(1);
  __asm__("" : "+v"(one)); // or the compiler would make it a plain addition again
  return vec_fma(a, one, b);
}

#define VEC_HAS_EXPONENTS
INLINE vec vec_scale(vec value, vec power) { return AVX512(scalef)(value, power); }
INLINE vec vec_scale_down(vec value, vec power) { return vec_scale(value, power); }
INLINE vec vec_split_integer(vec x, vec *integer) {
  vec rest = AVX512(reduce)(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); // 0 for -inf
  *integer = x - rest;
  return rest;
}
INLINE vec vec_exponent(vec value) { return AVX512(getexp)(value); }
INLINE vec vec_mantissa(vec value) {
  return AVX512(getmant)(value, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero);
}

#define VEC_HAS_PERMUTE
#define LOOKUP_VECTORS 8
INLINE vec vec_lookup(const vec *table, int64_t vectors, const lane_int *index) {
  __m512i at = _mm512_loadu_si512(index);
  if (vectors == 1)
    return AVX512(permutexvar)(at, table[0]);
  vec found = AVX512(permutex2var)(table[0], at, table[1]);
  for (int64_t v = 2; v < vectors; v++) {
    __m512i start = (__m512i)((ivec){0} + (lane_int)(v * LANES));
    vmask beyond = BY_PRECISION(_mm512_cmpge_epi32_mask, _mm512_cmpge_epi64_mask)(at, start);
    found = AVX512(mask_permutexvar)(found, beyond, at, table[v]);
  }
  return found;
}
