// The recursion in wide numbers: exact for any model, silent states included.
#ifndef TOFRO_HMM_KERNELS_WIDE_STEPS_H
#define TOFRO_HMM_KERNELS_WIDE_STEPS_H

#include "hmm/kernels/terms.h"

// A step multiplies a mantissa by less than 4 times the terms, so this many cannot overflow it.
enum { WIDE_STEPS_BETWEEN_NORMALISING = 8 };

// Sums each silent node from those before it. With `entering`, the entry weights count too. A run
// of silent nodes is one chain of dependent operations, so it does no more of them than it must.
INLINE void wide_close_silent(const tofro_hmm *model, const hmm_graph *graph, chain_parts state,
                              bool entering) {
  const double *mantissas = graph->weights.mantissa + graph->first_silent_weight;
  const double *exponents = graph->weights.exponent + graph->first_silent_weight;
  wide sum = wide_zero();
  for (int64_t s = 0, node = -1; s < model->silent; s++) {
    const wide previous = sum;
    const int64_t previous_node = node, first = graph->silent_edges[s];
    node = graph->silent_order[s];
    sum = entering ? wide_splat(graph->weights.mantissa, graph->weights.exponent,
                                graph->first_entry_weight + node)
                   : wide_zero();
    for (int64_t i = first; i < graph->silent_edges[s + 1]; i++) {
      int64_t from = graph->silent_sources[i];
      wide source = from == previous_node
                        ? previous
                        : wide_splat(state.departed_mantissa, state.departed_exponent, from);
      wide term = wide_multiply(source, wide_splat(mantissas, exponents, i));
      sum = i == first && !entering ? term : wide_add(sum, term);
    }
    if (__builtin_expect(sum.mantissa[0] > 0x1p64, 0))
      sum = wide_normalise(sum);
    state.departed_mantissa[node] = sum.mantissa[0];
    state.departed_exponent[node] = sum.exponent[0];
  }
}

// The largest exponent is found first, so that each term is aligned once.
INLINE wide wide_sum_terms(vector_terms terms, terms_kind kind, weight_forms weights,
                           chain_parts state) {
  terms.kind = kind;
  if (terms.count == 0)
    return wide_zero();
  const double *mantissas = weights.mantissa + terms.weight;
  const double *exponents = weights.exponent + terms.weight;
  vec exponent = terms_fetch(terms, 0, state.departed_exponent) + vec_load(exponents), sum = {0};
  for (int64_t k = 1; k < terms.count; k++)
    exponent = vec_max(exponent, terms_fetch(terms, k, state.departed_exponent) +
                                     vec_load(exponents + k * SLICE));
  for (int64_t k = 0; k < terms.count; k++) {
    vec own = terms_fetch(terms, k, state.departed_exponent) + vec_load(exponents + k * SLICE);
    sum += vec_scale_down(terms_fetch(terms, k, state.departed_mantissa) *
                              vec_load(mantissas + k * SLICE),
                          own - exponent);
  }
  return (wide){sum, exponent};
}

// Gathering costs far more than aligning twice, so mantissa and exponent are fetched once,
// together.
INLINE wide wide_sum_gathered(vector_terms terms, weight_forms weights, const double *pairs,
                              wide own) {
  wide sum = wide_multiply(terms.loops_first ? own : gather_source(terms, 0, pairs),
                           weights_load(weights, terms.weight));
  for (int64_t k = 1; k < terms.count; k++)
    sum = wide_add(sum, wide_multiply(gather_source(terms, k, pairs),
                                      weights_load(weights, terms.weight + k * SLICE)));
  return sum;
}

INLINE wide wide_arrivals(const hmm_graph *graph, chain_parts state, const double *pairs,
                          int64_t node) {
  vector_terms terms = terms_into(graph, node);
  if (terms.kind == TERMS_ONE_SOURCE)
    return wide_sum_terms(terms, TERMS_ONE_SOURCE, graph->weights, state);
  if (terms.kind == TERMS_CONSECUTIVE)
    return wide_sum_terms(terms, TERMS_CONSECUTIVE, graph->weights, state);
  return wide_sum_gathered(terms, graph->weights, pairs, departed_load(state, node));
}

INLINE void clear_departed(chain_parts state, int64_t first, int64_t end) {
  for (int64_t node = first; node < end; node += LANES)
    wide_store(state.departed_mantissa, state.departed_exponent, node, wide_zero());
}

// Completes a chain state whose emitting nodes have departed. `pairs` is scratch for pair_departed.
INLINE void wide_arrive(const tofro_hmm *model, const hmm_graph *graph, chain_parts state,
                        double *pairs, bool normalise) {
  if (model->silent) {
    clear_departed(state, model->width - SLICE, model->width);
    wide_close_silent(model, graph, state, false);
  }
  pair_departed(model, graph, state, pairs);
  for (int64_t node = 0; node < model->padded; node += LANES) {
    wide arriving = wide_arrivals(graph, state, pairs, node);
    if (normalise) { // which also keeps a zero's exponent from sinking without end
      arriving = wide_normalise(arriving);
      arriving.exponent = vec_max(arriving.exponent, vec_splat(ZERO_EXPONENT));
    }
    wide_store(state.arriving_mantissa, state.arriving_exponent, node, arriving);
  }
}

static inline void wide_enter(const tofro_hmm *model, direction way, double *memory, double *work) {
  const hmm_graph *graph = &model->graphs[way];
  chain_parts state = chain_open(model, memory);
  memset(memory, 0, (size_t)chain_size(model) * sizeof *memory);
  clear_departed(state, 0, model->width);
  wide_close_silent(model, graph, state, true);
  pair_departed(model, graph, state, work);
  for (int64_t node = 0; node < model->padded; node += LANES) {
    wide arriving = weights_load(graph->weights, graph->first_entry_weight + node);
    if (model->silent)
      arriving = wide_normalise(wide_add(arriving, wide_arrivals(graph, state, work, node)));
    wide_store(state.arriving_mantissa, state.arriving_exponent, node, arriving);
  }
}

// Takes `state` through the block, in place or, if `record`, into the states that follow it.
// Returns the last one. It leaves log_scale alone.
static inline double *wide_run(hmm_block *block, direction way, double *state, bool record) {
  THIS_EMISSIONS.need(block, FORM_WIDE);
  // Copies, which the compiler knows that no store changes.
  const tofro_hmm sizes = {
      .silent = block->model->silent, .padded = block->model->padded, .width = block->model->width};
  const hmm_graph graph = block->model->graphs[way];
  const weight_forms emissions = block->emissions;
  double *pairs = block->pairs;
  const int64_t count = block->count, *offsets = block->offset;
  for (int64_t step = 0; step < count; step++) {
    int64_t offset = offsets[row_at_step(count, way, step)];
    chain_parts from = chain_open(&sizes, state);
    state += record ? chain_size(&sizes) : 0;
    chain_parts to = chain_open(&sizes, state);
    for (int64_t node = 0; node < sizes.padded; node += LANES)
      wide_store(to.departed_mantissa, to.departed_exponent, node,
                 wide_multiply(arriving_load(from, node), weights_load(emissions, offset + node)));
    wide_arrive(&sizes, &graph, to, pairs,
                (step + 1) % WIDE_STEPS_BETWEEN_NORMALISING == 0 || step + 1 == count);
  }
  return state;
}

#endif
