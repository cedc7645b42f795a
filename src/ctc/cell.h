// The arithmetic of CTC's recursion, which the CPU and the GPU share. See recursion.h.
#ifndef TOFRO_CTC_CELL_H
#define TOFRO_CTC_CELL_H

#include "simd/wide.h"

typedef struct {
  wide blank, label;
} cell;

INLINE cell cell_normalise(cell a) {
  return (cell){wide_normalise(a.blank), wide_normalise(a.label)};
}

INLINE cell cell_multiply(cell a, cell b) {
  return (cell){wide_multiply(a.blank, b.blank), wide_multiply(a.label, b.label)};
}

// What arrives in a cell's states from the frame before, without this frame's emission. Cells are
// taken in rising order, with `below` passed from each to the next and zero at first.
INLINE cell cell_arrive(cell alpha, vmask may_skip, wide *below) {
  wide blank = wide_add(alpha.blank, wide_shift_up(*below, alpha.label));
  *below = alpha.label;
  return (cell){blank, wide_add(alpha.label, wide_select(may_skip, blank, alpha.blank))};
}

// The transpose: from beta times the emission at one frame to beta at the frame before. Cells are
// taken in falling order, with `above` passed from each to the next and zero at first.
INLINE cell cell_depart(cell weighted, vmask may_skip, wide *above) {
  wide blank = wide_add(weighted.blank, weighted.label);
  wide entering = wide_select(may_skip, blank, weighted.blank);
  wide label = wide_add(weighted.label, wide_shift_down(entering, *above));
  *above = entering;
  return (cell){blank, label};
}

// Paths that were flushed to zero or whose exponents were rounded each weigh under 2^-WIDE_RANGE,
// times 2^headroom, and there are at most 3^frames of them. A likelihood must stand clear of their
// sum.
INLINE bool stands_clear_of_zero(double exponent, int64_t frames, double headroom) {
  return exponent >= -WIDE_RANGE + 1.6 * (double)frames + headroom + 64;
}

#endif
