// The alpha and beta recursions of CTC, one frame at a time, on wide numbers.
//
// Position u, from 0 to U, holds two states: the blank before label u, and label u (unused at U).
// A row of the trellis is an array of cells, each with one position per lane. A step covers a
// range of cells and takes all others as zero, which leaves out the paths through them.
#ifndef TOFRO_CTC_RECURSION_H
#define TOFRO_CTC_RECURSION_H

#include "ctc/cell.h"
#include "ctc/emissions.h"

// A step can multiply a mantissa by 6, so this many keep alpha * beta far inside a float's range.
enum { STEPS_BETWEEN_NORMALISING = 16 };

typedef struct {
  int64_t first, end;
} cell_range;

// An item's labels, forwards or reversed, laid out like a row.
typedef struct {
  lane_int *slot;  // per position
  vmask *may_skip; // per cell: whether label u may follow label u - 1 with no blank between
} target_lanes;

static inline int64_t cells_per_row(ctc_shape shape) { return shape.labels / LANES + 1; }

static inline target_lanes target_take(arena *memory, ctc_shape shape) {
  target_lanes target;
  target.slot = ARENA_ARRAY(memory, lane_int, cells_per_row(shape) * LANES);
  target.may_skip = ARENA_ARRAY(memory, vmask, cells_per_row(shape));
  return target;
}

static inline void target_fill(target_lanes target, const ctc_item *item, const lane_int *slot_of,
                               bool reversed) {
  int64_t labels = item->shape.labels, cells = cells_per_row(item->shape);
  for (int64_t u = 0; u < cells * LANES; u++)
    target.slot[u] = u < labels ? slot_of[item_label(item, reversed ? labels - 1 - u : u)] : 0;
  for (int64_t j = 0; j < cells; j++) {
    real repeats[LANES];
    for (int64_t u = j * LANES; u < (j + 1) * LANES; u++)
      repeats[u % LANES] = (real)(u == 0 || target.slot[u] == target.slot[u - 1]);
    target.may_skip[j] = vec_equal(vec_load(repeats), vec_splat(0));
  }
}

INLINE void row_clear(cell *row, cell_range range) {
  for (int64_t j = range.first; j < range.end; j++)
    row[j] = (cell){wide_zero(), wide_zero()};
}

// The row before any frame: all is in the blank at `position`.
INLINE void row_start(cell *row, int64_t cells, int64_t position) {
  row_clear(row, (cell_range){0, cells});
  row[position / LANES].blank.exponent[position % LANES] = 0;
}

INLINE void row_copy(cell *to, const cell *from, cell_range range) {
  for (int64_t j = range.first; j < range.end; j++)
    to[j] = from[j];
}

INLINE void row_normalise(cell *row, cell_range range) {
  for (int64_t j = range.first; j < range.end; j++)
    row[j] = cell_normalise(row[j]);
}

// The sum of a * b over a whole row, normalised, in every lane.
static inline wide row_dot(const cell *a, const cell *b, int64_t cells) {
  wide sum = wide_zero();
  for (int64_t j = 0; j < cells; j++) {
    cell product = cell_multiply(a[j], b[j]);
    sum = wide_add(sum, wide_add(product.blank, product.label));
  }
  return wide_spread_sum(sum);
}

// Turns beta times the emission into beta at the frame before, over a whole row.
static inline void row_depart(cell *row, int64_t cells, target_lanes target) {
  wide above = wide_zero();
  for (int64_t j = cells - 1; j >= 0; j--)
    row[j] = cell_depart(row[j], target.may_skip[j], &above);
}

// One frame's emissions, as a step reads them.
typedef struct {
  const vec *table;
  int64_t vectors;
  wide blank;
} frame_emissions;

// `vectors` is slots->vectors, passed apart so that a caller can make it a constant.
INLINE frame_emissions emissions_at(const vec *tables, int64_t frame, const slot_map *slots,
                                    int64_t vectors) {
  const vec *table = tables + frame * 2 * vectors;
  return (frame_emissions){table, vectors, table_spread(table, vectors, slots->blank)};
}

INLINE cell cell_emissions(frame_emissions emissions, target_lanes target, int64_t j) {
  return (cell){emissions.blank,
                table_lookup(emissions.table, emissions.vectors, target.slot + j * LANES)};
}

// Moves alpha on by a frame. Unless NULL, `arrivals` receives it as it was before the emission,
// from the range's first cell on.
INLINE void alpha_step(cell *alpha, cell_range range, target_lanes target,
                       frame_emissions emissions, cell *arrivals) {
  wide below = wide_zero();
  for (int64_t j = range.first; j < range.end; j++) {
    cell arriving = cell_arrive(alpha[j], target.may_skip[j], &below);
    if (arrivals)
      arrivals[j - range.first] = arriving;
    alpha[j] = cell_multiply(arriving, cell_emissions(emissions, target, j));
  }
}

#endif
