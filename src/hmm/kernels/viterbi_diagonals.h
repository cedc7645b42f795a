// Viterbi for a left-to-right model of one slice, whose edges lie on a few diagonals.
//
// Such a model never forgets its start, so its rows cannot be shared out, and the time is that of
// the chain of operations from one row to the next. All else is kept off that chain.
#ifndef TOFRO_HMM_KERNELS_VITERBI_DIAGONALS_H
#define TOFRO_HMM_KERNELS_VITERBI_DIAGONALS_H

#include "hmm/kernels/choice.h"

typedef struct {
  vec part[SLICE_VECTORS];
} slice;

// by[k] is the score of coming to each node from the one k below it.
typedef struct {
  slice by[MOST_DIAGONALS];
} moves;

// Each node takes the value of the one `by` below it. Nodes with none take any value.
INLINE vec from_below(slice values, int v, int by) {
  vec value = values.part[v], below = values.part[v > 0 ? v - 1 : 0];
  return by == 0 ? value : by == 1 ? vec_shift_up(below, value) : vec_shift_up_two(below, value);
}

static inline moves transition_moves(const hmm_graph *graph) {
  moves edges;
  for (int by = 0; by < MOST_DIAGONALS; by++)
    for (int to = 0, from = -by; to < SLICE; to++, from++)
      edges.by[by].part[to / LANES][to % LANES] = from >= 0 && from < graph->dense_sources
                                                      ? graph->weights.log[from * SLICE + to]
                                                      : -INFINITY;
  return edges;
}

// Emitting a row, and then taking an edge.
INLINE moves row_moves(int diagonals, moves edges, const double *emissions) {
  slice row;
  UNROLL
  for (int v = 0; v < SLICE_VECTORS; v++)
    row.part[v] = vec_load(emissions + v * LANES);
  UNROLL
  for (int by = 0; by < diagonals; by++) {
    UNROLL
    for (int v = 0; v < SLICE_VECTORS; v++)
      edges.by[by].part[v] = vec_add_aside(edges.by[by].part[v], from_below(row, v, by));
  }
  return edges;
}

// The moves of two rows, each on two diagonals, as one.
INLINE moves joined_moves(moves first, moves second) {
  moves both;
  UNROLL
  for (int v = 0; v < SLICE_VECTORS; v++) {
    vec stay = second.by[0].part[v], rise = second.by[1].part[v];
    both.by[0].part[v] = vec_add_aside(first.by[0].part[v], stay);
    both.by[1].part[v] = vec_max(vec_add_aside(first.by[1].part[v], stay),
                                 vec_add_aside(from_below(first.by[0], v, 1), rise));
    both.by[2].part[v] = vec_add_aside(from_below(first.by[1], v, 1), rise);
  }
  return both;
}

INLINE choice best_move(int diagonals, slice scores, moves ways, int v) {
  choice best = no_choice();
  UNROLL
  for (int by = 0; by < diagonals; by++) {
    choice way = {from_below(scores, v, by) + ways.by[by].part[v],
                  (ivec_lane_numbers() + (v * LANES - by)) & (SLICE - 1)};
    best = by == 0 ? way : better(way, best);
  }
  return best;
}

INLINE slice take_moves(int diagonals, slice scores, moves ways, uint8_t *pointers) {
  slice arrived;
  UNROLL
  for (int v = 0; v < SLICE_VECTORS; v++) {
    choice best = best_move(diagonals, scores, ways, v);
    arrived.part[v] = best.score;
    store_pointers(pointers, 1, v * LANES, best.source);
  }
  return arrived;
}

INLINE void run_diagonals(int diagonals, const hmm_block *block, double *scores, uint8_t *pointers,
                          int64_t pointer_stride) {
  const moves edges = transition_moves(&block->model->graphs[FORWARD]);
  const double *emissions = block->emissions.log;
  const int64_t *offset = block->offset, count = block->count;
  slice arriving;
  memcpy(&arriving, scores, sizeof arriving);
  int64_t t = 0;
  // Where a slice is one vector there is time to spare, so the chain takes two rows in one link.
  for (; diagonals == 2 && SLICE_VECTORS == 1 && t + 2 <= count; t += 2) {
    moves first = row_moves(2, edges, emissions + offset[t]);
    moves second = row_moves(2, edges, emissions + offset[t + 1]);
    slice between = take_moves(2, arriving, first, pointers + t * pointer_stride);
    take_moves(2, between, second, pointers + (t + 1) * pointer_stride);
    arriving.part[0] = best_move(3, arriving, joined_moves(first, second), 0).score;
  }
  for (; t < count; t++)
    arriving = take_moves(diagonals, arriving, row_moves(diagonals, edges, emissions + offset[t]),
                          pointers + t * pointer_stride);
  memcpy(scores, &arriving, sizeof arriving);
}

#endif
