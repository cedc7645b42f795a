// Flushing subnormal results to zero, on the one processor that is slow on them.
#ifndef TOFRO_SIMD_FLUSH_H
#define TOFRO_SIMD_FLUSH_H

#include <stdbool.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

// Returns the previous setting.
static inline bool set_flush_to_zero(bool flush) {
#ifdef __x86_64__
  bool previous = _MM_GET_FLUSH_ZERO_MODE() == _MM_FLUSH_ZERO_ON;
  if (previous != flush)
    _MM_SET_FLUSH_ZERO_MODE(flush ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
  return previous;
#else
  return flush;
#endif
}

#endif
