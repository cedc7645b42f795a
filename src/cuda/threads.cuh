// What the threads along a block's x axis do together. They are whole warps, and all must call.
#ifndef TOFRO_CUDA_THREADS_CUH
#define TOFRO_CUDA_THREADS_CUH

#include "cuda/job.h"
#include "simd/wide.h"

enum { MOST_THREADS = 512, MOST_WARPS = MOST_THREADS / LANES };

INLINE int thread_number() { return (int)threadIdx.x; }
INLINE int thread_count() { return (int)blockDim.x; }
INLINE int warp_number() { return thread_number() / LANES; }

// The order is fixed, so the bits are too. With more than one warp, the block must be one row high.
INLINE double reduce_across_threads(double value, bool sum) {
  __shared__ double of_warp[MOST_WARPS];
  value = sum ? vec_spread_sum(value) : vec_spread_max(value);
  if (thread_count() == LANES)
    return value;
  __syncthreads(); // the last reduction may still be reading
  if (lane_number() == 0)
    of_warp[warp_number()] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < thread_count() / LANES; warp++)
    value = sum ? value + of_warp[warp] : vec_max(value, of_warp[warp]);
  return value;
}

INLINE double sum_of_threads(double value) { return reduce_across_threads(value, true); }
INLINE double max_of_threads(double value) { return reduce_across_threads(value, false); }

// For one warp that goes through a list, an entry per lane: gives an entry that is kept its place
// among those kept, and counts them.
INLINE int32_t place_if_kept(bool kept, int32_t *count) {
  unsigned lanes = __ballot_sync(ALL_LANES, kept);
  int32_t place = *count + __popc(lanes & ((1U << lane_number()) - 1));
  *count += __popc(lanes);
  return kept ? place : -1;
}

INLINE wide wide_at(const stored_wide *array, int64_t index) {
  const stored_wide stored = array[index];
  return {stored.mantissa, stored.exponent};
}

INLINE void wide_put(stored_wide *array, int64_t index, wide value) {
  array[index] = {value.mantissa, value.exponent};
}

#endif
