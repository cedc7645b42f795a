// Reading and writing the caller's numbers in each of their types.
#ifndef TOFRO_CUDA_SCORES_CUH
#define TOFRO_CUDA_SCORES_CUH

#include "cuda/threads.cuh"

#ifdef __CUDACC__
#include <cuda_fp16.h>

// The device has an instruction for what takes the CPU's code twenty.
INLINE float half_to_float(uint16_t bits) { return __half2float(__ushort_as_half(bits)); }
INLINE uint16_t half_from_float(float value) { return __half_as_ushort(__float2half_rn(value)); }
#else
INLINE float half_to_float(uint16_t bits) { return float16_to_float(bits); }
INLINE uint16_t half_from_float(float value) { return float16_from_float(value); }
#endif

struct float16 {
  uint16_t bits;
};

struct bfloat16 {
  uint16_t bits;
};

INLINE double read_score(const double *from) { return *from; }
INLINE float read_score(const float *from) { return *from; }
INLINE float read_score(const float16 *from) { return half_to_float(float16_unmask(from->bits)); }
INLINE float read_score(const bfloat16 *from) { return bfloat16_to_float(from->bits); }

INLINE void write_value(double *to, double value) { *to = value; }
INLINE void write_value(float *to, float value) { *to = value; }
INLINE void write_value(float16 *to, float value) { to->bits = half_from_float(value); }
INLINE void write_value(bfloat16 *to, float value) { to->bits = bfloat16_from_float(value); }

INLINE float exponential(float x) { return expf(x); }
INLINE double exponential(double x) { return exp(x); }

// Calls visit(k, value) for the thread's share of a row. It loads several before it uses any, as
// memory is only kept busy by many loads at once.
template <class Score, class Visit>
INLINE void for_each_in_row(const Score *row, int64_t stride, int64_t count, Visit visit) {
  enum { AT_ONCE = 8 };
  for (int64_t first = thread_number(); first < count; first += AT_ONCE * thread_count()) {
    Score loaded[AT_ONCE] = {};
    UNROLL
    for (int i = 0; i < AT_ONCE; i++)
      if (first + i * thread_count() < count)
        loaded[i] = row[(first + i * thread_count()) * stride];
    UNROLL
    for (int i = 0; i < AT_ONCE; i++)
      if (first + i * thread_count() < count)
        visit(first + i * thread_count(), read_score(&loaded[i]));
  }
}

#endif
