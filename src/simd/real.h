// The floating-point type that this translation unit is compiled for, by TOFRO_REAL_BITS.
#ifndef TOFRO_SIMD_REAL_H
#define TOFRO_SIMD_REAL_H

#include "base/numbers.h"

#if TOFRO_REAL_BITS == 32
typedef float real;
typedef int32_t lane_int;
typedef uint32_t lane_bits;
#define REAL_DTYPE TOFRO_FLOAT32
#define BY_PRECISION(single, double_) single
#else
typedef double real;
typedef int64_t lane_int;
typedef uint64_t lane_bits;
#define REAL_DTYPE TOFRO_FLOAT64
#define BY_PRECISION(single, double_) double_
#endif

#define FRACTION_BITS BY_PRECISION(23, 52)
#define EXPONENT_BIAS BY_PRECISION(127, 1023)
// Adding this to a small number rounds it to an integer, which then stands in the low bits.
#define ROUNDING_SHIFT BY_PRECISION(0x1.8p23F, 0x1.8p52)

#endif
