// A sequence cut into segments, any of whose posteriors can be had without the others'. This is
// how a sequence of any length is handled in bounded memory.
#ifndef TOFRO_HMM_SEGMENTS_H
#define TOFRO_HMM_SEGMENTS_H

#include "hmm/infer.h"

typedef struct {
  hmm_call *call;
  hmm_inference *work;
  int64_t rows;     // of a full segment
  int64_t sequence; // the one now open
  hmm_block blocks[2];
  double *entering[2];     // per segment
  double *posteriors;      // of the last segment computed
  double *log_likelihoods; // the caller's, per sequence; may be NULL
} hmm_segments;

// The rows of a table that is small enough to hold at once: a multiple of `unit`.
int64_t tofro_segment_rows(const tofro_hmm *model, int64_t unit);

tofro_status tofro_segments_take(hmm_segments *segments, hmm_call *call);
// The sequence must not be empty.
tofro_status tofro_segments_open(hmm_segments *segments, int64_t sequence);
tofro_status tofro_segments_compute(hmm_segments *segments, int64_t segment);

#endif
