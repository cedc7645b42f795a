// From state posteriors to the caller's rows of gradients or class posteriors.
//
// Summing states into classes is a scatter. It is done for a tile of LANES frames at once, with
// frames in the lanes, so that it costs one vector addition per label.
#ifndef TOFRO_CTC_OUTPUT_H
#define TOFRO_CTC_OUTPUT_H

#include "ctc/recursion.h"

typedef struct {
  vec blanks[LANES];    // [frame], to be summed over the lanes
  vec totals[LANES];    // the same for all the posteriors, which sum to 1 but for rounding
  vec (*labels)[LANES]; // [cell of the window][frame], with positions in the lanes
  vec *by_slot;         // the sums, with frames in the lanes
} posterior_tile;

typedef struct {
  item_rows scores, output;
  slot_map slots;
  real softmax_weight, posterior_weight; // a row is the sum of the two, so weighted
  real *buffer;                          // for a group of rows; serves as input and output at once
} row_writer;

static inline void tile_sum_by_slot(posterior_tile *tile, cell_range window, target_lanes target,
                                    const slot_map *slots, real weight) {
  vec *by_slot = tile->by_slot;
  for (int64_t v = 0; v < slots->vectors; v++) {
    UNROLL
    for (int i = 0; i < LANES; i++)
      by_slot[v * LANES + i] = vec_splat(0);
  }
  // Dividing by each frame's own total removes the drift of a long recursion.
  vec factor = weight / vec_sum_each(tile->totals);
  by_slot[slots->blank] = vec_sum_each(tile->blanks) * factor;
  for (int64_t j = window.first; j < window.end; j++) {
    vec positions[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
      positions[i] = tile->labels[j - window.first][i];
    vec_transpose(positions);
    UNROLL
    for (int i = 0; i < LANES; i++)
      by_slot[target.slot[j * LANES + i]] += positions[i] * factor;
  }
  if (slots->are_classes) // back to classes in the lanes, as a row has them
    for (int64_t v = 0; v < slots->vectors; v++)
      vec_transpose(by_slot + v * LANES);
}

// One vector of a row: weight * exp(score - peak) if there are scores, plus any posteriors.
INLINE vec row_piece(const real *scores, int64_t k, int64_t count, real peak, real weight,
                     const vec *posteriors) {
  vec value = posteriors ? posteriors[k] : vec_splat(0);
  if (!scores)
    return value;
  vec score =
      count == LANES ? vec_load(scores + k) : vec_load_first(scores + k, count, vec_splat(peak));
  return value + vec_exp(score - peak) * weight;
}

// Not to the first level, which four long rows would overflow.
INLINE void prefetch_to_l2(const real *address) { __builtin_prefetch(address, 0, 2); }

__attribute__((nonnull(1))) INLINE void row_fill(real *row, int64_t classes, const real *scores,
                                                 real peak, real weight, const vec *posteriors,
                                                 const real *upcoming_row,
                                                 const real *upcoming_scores) {
  int64_t k = 0;
  for (; k + LANES <= classes; k += LANES) {
    prefetch_to_l2(upcoming_row + k);
    if (scores)
      prefetch_to_l2(upcoming_scores + k);
    vec_store(row + k, row_piece(scores, k, LANES, peak, weight, posteriors));
  }
  prefetch_to_l2(upcoming_row + classes - 1);
  if (k < classes)
    vec_store_first(row + k, classes - k,
                    row_piece(scores, k, classes - k, peak, weight, posteriors));
}

// Writes the rows of a group of frames, which are the tile's lanes from `lane` on. Meanwhile it
// fetches the rows of the frames in `upcoming`.
INLINE void group_write(row_writer writer, const vec *by_slot, const frame_info *frames,
                        int64_t lane, int64_t count, const frame_info *upcoming) {
  int64_t classes = writer.output.classes;
  real *rows[LANES];
  for (int64_t i = count - 1; i >= 0; i--) {
    frame_info frame = frames[i];
    real *buffer = writer.buffer + i * classes;
    rows[i] = writer.output.are_reals ? row_address(writer.output, frame.index) : buffer;
    const real *next_row =
        writer.output.are_reals ? row_address(writer.output, upcoming[i].index) : buffer;
    const vec *posteriors = writer.slots.are_classes ? by_slot + lane + i : NULL;
    if (writer.softmax_weight != 0)
      row_fill(rows[i], classes, row_read(writer.scores, frame.index, buffer), frame.peak,
               writer.softmax_weight / (real)frame.sum, posteriors, next_row,
               row_address(writer.scores, upcoming[i].index));
    else
      row_fill(rows[i], classes, NULL, 0, 0, posteriors, next_row, NULL);
  }
  for (int64_t i = count - 1; i >= 0; i--) {
    real *row = rows[i];
    const real *posteriors = (const real *)by_slot + lane + i;
    for (int64_t slot = 0; !writer.slots.are_classes && slot < writer.slots.count; slot++)
      row[writer.slots.class_of[slot]] += posteriors[slot * LANES];
    if (!writer.output.are_reals)
      reals_write(row_address(writer.output, frames[i].index), writer.output.dtype,
                  writer.output.class_stride, row, classes);
  }
}

#endif
