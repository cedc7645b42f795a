// The baseline on x86-64. Part of vec.h; portable.h says what each primitive does.
#include <emmintrin.h>

#define SSE2(name) BY_PRECISION(_mm_##name##_ps, _mm_##name##_pd)

#define VEC_HAS_MASK_BITS
INLINE unsigned mask_bits(ivec mask) { return (unsigned)SSE2(movemask)((vec)mask); }

#define VEC_HAS_MAX
INLINE vec vec_max(vec a, vec b) { return SSE2(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return SSE2(min)(a, b); }
