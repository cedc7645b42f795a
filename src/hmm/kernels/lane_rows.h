// Between a block's rows, which have the nodes in the lanes, and vectors with a strip in each lane.
#ifndef TOFRO_HMM_KERNELS_LANE_ROWS_H
#define TOFRO_HMM_KERNELS_LANE_ROWS_H

#include "hmm/kernels/terms.h"

typedef struct {
  int64_t start[LANES], length[LANES], shortest, longest;
  vec lengths;
} lane_rows;

// Spare lanes copy the first strip.
static inline lane_rows rows_of(const strip_rows *strips) {
  lane_rows rows = {.shortest = strips->length[0]};
  for (int lane = 0; lane < LANES; lane++) {
    rows.start[lane] = strips->start[lane < strips->count ? lane : 0];
    rows.length[lane] = strips->length[lane < strips->count ? lane : 0];
    rows.lengths[lane] = (double)rows.length[lane];
    rows.shortest = min64(rows.shortest, rows.length[lane]);
    rows.longest = max64(rows.longest, rows.length[lane]);
  }
  return rows;
}

// One step's emissions, a vector per node. If `ragged`, a strip that has ended repeats its last
// row.
INLINE void gather_step(int64_t nodes, const double *emissions, const int64_t *offset,
                        const lane_rows *rows, int64_t t, bool ragged, vec *to) {
  for (int64_t first = 0; first < nodes; first += LANES) {
    vec tile[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++) {
      int64_t row = rows->start[lane] + (ragged ? min64(t, rows->length[lane] - 1) : t);
      tile[lane] = vec_load(emissions + offset[row] + first);
    }
    vec_transpose(tile);
    UNROLL
    for (int i = 0; i < LANES; i++)
      if (first + i < nodes)
        to[first + i] = tile[i];
  }
}

INLINE void gather_emissions(int64_t nodes, const double *emissions, const int64_t *offset,
                             const lane_rows *rows, vec *to) {
  const lane_rows own = *rows;
  for (int64_t t = 0; t < own.shortest; t++)
    gather_step(nodes, emissions, offset, &own, t, false, to + t * nodes);
  for (int64_t t = own.shortest; t < own.longest; t++)
    gather_step(nodes, emissions, offset, &own, t, true, to + t * nodes);
}

// Row r of the block goes to table + r * stride; `stride` may be negative.
INLINE void scatter_rows(int64_t nodes, int64_t padded, const vec *from, const lane_rows *rows,
                         int64_t t, double *table, int64_t stride) {
  for (int64_t first = 0; first < padded; first += LANES) {
    vec tile[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
      tile[i] = first + i < nodes ? from[first + i] : vec_splat(0);
    vec_transpose(tile);
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
      if (t < rows->length[lane])
        vec_store(table + (rows->start[lane] + t) * stride + first, tile[lane]);
  }
}

// What one strip's emissions are relative to.
INLINE double strip_log_scale(const hmm_block *block, const lane_rows *rows, int lane) {
  if (block->from_table)
    return 0;
  vec peaks = {0};
  for (int64_t t = 0; t < rows->length[lane]; t += LANES)
    peaks += vec_load_first(block->peaks + rows->start[lane] + t,
                            min64(LANES, rows->length[lane] - t), vec_splat(0));
  return vec_sum(peaks);
}

#endif
