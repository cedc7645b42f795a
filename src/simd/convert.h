// Copying between the caller's arrays, of any type and stride, and contiguous reals.
#ifndef TOFRO_SIMD_CONVERT_H
#define TOFRO_SIMD_CONVERT_H

#include "simd/vec.h"

INLINE void read_strided(real *restrict to, const void *restrict from, tofro_dtype dtype,
                         int64_t stride, int64_t count) {
  switch (dtype) {
  case TOFRO_FLOAT32:
    for (int64_t i = 0; i < count; i++)
      to[i] = ((const float *)from)[i * stride];
    break;
  case TOFRO_FLOAT64:
    for (int64_t i = 0; i < count; i++)
      to[i] = (real)((const double *)from)[i * stride];
    break;
  case TOFRO_FLOAT16:
    for (int64_t i = 0; i < count; i++)
      to[i] = float16_to_float(float16_unmask(((const uint16_t *)from)[i * stride]));
    break;
  case TOFRO_BFLOAT16:
    for (int64_t i = 0; i < count; i++)
      to[i] = bfloat16_to_float(((const uint16_t *)from)[i * stride]);
    break;
  case TOFRO_INT32:
    for (int64_t i = 0; i < count; i++)
      to[i] = (real)((const int32_t *)from)[i * stride];
    break;
  case TOFRO_INT64:
    for (int64_t i = 0; i < count; i++)
      to[i] = (real)((const int64_t *)from)[i * stride];
    break;
  case TOFRO_UINT8:
    for (int64_t i = 0; i < count; i++)
      to[i] = ((const uint8_t *)from)[i * stride];
    break;
  }
}

INLINE void write_strided(void *restrict to, tofro_dtype dtype, int64_t stride,
                          const real *restrict from, int64_t count) {
  switch (dtype) {
  case TOFRO_FLOAT32:
    for (int64_t i = 0; i < count; i++)
      ((float *)to)[i * stride] = (float)from[i];
    break;
  case TOFRO_FLOAT64:
    for (int64_t i = 0; i < count; i++)
      ((double *)to)[i * stride] = from[i];
    break;
  case TOFRO_FLOAT16:
    for (int64_t i = 0; i < count; i++)
      ((uint16_t *)to)[i * stride] = float16_from_float((float)from[i]);
    break;
  case TOFRO_BFLOAT16:
    for (int64_t i = 0; i < count; i++)
      ((uint16_t *)to)[i * stride] = bfloat16_from_float((float)from[i]);
    break;
  default:
    break;
  }
}

// In both functions a stride of 1 gets loops of its own, which vectorise.
static inline void reals_read(real *to, const void *from, tofro_dtype dtype, int64_t stride,
                              int64_t count) {
  if (stride == 1)
    read_strided(to, from, dtype, 1, count);
  else
    read_strided(to, from, dtype, stride, count);
}

static inline void reals_write(void *to, tofro_dtype dtype, int64_t stride, const real *from,
                               int64_t count) {
  if (stride == 1)
    write_strided(to, dtype, 1, from, count);
  else
    write_strided(to, dtype, stride, from, count);
}

#endif
