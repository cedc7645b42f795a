// Checks the description of a CTC batch, so that kernels need check nothing.
#include "base/error.h"
#include "ctc/item.h"

#include <stdlib.h>

static bool holds_integers(tofro_integers array) {
  return !array.data || dtype_is_integer(array.dtype);
}

tofro_status tofro_ctc_check_sizes(const tofro_ctc_batch *batch, tofro_error *error) {
  if (!batch)
    return FAIL_INVALID(error, "the batch is NULL");
  if (batch->items < 0 || batch->frames < 0 || batch->target_capacity < 0)
    return FAIL_INVALID(error, "the numbers of items, frames and labels must not be negative");
  if (batch->classes < 1 || batch->classes > INT32_MAX)
    return FAIL_INVALID(error, "there are %" PRId64 " classes, but there must be 1 to 2^31 - 1",
                        batch->classes);
  if (batch->blank < 0 || batch->blank >= batch->classes)
    return FAIL_INVALID(error, "the blank is %" PRId64 ", but the classes are 0 to %" PRId64,
                        batch->blank, batch->classes - 1);
  if (!dtype_is_float(batch->dtype))
    return FAIL_INVALID(error, "the scores must have a floating-point type");
  if ((unsigned)batch->input > TOFRO_CTC_PROBS)
    return FAIL_INVALID(error, "the input must be logits, log-probabilities or probabilities");
  if (!holds_integers(batch->targets) || !holds_integers(batch->target_counts) ||
      !holds_integers(batch->frame_counts))
    return FAIL_INVALID(error, "targets and lengths must have an integer type");
  return TOFRO_OK;
}

tofro_status tofro_ctc_check_pointers(const tofro_ctc_batch *batch, tofro_error *error) {
  if (batch->items == 0)
    return TOFRO_OK;
  if (!batch->scores && batch->frames > 0)
    return FAIL_INVALID(error, "the scores are NULL");
  if (!batch->targets.data && batch->target_capacity > 0)
    return FAIL_INVALID(error, "the targets are NULL");
  if (batch->targets_concatenated && !batch->target_counts.data)
    return FAIL_INVALID(error, "concatenated targets need their lengths");
  return TOFRO_OK;
}

tofro_status tofro_ctc_check_goal(tofro_ctc_goal goal, tofro_error *error) {
  if ((unsigned)goal > TOFRO_CTC_POSTERIORS)
    return FAIL_INVALID(error, "the goal must be the loss, the gradient or the posteriors");
  return TOFRO_OK;
}

tofro_status tofro_ctc_check_results(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                                     const void *loss, const void *values, tofro_error *error) {
  if (!loss && batch->items > 0)
    return FAIL_INVALID(error, "there is nowhere to put the loss");
  if (goal != TOFRO_CTC_LOSS && !values && batch->items > 0 && batch->frames > 0)
    return FAIL_INVALID(error, "there is nowhere to put the gradient or the posteriors");
  return TOFRO_OK;
}

tofro_status tofro_ctc_check_workspace(tofro_workspace given, size_t needed, tofro_error *error) {
  if (!given.data || given.bytes < needed)
    return FAIL_INVALID(error, "the workspace has %zu bytes, but this batch needs %zu",
                        given.data ? given.bytes : 0, needed);
  return TOFRO_OK;
}

static tofro_status count_frames(ctc_item *item, tofro_error *error) {
  const tofro_ctc_batch *batch = item->batch;
  int64_t length = batch->frames;
  if (batch->frame_counts.data)
    length = integer_at(batch->frame_counts, item->index);
  if (length < 0 || length > batch->frames)
    return FAIL_INVALID(
        error, "item %" PRId64 ": the input length is %" PRId64 ", but it must be 0 to %" PRId64,
        item->index, length, batch->frames);
  item->shape.frames = length;
  if (batch->frame_mask)
    for (int64_t frame = 0; frame < length; frame++)
      item->shape.frames -= !batch->frame_mask[item->index * batch->frames + frame];
  return TOFRO_OK;
}

static tofro_status check_labels(ctc_item *item, bool wildcards, tofro_error *error) {
  const tofro_ctc_batch *batch = item->batch;
  int64_t room = batch->target_capacity - (batch->targets_concatenated ? item->first_label : 0);
  int64_t count = batch->target_counts.data ? integer_at(batch->target_counts, item->index) : room;
  if (count < 0 || count > room)
    return FAIL_INVALID(
        error, "item %" PRId64 ": the target length is %" PRId64 ", but it must be 0 to %" PRId64,
        item->index, count, room);
  int64_t frames_needed = count, previous = -1;
  for (int64_t position = 0; position < count; position++) {
    int64_t label = item_label(item, position);
    if (label == batch->blank)
      return FAIL_INVALID(
          error, "item %" PRId64 ", position %" PRId64 ": the target holds the blank (%" PRId64 ")",
          item->index, position, label);
    item->has_wildcard |= label == TOFRO_CTC_WILDCARD;
    if ((label < 0 && !(wildcards && label == TOFRO_CTC_WILDCARD)) || label >= batch->classes)
      return FAIL_INVALID(error,
                          "item %" PRId64 ", position %" PRId64 ": the target holds %" PRId64
                          ", but the classes are 0 to %" PRId64,
                          item->index, position, label, batch->classes - 1);
    frames_needed += label == previous; // a blank must part equal labels
    previous = label;
  }
  item->shape.labels = count;
  item->fits = frames_needed <= item->shape.frames;
  return TOFRO_OK;
}

tofro_status tofro_ctc_check_batch(const tofro_ctc_batch *batch, bool wildcards, ctc_item *items,
                                   ctc_shape *largest, tofro_error *error) {
  TRY(tofro_ctc_check_sizes(batch, error));
  TRY(tofro_ctc_check_pointers(batch, error));
  *largest = (ctc_shape){.classes = batch->classes};
  int64_t first_label = 0;
  for (int64_t index = 0; index < batch->items; index++) {
    ctc_item item = {.batch = batch, .index = index, .first_label = first_label};
    item.shape.classes = batch->classes;
    TRY(count_frames(&item, error));
    TRY(check_labels(&item, wildcards, error));
    first_label += batch->targets_concatenated ? item.shape.labels : batch->target_capacity;
    largest->frames = max64(largest->frames, item.shape.frames);
    largest->labels = max64(largest->labels, item.shape.labels);
    if (items)
      items[index] = item;
  }
  return TOFRO_OK;
}

tofro_status tofro_ctc_list_items(const tofro_ctc_batch *batch, bool wildcards, ctc_item **items,
                                  ctc_shape *largest, tofro_error *error) {
  TRY(tofro_ctc_check_sizes(batch, error));
  ctc_item *list = calloc((size_t)batch->items + 1, sizeof *list);
  if (!list)
    return FAIL_NO_MEMORY(error);
  tofro_status status = tofro_ctc_check_batch(batch, wildcards, list, largest, error);
  if (status == TOFRO_OK)
    *items = list;
  else
    free(list);
  return status;
}
