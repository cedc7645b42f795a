// AArch64 NEON primitives. Part of vec.h; portable.h says what each does.
#include <arm_neon.h>

#define NEON(name) BY_PRECISION(name##q_f32, name##q_f64)
typedef BY_PRECISION(float32x4_t, float64x2_t) neon_vec;

#define VEC_HAS_MASK_BITS
INLINE unsigned mask_bits(ivec mask) {
  uvec bits = (uvec)mask & ((lane_bits)1 << (uvec)ivec_lane_numbers());
  return (unsigned)BY_PRECISION(vaddvq_u32((uint32x4_t)bits), vaddvq_u64((uint64x2_t)bits));
}

#define VEC_HAS_MAX
INLINE vec vec_max(vec a, vec b) { return (vec)NEON(vmax)((neon_vec)a, (neon_vec)b); }
INLINE vec vec_min(vec a, vec b) { return (vec)NEON(vmin)((neon_vec)a, (neon_vec)b); }

#define VEC_HAS_FMA
INLINE vec vec_fma(vec a, vec b, vec c) {
  return (vec)NEON(vfma)((neon_vec)c, (neon_vec)a, (neon_vec)b);
}
