// Forward-backward with a strip of rows in each lane of a vector.
//
// One chain's steps depend on each other, which leaves a processor waiting if the states are few
// and reading the whole matrix again at every step if they are many. Independent strips have
// neither trouble. Short sequences are strips as they are. A long one is cut into strips, each of
// which starts from a guess some rows early: chains soon forget where they began, so by its own
// first row it has the true state. That is checked against what its neighbour ends in. If any
// differs, a longer warm-up is tried, and in the end the span is done as one chain.
#ifndef TOFRO_HMM_LANES_H
#define TOFRO_HMM_LANES_H

#include "hmm/kernel.h"

typedef struct {
  strip_rows rows;
  int64_t warm_up; // if not 0, the strips follow one another
  // Per direction: the chain state that enters the strips marked in `is_entered`. The others guess.
  const double *entering[2];
  unsigned is_entered[2];

  // Per direction, the first and the last strip's states at the group's two ends, summing to 1.
  double *before[2], *after[2];
  double log_likelihood[SLICE]; // shares, which add up to the sequence's
} strip_group;

typedef struct {
  int lanes;
  // Returns the strips, a bit each, that plain arithmetic or a guess failed. For the others it
  // leaves the block as `join` does. `scratch` holds (2 * the longest strip + 8) * SLICE * padded.
  unsigned (*run)(hmm_block *block, strip_group *group, record_mode mode, double *scratch);
} hmm_lanes_kernel;

DECLARE_PER_ISA(hmm_lanes_kernel, tofro_hmm_lanes);

// Whether two states that each sum to 1 are the same but for rounding, in every node however small.
static inline bool states_agree(const double *a, const double *b, int64_t stride, int64_t nodes) {
  bool agree = true;
  for (int64_t i = 0; i < nodes * stride; i += stride)
    agree &= fabs(a[i] - b[i]) <= 1e-13 * a[i];
  return agree;
}

#endif
