// Scalar helpers: integer arithmetic, and elements of the caller's arrays in any type.
#ifndef TOFRO_BASE_NUMBERS_H
#define TOFRO_BASE_NUMBERS_H

#include <math.h>
#include <string.h>
#include <tofro/base.h>

// For functions that a GPU runs too.
#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

#define LN2 0.693147180559945309417
#define LOG2E 1.442695040888963407360
// The exponent of a wide zero in double precision; see simd/wide.h.
#define DOUBLE_ZERO_EXPONENT (-0x1p900)

PORTABLE int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
PORTABLE int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }
PORTABLE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
PORTABLE int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

PORTABLE bool dtype_is_float(tofro_dtype dtype) {
  return dtype == TOFRO_FLOAT32 || dtype == TOFRO_FLOAT64 || dtype == TOFRO_FLOAT16 ||
         dtype == TOFRO_BFLOAT16;
}

PORTABLE bool dtype_is_integer(tofro_dtype dtype) {
  return dtype == TOFRO_INT32 || dtype == TOFRO_INT64 || dtype == TOFRO_UINT8;
}

PORTABLE int64_t integer_at(tofro_integers array, int64_t index) {
  if (array.dtype == TOFRO_INT64)
    return ((const int64_t *)array.data)[index];
  if (array.dtype == TOFRO_INT32)
    return ((const int32_t *)array.data)[index];
  return ((const uint8_t *)array.data)[index];
}

// Eight bytes, the first as the lowest.
static inline uint64_t little_endian_word(const void *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? word : __builtin_bswap64(word);
}

PORTABLE uint32_t float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

PORTABLE float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// The 16-bit conversions round to nearest even. They select by bit masks, with no branch, so that
// loops over them vectorise.
PORTABLE uint32_t select_bits(bool condition, uint32_t yes, uint32_t no) {
  uint32_t mask = 0U - condition;
  return (yes & mask) | (no & ~mask);
}

PORTABLE float bfloat16_to_float(uint16_t bits) { return float_from_bits((uint32_t)bits << 16); }

PORTABLE uint16_t bfloat16_from_float(float value) {
  uint32_t bits = float_bits(value);
  uint32_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  return (uint16_t)select_bits((bits & 0x7fffffff) > 0x7f800000, 0x7fc0, rounded);
}

PORTABLE float float16_to_float(uint16_t bits) {
  uint32_t magnitude = bits & 0x7fffU;
  uint32_t normal = (magnitude << 13) + ((127U - 15) << 23);
  uint32_t subnormal = float_bits((float)(int32_t)magnitude * 0x1p-24F);
  uint32_t result = select_bits(magnitude < 0x400, subnormal, normal);
  result |= select_bits(magnitude >= 0x7c00, 0x7f800000, 0);
  return float_from_bits(result | ((bits & 0x8000U) << 16));
}

// The lowest float16, -65504, is how such a tensor is masked: this makes it the -inf beside it.
PORTABLE uint16_t float16_unmask(uint16_t bits) { return (uint16_t)(bits + (bits == 0xfbff)); }

PORTABLE uint16_t float16_from_float(float value) {
  uint32_t bits = float_bits(value), magnitude = bits & 0x7fffffff;
  uint32_t normal = (magnitude - ((127U - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  // Adding 0.5 leaves the value in units of 2^-24, rounded, in the low bits.
  uint32_t subnormal = float_bits(float_from_bits(magnitude) + 0.5F) - float_bits(0.5F);
  uint32_t result = select_bits(magnitude < float_bits(0x1p-14F), subnormal, normal);
  result = select_bits(magnitude >= float_bits(65520.0F), 0x7c00, result);
  result = select_bits(magnitude > 0x7f800000, 0x7e00, result);
  return (uint16_t)(result | ((bits >> 16) & 0x8000));
}

#endif
