// The baseline on x86-64. Part of vec.h; portable.h says what each primitive does.
#include <emmintrin.h>

#define SSE2(name) BY_PRECISION(_mm_##name##_ps, _mm_##name##_pd)

// Given its own comparisons, gcc 12 turns selections into 64-bit ones that SSE2 lacks, and crashes.
#define VEC_HAS_MASKS
typedef ivec vmask;
INLINE vmask vec_less(vec a, vec b) { return (vmask)SSE2(cmplt)(a, b); }
INLINE vmask vec_equal(vec a, vec b) { return (vmask)SSE2(cmpeq)(a, b); }
INLINE vmask vec_not_less(vec a, vec b) { return (vmask)SSE2(cmpnlt)(a, b); }

#define VEC_HAS_SELECT
INLINE vec vec_select(vmask mask, vec yes, vec no) {
  return SSE2(or)(SSE2(and)((vec)mask, yes), SSE2(andnot)((vec)mask, no));
}

#define VEC_HAS_MASK_BITS
INLINE unsigned mask_bits(ivec mask) { return (unsigned)SSE2(movemask)((vec)mask); }

#define VEC_HAS_MAX
INLINE vec vec_max(vec a, vec b) { return SSE2(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return SSE2(min)(a, b); }
