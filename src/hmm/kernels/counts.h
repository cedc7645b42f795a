// Expected counts of transitions, summed over a block's rows without ever being stored per row.
//
// The count of an edge at a row is alpha at its source, its weight, and beta (with the emission) at
// its target, over the likelihood.
#ifndef TOFRO_HMM_KERNELS_COUNTS_H
#define TOFRO_HMM_KERNELS_COUNTS_H

#include "hmm/kernels/terms.h"

INLINE void add_to(double *total, vec value) { vec_store(total, vec_load(total) + value); }

// --- From plain passes ---

typedef struct {
  const double *leaving;  // row t at + t * stride
  const double *entering; // row t at - t * stride
  int64_t stride, count;
  weight_forms weights;
  double sequence_weight;
  double *totals;
} plain_flows;

// The edge's true weight, not the floored one, goes in last.
INLINE void add_plain_count(plain_flows flows, int64_t index, vec sum) {
  wide weight = weights_load(flows.weights, index);
  add_to(flows.totals + index,
         vec_scale_down(sum * weight.mantissa, weight.exponent) * flows.sequence_weight);
}

// A tile of the matrix product of leaving and entering.
INLINE void count_dense_tile(int sources, int vectors, plain_flows flows, int64_t all_sources,
                             int64_t source, int64_t vector) {
  vec sums[SLICE][2] = {0};
  for (int64_t t = 0; t < flows.count; t++) {
    const double *leaving = flows.leaving + t * flows.stride + source;
    const double *entering = flows.entering - t * flows.stride + vector * LANES;
    UNROLL
    for (int i = 0; i < sources; i++) {
      UNROLL
      for (int v = 0; v < vectors; v++)
        sums[i][v] += leaving[i] * vec_load(entering + v * LANES);
    }
  }
  UNROLL
  for (int i = 0; i < sources; i++) {
    UNROLL
    for (int v = 0; v < vectors; v++)
      add_plain_count(flows, dense_weights(all_sources, vector + v) + (source + i) * SLICE,
                      sums[i][v]);
  }
}

INLINE void count_dense_targets(int vectors, plain_flows flows, int64_t sources, int64_t vector) {
  enum { TILE_SOURCES = LANES == SLICE ? 8 : 4 }; // as many sums as there are registers for
  int64_t source = 0;
  for (; source + TILE_SOURCES <= sources; source += TILE_SOURCES)
    count_dense_tile(TILE_SOURCES, vectors, flows, sources, source, vector);
  if (source + 4 <= sources) {
    count_dense_tile(4, vectors, flows, sources, source, vector);
    source += 4;
  }
  if (source < sources)
    count_dense_tile(2, vectors, flows, sources, source, vector);
}

static inline void count_sparse(plain_flows flows, const hmm_graph *graph, int64_t padded) {
  for (int64_t node = 0; node < padded; node += LANES) {
    vector_terms terms = terms_into(graph, node);
    for (int64_t k = 0; k < terms.count; k++) {
      vec sum = {0};
      for (int64_t t = 0; t < flows.count; t++)
        sum += terms_fetch(terms, k, flows.leaving + t * flows.stride) *
               vec_load(flows.entering - t * flows.stride + node);
      add_plain_count(flows, terms.weight + k * SLICE, sum);
    }
  }
}

static inline void count_plain(const hmm_block *block, bool has_first, bool has_last, double weight,
                               hmm_totals totals) {
  const tofro_hmm *model = block->model;
  const hmm_graph *graph = &model->graphs[FORWARD];
  int64_t last_row = (block->count - 1) * block->stride;
  plain_flows flows = {block->leaving,    block->passes[BACKWARD].departed + last_row,
                       block->stride,     block->count,
                       graph->weights,    weight,
                       totals.transitions};
  if (graph->dense_sources) {
    int64_t vectors = divide_up(model->emitting, LANES), v = 0;
    for (; v + 2 <= vectors; v += 2)
      count_dense_targets(2, flows, graph->dense_sources, v);
    if (v < vectors)
      count_dense_targets(1, flows, graph->dense_sources, v);
  } else {
    count_sparse(flows, graph, model->padded);
  }
  for (int64_t node = 0; has_first && node < model->padded; node += LANES)
    add_to(totals.transitions + graph->first_entry_weight + node,
           vec_load(block->posteriors + node) * weight);
  for (int64_t node = 0; has_last && node < model->padded; node += LANES)
    add_to(totals.ends + node, vec_load(block->posteriors + last_row + node) * weight);
}

// --- From wide passes ---

// The sum of a chain state's departed values, each times its weight of leaving the model.
static inline wide wide_exit(const tofro_hmm *model, direction way, chain_parts state) {
  const hmm_graph *other = &model->graphs[way == FORWARD ? BACKWARD : FORWARD];
  wide sum = wide_zero();
  for (int64_t node = 0; node < model->width; node += LANES)
    sum = wide_add(sum,
                   wide_multiply(departed_load(state, node),
                                 weights_load(other->weights, other->first_entry_weight + node)));
  return wide_spread_sum(sum);
}

// `per_likelihood` is the sequence's weight over its likelihood, here and below.
static inline wide weight_over(double weight, wide likelihood) {
  return (wide){weight / likelihood.mantissa, -likelihood.exponent};
}

INLINE vec as_plain(wide value) { return vec_scale(value.mantissa, value.exponent); }

// The edges between a forward state and the backward state that meets it.
static inline void count_wide_layer(const tofro_hmm *model, chain_parts alpha, chain_parts beta,
                                    wide per_likelihood, double *pairs, double *totals) {
  const hmm_graph *graph = &model->graphs[FORWARD];
  const weight_forms weights = graph->weights;
  pair_departed(model, graph, alpha, pairs);
  for (int64_t node = 0; node < model->padded; node += LANES) {
    vector_terms terms = terms_into(graph, node);
    wide target = wide_multiply(departed_load(beta, node), per_likelihood);
    for (int64_t k = 0, index = terms.weight; k < terms.count; k++, index += SLICE) {
      wide source = terms.kind == TERMS_GATHERED
                        ? gather_source(terms, k, pairs)
                        : (wide){terms_fetch(terms, k, alpha.departed_mantissa),
                                 terms_fetch(terms, k, alpha.departed_exponent)};
      add_to(totals + index,
             as_plain(wide_multiply(wide_multiply(source, target), weights_load(weights, index))));
    }
  }
  for (int64_t s = 0; s < model->silent; s++) {
    wide target = wide_multiply(
        wide_splat(beta.departed_mantissa, beta.departed_exponent, graph->silent_order[s]),
        per_likelihood);
    for (int64_t i = graph->silent_edges[s]; i < graph->silent_edges[s + 1]; i++) {
      int64_t index = graph->first_silent_weight + i;
      wide source =
          wide_splat(alpha.departed_mantissa, alpha.departed_exponent, graph->silent_sources[i]);
      totals[index] += as_plain(wide_multiply(
          wide_multiply(source, target), wide_splat(weights.mantissa, weights.exponent, index)))[0];
    }
  }
}

// The edges by which the direction `way` enters the model, given the last state of the other.
static inline void count_wide_entries(const tofro_hmm *model, direction way, chain_parts other,
                                      wide per_likelihood, double *totals) {
  const hmm_graph *graph = &model->graphs[way];
  for (int64_t node = 0; node < model->width; node += LANES)
    add_to(totals + node,
           as_plain(wide_multiply(wide_multiply(departed_load(other, node), per_likelihood),
                                  weights_load(graph->weights, graph->first_entry_weight + node))));
}

// The starts, and the edges out of silent nodes before the first row.
static inline void count_wide_start(const tofro_hmm *model, chain_parts beta, wide per_likelihood,
                                    double *pairs, hmm_totals totals) {
  const hmm_graph *graph = &model->graphs[FORWARD];
  count_wide_entries(model, FORWARD, beta, per_likelihood,
                     totals.transitions + graph->first_entry_weight);
  if (model->silent)
    count_wide_layer(model, chain_open(model, graph->entry), beta, per_likelihood, pairs,
                     totals.transitions);
}

static inline void count_wide(const hmm_block *block, bool has_first, bool has_last, double weight,
                              hmm_totals totals) {
  const tofro_hmm *model = block->model;
  int64_t count = block->count;
  chain_parts last_alpha = recorded_state(block, FORWARD, count);
  chain_parts last_beta = recorded_state(block, BACKWARD, 0);
  wide likelihood = wide_zero();
  for (int64_t node = 0; node < model->padded; node += LANES)
    likelihood = wide_add(
        likelihood, wide_multiply(departed_load(last_alpha, node), arriving_load(last_beta, node)));
  wide per_likelihood = weight_over(weight, wide_spread_sum(likelihood));

  for (int64_t t = 0; t < count; t++)
    count_wide_layer(model, recorded_state(block, FORWARD, t + 1),
                     recorded_state(block, BACKWARD, count - 1 - t), per_likelihood, block->pairs,
                     totals.transitions);
  if (has_first)
    count_wide_start(model, recorded_state(block, BACKWARD, count), per_likelihood, block->pairs,
                     totals);
  if (has_last)
    count_wide_entries(model, BACKWARD, last_alpha, per_likelihood, totals.ends);
}

static void count_empty(const hmm_block *block, double weight, hmm_totals totals) {
  const tofro_hmm *model = block->model;
  chain_parts alpha = chain_open(model, model->graphs[FORWARD].entry);
  wide per_likelihood = weight_over(weight, wide_exit(model, FORWARD, alpha));
  count_wide_start(model, chain_open(model, model->graphs[BACKWARD].entry), per_likelihood,
                   block->pairs, totals);
  count_wide_entries(model, BACKWARD, alpha, per_likelihood, totals.ends);
}

#endif
