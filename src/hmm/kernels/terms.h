// Reading a graph's terms, a vector of target nodes at a time.
#ifndef TOFRO_HMM_KERNELS_TERMS_H
#define TOFRO_HMM_KERNELS_TERMS_H

#include "hmm/kernel.h"
#include "simd/wide.h"

enum { SLICE_VECTORS = SLICE / LANES };

#define THIS_EMISSIONS FOR_THIS_ISA(tofro_hmm_emissions)

// The terms of the vector of nodes that starts at `node`.
typedef struct {
  terms_kind kind;
  bool loops_first;
  int64_t count;
  int64_t weight; // of the first term; the others follow SLICE apart
  int64_t lane;   // where the vector starts in its slice
  const int64_t *sources;
} vector_terms;

INLINE vector_terms terms_into(const hmm_graph *graph, int64_t node) {
  const slice_terms *terms = &graph->slices[(uint64_t)node / SLICE];
  int64_t lane = SLICE_VECTORS == 1 ? 0 : node & (SLICE - 1);
  return (vector_terms){terms->kind, terms->loops_first, terms->count, terms->first * SLICE + lane,
                        lane,        terms->sources};
}

INLINE vec terms_fetch(vector_terms terms, int64_t term, const double *values) {
  if (terms.kind == TERMS_ONE_SOURCE)
    return vec_splat(values[terms.sources[term]]);
  if (terms.kind == TERMS_CONSECUTIVE)
    return vec_load(values + terms.sources[term] + terms.lane);
  return vec_gather(values, terms.sources + term * SLICE + terms.lane);
}

// The nodes that terms_fetch reads.
INLINE ivec terms_nodes(vector_terms terms, int64_t term) {
  if (terms.kind == TERMS_ONE_SOURCE)
    return (ivec){0} + terms.sources[term];
  if (terms.kind == TERMS_CONSECUTIVE)
    return ivec_lane_numbers() + (terms.sources[term] + terms.lane);
  ivec nodes;
  memcpy(&nodes, terms.sources + term * SLICE + terms.lane, sizeof nodes);
  return nodes;
}

INLINE wide wide_load(const double *mantissa, const double *exponent, int64_t index) {
  return (wide){vec_load(mantissa + index), vec_load(exponent + index)};
}

INLINE void wide_store(double *mantissa, double *exponent, int64_t index, wide value) {
  vec_store(mantissa + index, value.mantissa);
  vec_store(exponent + index, value.exponent);
}

INLINE wide wide_splat(const double *mantissa, const double *exponent, int64_t index) {
  return (wide){vec_splat(mantissa[index]), vec_splat(exponent[index])};
}

INLINE wide weights_load(weight_forms weights, int64_t index) {
  return wide_load(weights.mantissa, weights.exponent, index);
}

INLINE wide arriving_load(chain_parts state, int64_t node) {
  return wide_load(state.arriving_mantissa, state.arriving_exponent, node);
}

INLINE wide departed_load(chain_parts state, int64_t node) {
  return wide_load(state.departed_mantissa, state.departed_exponent, node);
}

// If the graph gathers, lays the departed values out as gather_source reads them.
INLINE void pair_departed(const tofro_hmm *model, const hmm_graph *graph, chain_parts state,
                          double *pairs) {
  for (int64_t node = 0; graph->gathers && node < model->width; node += LANES) {
    wide value = departed_load(state, node);
    vec_store_pairs(pairs + 2 * node, value.mantissa, value.exponent);
  }
}

INLINE wide gather_source(vector_terms terms, int64_t term, const double *pairs) {
  wide source;
  vec_gather_pairs(pairs, terms.sources + term * SLICE + terms.lane, &source.mantissa,
                   &source.exponent);
  return source;
}

// The block's row at a step of a pass, and the other way about.
INLINE int64_t row_at_step(int64_t count, direction way, int64_t step) {
  return way == FORWARD ? step : count - 1 - step;
}

INLINE chain_parts recorded_state(const hmm_block *block, direction way, int64_t step) {
  return chain_open(block->model, block->passes[way].rows + step * chain_size(block->model));
}

// Dense kernels hold this many vectors of targets in registers.
enum { TILE_VECTORS = 4 };

// Where the weights into a vector of nodes start, in a dense graph.
INLINE int64_t dense_weights(int64_t sources, int64_t vector) {
  return vector / SLICE_VECTORS * sources * SLICE + vector % SLICE_VECTORS * LANES;
}

#endif
