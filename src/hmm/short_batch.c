#include "hmm/short_batch.h"

// Ranks are counted, since a sort of so few would spend its time on mispredicted branches.
static void order_by_length(const hmm_call *call, short_batch *batch) {
  int16_t keys[MOST_BATCH_SEQUENCES];
  for (int i = 0; i < MOST_BATCH_SEQUENCES; i++) {
    int64_t length = i < batch->count ? sequence_length(call, batch->first + i) : LONGEST_SHORT;
    keys[i] = (int16_t)(length * MOST_BATCH_SEQUENCES + i);
  }
  for (int i = 0; i < batch->count; i++) {
    int16_t rank = 0;
    for (int other = 0; other < MOST_BATCH_SEQUENCES; other++)
      rank = (int16_t)(rank + (keys[other] < keys[i]));
    batch->by_length[rank] = (uint8_t)i;
  }
}

short_batch tofro_batch_find(const hmm_call *call, int64_t first, int64_t end) {
  short_batch batch = {.first = first};
  end = min64(end, first + MOST_BATCH_SEQUENCES);
  for (int64_t next = first; next < end && goes_in_a_lane(call, next); next++, batch.count++)
    if (batch.count % SLICE == 0 &&
        call->starts[min64(next + SLICE, end)] - call->starts[first] > MOST_BATCH_ROWS &&
        next > first)
      break;
  if (batch.count > 1)
    order_by_length(call, &batch);
  return batch;
}

bool tofro_batch_load(const hmm_call *call, const short_batch *batch, hmm_block *block) {
  const int64_t *starts = call->starts + batch->first;
  block->invalid_row = -1;
  call->emissions->load(block, starts[0], starts[batch->count] - starts[0]);
  return block->invalid_row < 0;
}

strip_rows tofro_batch_strips(const hmm_call *call, const short_batch *batch, int at, int lanes) {
  strip_rows strips = {.count = (int)min64(lanes, batch->count - at)};
  for (int lane = 0; lane < strips.count; lane++) {
    int64_t sequence = batch->first + batch->by_length[at + lane];
    strips.start[lane] = call->starts[sequence] - call->starts[batch->first];
    strips.length[lane] = sequence_length(call, sequence);
  }
  return strips;
}
