// The best path of one CTC item.
//
// As for the loss, the item is cut at its middle frame and the second half is mirrored. Each half
// sweeps its best scores towards the middle, keeping a checkpoint per block of frames. The best
// sum at the meeting fixes one state of the path. From a known state the path can fall by only one
// position a frame, so each block is then replayed, with back pointers, over that small cone alone.
#ifndef TOFRO_CTC_ALIGN_PATH_H
#define TOFRO_CTC_ALIGN_PATH_H

#include "base/arena.h"
#include "ctc/frames.h"

typedef struct {
  const ctc_item *item;
  const frame_summary *frames;
  // The item's labels and, for each free end, a wildcard there that may take no frame. A wildcard
  // is the class after the last.
  const int32_t *labels;
  int64_t label_count;
  bool free_ends[2], has_wildcard;
  int64_t *states; // the result, per frame: 2u for the blank before label u, 2u + 1 for the label
} path_problem;

// prepare; sweep every block of each half in turn; meet; if that is finite, trace each half.
// The halves may run on different threads.
typedef struct {
  size_t (*memory_bytes)(ctc_shape shape); // with label_count for the labels
  void (*prepare)(const path_problem *problem, void *memory);
  // Returns the frames swept, or 0 once there are no more.
  int64_t (*sweep)(void *memory, int half);
  bool (*meet)(void *memory);
  void (*trace)(void *memory, int half);
} ctc_path_kernel;

DECLARE_PER_ISA(ctc_path_kernel, tofro_ctc_path);

static inline double wildcard_log_probability(const ctc_item *item, const frame_summary *frame) {
  double blank = frame_log_probability(item, frame, item->batch->blank);
  return blank > frame->best - 1 ? blank : frame->best - 1;
}

#endif
