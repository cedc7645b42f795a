// Short sequences of a small dense model go through the lanes kernels, one to a lane. They are
// loaded a batch at a time, and those of like length share a vector, so that few lanes stand idle.
#ifndef TOFRO_HMM_SHORT_BATCH_H
#define TOFRO_HMM_SHORT_BATCH_H

#include "hmm/call.h"

enum { LONGEST_SHORT = 256, MOST_BATCH_SEQUENCES = 64, MOST_BATCH_ROWS = 4096 };

typedef struct {
  int64_t first; // sequence
  int count;
  uint8_t by_length[MOST_BATCH_SEQUENCES]; // places in the batch
} short_batch;

// The batch that starts at sequence `first` and stops before `end`. It is empty if that sequence
// cannot go in a lane.
short_batch tofro_batch_find(const hmm_call *call, int64_t first, int64_t end);

// Returns false if a value is bad.
bool tofro_batch_load(const hmm_call *call, const short_batch *batch, hmm_block *block);

// The strips of up to `lanes` sequences, from by_length[at].
strip_rows tofro_batch_strips(const hmm_call *call, const short_batch *batch, int at, int lanes);

static inline bool goes_in_a_lane(const hmm_call *call, int64_t sequence) {
  int64_t sources = call->model->graphs[FORWARD].dense_sources;
  return sources > 0 && sources <= SLICE && sequence_length(call, sequence) > 0 &&
         sequence_length(call, sequence) <= LONGEST_SHORT;
}

#endif
