// The recursion in plain doubles with one scale, which proves as it goes that it is exact.
//
// Every nonzero transition, emission and entering value is first raised to PLAIN_FLOOR, so nothing
// underflows and a zero is a true zero. That adds at most about PLAIN_FLOOR to an arrival. If each
// nonzero arrival is at least PLAIN_SAFE, the addition is far below its rounding error. If one is
// not, the run stops and the block is redone in wide numbers.
#ifndef TOFRO_HMM_KERNELS_PLAIN_STEPS_H
#define TOFRO_HMM_KERNELS_PLAIN_STEPS_H

#include "hmm/kernels/terms.h"

#define PLAIN_SAFE 0x1p-270
#define RESCALE_FACTOR 0x1p64
enum { RESCALE_BITS = 64 };

// Shapes of graph with loops of their own. 2, 4 and 8 are dense ones of one slice, with that many
// sources, which stay in registers.
enum { SHAPE_SPARSE = 0, SHAPE_DENSE = 1 };

INLINE int graph_shape(const tofro_hmm *model) {
  int64_t sources = model->graphs[FORWARD].dense_sources;
  return sources > SLICE ? SHAPE_DENSE : (int)sources;
}

INLINE vec lane_spread(const vec *values, int node) {
  return vec_splat(values[node / LANES][node % LANES]);
}

// A step of a small model is one chain of dependent operations, so the sum is taken as a tree.
INLINE void plain_arrive_small(int sources, const double *weights, const vec *departed,
                               vec *arriving) {
  UNROLL
  for (int v = 0; v * LANES < sources; v++) {
    vec pairs[SLICE / 2];
    UNROLL
    for (int i = 0; i < sources; i += 2)
      pairs[i / 2] = lane_spread(departed, i) * vec_load(weights + i * SLICE + v * LANES) +
                     lane_spread(departed, i + 1) * vec_load(weights + (i + 1) * SLICE + v * LANES);
    arriving[v] = sources == 2   ? pairs[0]
                  : sources == 4 ? pairs[0] + pairs[1]
                                 : (pairs[0] + pairs[1]) + (pairs[2] + pairs[3]);
  }
}

INLINE void plain_arrive_tile(int vectors, int64_t first, int64_t sources, const double *weights,
                              const double *departed, vec *arriving) {
  const double *column[TILE_VECTORS];
  vec even[TILE_VECTORS] = {0}, odd[TILE_VECTORS] = {0};
  UNROLL
  for (int v = 0; v < vectors; v++)
    column[v] = weights + dense_weights(sources, first + v);
  for (int64_t i = 0; i < sources; i += 2) {
    UNROLL
    for (int v = 0; v < vectors; v++) {
      even[v] += departed[i] * vec_load(column[v] + i * SLICE);
      odd[v] += departed[i + 1] * vec_load(column[v] + (i + 1) * SLICE);
    }
  }
  UNROLL
  for (int v = 0; v < vectors; v++)
    arriving[first + v] = even[v] + odd[v];
}

INLINE void plain_arrive_dense(int64_t vectors, int64_t sources, const double *weights,
                               const double *departed, vec *arriving) {
  int64_t v = 0;
  for (; v + TILE_VECTORS <= vectors; v += TILE_VECTORS)
    plain_arrive_tile(TILE_VECTORS, v, sources, weights, departed, arriving);
  if (vectors - v == 3)
    plain_arrive_tile(3, v, sources, weights, departed, arriving);
  else if (vectors - v == 2)
    plain_arrive_tile(2, v, sources, weights, departed, arriving);
  else if (vectors - v == 1)
    plain_arrive_tile(1, v, sources, weights, departed, arriving);
}

INLINE void plain_arrive_sparse(int64_t vectors, const hmm_graph *graph, const double *departed,
                                vec *arriving) {
  for (int64_t v = 0; v < vectors; v++) {
    vector_terms terms = terms_into(graph, v * LANES);
    const double *weights = graph->weights.plain + terms.weight;
    vec sum = terms.loops_first ? vec_load(departed + v * LANES) * vec_load(weights) : vec_splat(0);
    for (int64_t k = terms.loops_first; k < terms.count; k++)
      sum += terms_fetch(terms, k, departed) * vec_load(weights + k * SLICE);
    arriving[v] = sum;
  }
}

// A chain state in plain numbers: each value times 2^exponent.
typedef struct {
  vec *arriving, *departed;
  double exponent;
} plain_state;

INLINE plain_state plain_in_work(const hmm_block *block) {
  return (plain_state){(vec *)block->work, (vec *)(block->work + block->model->padded), 0};
}

INLINE vmask is_unsafe(vec value) {
  return vec_less(vec_splat(0), value) & vec_less(value, vec_splat(PLAIN_SAFE));
}

INLINE bool any_at_least(const vec *values, int64_t vectors, double bound) {
  vec largest = values[0];
  for (int64_t v = 1; v < vectors; v++)
    largest = vec_max(largest, values[v]);
  return mask_bits(vec_not_less(largest, vec_splat(bound))) != 0;
}

// Returns the steps that were exact. The state is of use only if all were.
INLINE int64_t plain_run_shape(int shape, hmm_block *block, direction way, plain_state *state,
                               record_mode mode) {
  const hmm_graph graph = block->model->graphs[way];
  const bool small = shape > SHAPE_DENSE;
  const int64_t stride = small ? SLICE : block->stride, count = block->count;
  const int64_t all_vectors = small ? SLICE_VECTORS : block->model->padded / LANES;
  const int64_t vectors = small ? divide_up(shape, LANES) : all_vectors;
  const double *emissions = block->emissions.plain;
  const int64_t *offset = block->offset + row_at_step(count, way, 0);
  const int64_t next = way == FORWARD ? 1 : -1;
  double *rows = mode == RECORD_NOTHING ? NULL : block->passes[way].rows;
  double *departed_rows =
      mode == RECORD_COUNTS && way == BACKWARD ? block->passes[way].departed : NULL;

  vec small_arriving[SLICE_VECTORS] = {0}, small_departed[SLICE_VECTORS] = {0};
  vec *arriving = small ? small_arriving : state->arriving;
  vec *departed = small ? small_departed : state->departed;
  for (int64_t v = 0; small && v < vectors; v++) {
    arriving[v] = state->arriving[v];
    departed[v] = state->departed[v];
  }
  int64_t rescales = 0;
  for (int64_t step = 0; step < count; step++, offset += next) {
    for (int64_t v = 0; rows && v < all_vectors; v++)
      vec_store(rows + step * stride + v * LANES, arriving[v]);
    for (int64_t v = 0; departed_rows && v < all_vectors; v++)
      vec_store(departed_rows + step * stride + v * LANES, departed[v]);
    const double *emission = emissions + *offset;
    for (int64_t v = 0; v < vectors; v++)
      departed[v] = arriving[v] * vec_load(emission + v * LANES);

    if (small)
      plain_arrive_small(shape, graph.weights.plain, departed, arriving);
    else if (shape == SHAPE_DENSE)
      plain_arrive_dense(vectors, graph.dense_sources, graph.weights.plain, (double *)departed,
                         arriving);
    else
      plain_arrive_sparse(vectors, &graph, (double *)departed, arriving);

    vmask unsafe = is_unsafe(arriving[0]);
    for (int64_t v = 1; v < vectors; v++)
      unsafe |= is_unsafe(arriving[v]);
    if (__builtin_expect(mask_bits(unsafe) != 0, 0))
      return step;
    while (__builtin_expect(!any_at_least(arriving, vectors, 1 / RESCALE_FACTOR), 0)) {
      if (!any_at_least(arriving, vectors, PLAIN_SAFE))
        return step;
      for (int64_t v = 0; v < vectors; v++) {
        arriving[v] *= RESCALE_FACTOR;
        departed[v] *= RESCALE_FACTOR;
      }
      rescales++;
    }
  }
  for (int64_t v = 0; small && v < vectors; v++) {
    state->arriving[v] = arriving[v];
    state->departed[v] = departed[v];
  }
  state->exponent -= (double)(rescales * RESCALE_BITS);
  return count;
}

INLINE vec floored_plain(wide value, vec exponent) {
  return vec_select(wide_is_zero(value), vec_splat(0),
                    vec_max(wide_to_plain(value, exponent), vec_splat(PLAIN_FLOOR)));
}

// Returns whether plain arithmetic is worth trying from here.
static inline bool plain_from_wide(const tofro_hmm *model, chain_parts from, plain_state *to) {
  vec exponent = arriving_load(from, 0).exponent;
  for (int64_t node = LANES; node < model->padded; node += LANES)
    exponent = vec_max(exponent, arriving_load(from, node).exponent);
  exponent = vec_spread_max(exponent) + 1;
  to->exponent = exponent[0];
  unsigned unsafe = 0;
  for (int64_t v = 0; v < model->padded / LANES; v++) {
    to->arriving[v] = floored_plain(arriving_load(from, v * LANES), exponent);
    to->departed[v] = floored_plain(wide_normalise(departed_load(from, v * LANES)), exponent);
    unsafe |= mask_bits(is_unsafe(to->arriving[v]));
  }
  // A model's tiny start probabilities are soon forgotten, but a range that was too wide for the
  // last block most likely still is.
  return !(unsafe && *from.was_wide != 0) &&
         !any_at_least(to->departed, model->padded / LANES, 1 / PLAIN_FLOOR);
}

static inline void plain_to_wide(const tofro_hmm *model, const plain_state *from, chain_parts to) {
  const wide scale = {vec_splat(1), vec_splat(from->exponent)};
  for (int64_t v = 0; v < model->padded / LANES; v++) {
    wide_store(to.arriving_mantissa, to.arriving_exponent, v * LANES,
               wide_multiply(wide_from_plain(from->arriving[v]), scale));
    wide_store(to.departed_mantissa, to.departed_exponent, v * LANES,
               wide_multiply(wide_from_plain(from->departed[v]), scale));
  }
}

// Takes a chain state through the block and returns how many steps were exact. Only if all were
// does it write `to`, but for its log_scale.
static inline int64_t plain_run(hmm_block *block, direction way, const double *from, double *to,
                                record_mode mode) {
  const tofro_hmm *model = block->model;
  plain_state state = plain_in_work(block);
  if (model->silent || !plain_from_wide(model, chain_open(model, from), &state))
    return 0;
  THIS_EMISSIONS.need(block, FORM_PLAIN);
  int64_t steps;
  switch (graph_shape(model)) {
  case 2:
    steps = plain_run_shape(2, block, way, &state, mode);
    break;
  case 4:
    steps = plain_run_shape(4, block, way, &state, mode);
    break;
  case SLICE:
    steps = plain_run_shape(SLICE, block, way, &state, mode);
    break;
  case SHAPE_DENSE:
    steps = plain_run_shape(SHAPE_DENSE, block, way, &state, mode);
    break;
  default:
    steps = plain_run_shape(SHAPE_SPARSE, block, way, &state, mode);
  }
  if (steps == block->count)
    plain_to_wide(model, &state, chain_open(model, to));
  return steps;
}

#endif
