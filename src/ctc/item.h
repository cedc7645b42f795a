// One checked item of a CTC batch, as kernels see it.
#ifndef TOFRO_CTC_ITEM_H
#define TOFRO_CTC_ITEM_H

#include "base/numbers.h"

#include <tofro/ctc.h>

// A logit or log-probability this low masks its class.
#define MASKED_SCORE (-1e29)

typedef struct {
  int64_t frames; // those that count
  int64_t labels;
  int64_t classes;
} ctc_shape;

typedef struct {
  const tofro_ctc_batch *batch;
  int64_t index;
  ctc_shape shape;
  int64_t first_label; // where its labels start in the batch's targets
  bool has_wildcard;
  bool fits; // whether it has enough frames for its labels
} ctc_item;

// Checks that read nothing that the batch points to, so that they serve a GPU too.
tofro_status tofro_ctc_check_sizes(const tofro_ctc_batch *batch, tofro_error *error);
tofro_status tofro_ctc_check_pointers(const tofro_ctc_batch *batch, tofro_error *error);
tofro_status tofro_ctc_check_goal(tofro_ctc_goal goal, tofro_error *error);
tofro_status tofro_ctc_check_results(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                                     const void *loss, const void *values, tofro_error *error);
tofro_status tofro_ctc_check_workspace(tofro_workspace given, size_t needed, tofro_error *error);

// Checks the whole batch but for its scores, and gives the largest shape in it. `items`, which may
// be NULL, receives one entry per item. `wildcards` says whether targets may hold them.
tofro_status tofro_ctc_check_batch(const tofro_ctc_batch *batch, bool wildcards, ctc_item *items,
                                   ctc_shape *largest, tofro_error *error);

// The same, with the items in new memory that the caller frees.
tofro_status tofro_ctc_list_items(const tofro_ctc_batch *batch, bool wildcards, ctc_item **items,
                                  ctc_shape *largest, tofro_error *error);

static inline int64_t item_label(const ctc_item *item, int64_t position) {
  return integer_at(item->batch->targets, item->first_label + position);
}

static inline bool item_frame_counts(const ctc_item *item, int64_t frame) {
  const tofro_ctc_batch *batch = item->batch;
  return (!batch->frame_counts.data || frame < integer_at(batch->frame_counts, item->index)) &&
         (!batch->frame_mask || batch->frame_mask[item->index * batch->frames + frame]);
}

// The first frame after `frame` that counts. There must be one.
static inline int64_t item_next_frame(const ctc_item *item, int64_t frame) {
  const uint8_t *mask = item->batch->frame_mask;
  do
    frame++;
  while (mask && !mask[item->index * item->batch->frames + frame]);
  return frame;
}

// The distance in bytes from the start of a tensor to one of the item's rows.
static inline int64_t item_row_offset(const ctc_item *item, tofro_ctc_strides strides,
                                      int64_t frame) {
  tofro_dtype dtype = item->batch->dtype;
  int64_t size = dtype == TOFRO_FLOAT32 ? 4 : dtype == TOFRO_FLOAT64 ? 8 : 2;
  return (item->index * strides.item + frame * strides.frame) * size;
}

#endif
