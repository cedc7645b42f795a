// Rows of posteriors from recorded passes: alpha * beta, or alpha alone, over the row's total.
#ifndef TOFRO_HMM_KERNELS_POSTERIORS_H
#define TOFRO_HMM_KERNELS_POSTERIORS_H

#include "hmm/kernels/plain_steps.h"

// A plain product this small may have a factor that was raised to the floor, so it is taken as 0.
#define PLAIN_NOISE (PLAIN_FLOOR * 0x1p10)

// Fills the first `count` rows from plain passes, and `leaving` too if asked. Returns false if a
// total is too small to be trusted. The totals of LANES rows are summed and inverted at once.
INLINE bool plain_posteriors_for(int64_t padded, const hmm_block *block, int64_t count,
                                 bool with_beta, bool with_leaving) {
  const int64_t stride = padded == SLICE ? SLICE : block->stride, *offset = block->offset;
  const double *alpha = block->passes[FORWARD].rows, *emissions = block->emissions.plain;
  const double *last_beta = block->passes[BACKWARD].rows + (block->count - 1) * stride;
  double *posteriors = block->posteriors, *leaving = block->leaving;
  for (int64_t first = 0; first < count; first += LANES) {
    int64_t rows = min64(LANES, count - first);
    vec totals[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
      totals[i] = vec_splat(1);
    for (int64_t i = 0, t = first; i < rows; i++, t++) {
      vec total = {0};
      for (int64_t node = 0; node < padded; node += LANES) {
        vec joint = vec_load(alpha + t * stride + node) * vec_load(emissions + offset[t] + node);
        if (with_leaving)
          vec_store(leaving + t * stride + node, joint);
        if (with_beta)
          joint *= vec_load(last_beta - t * stride + node);
        joint = vec_select(vec_less(joint, vec_splat(PLAIN_NOISE)), vec_splat(0), joint);
        vec_store(posteriors + t * stride + node, joint);
        total += joint;
      }
      totals[i] = total;
    }
    vec total = vec_sum_each(totals), inverse = 1 / total;
    if (with_beta && mask_bits(vec_less(total, vec_splat(PLAIN_SAFE))))
      return false;
    for (int64_t i = 0, at = first * stride; i < rows; i++, at += stride)
      for (int64_t node = 0; node < padded; node += LANES) {
        vec_store(posteriors + at + node, vec_load(posteriors + at + node) * inverse[i]);
        if (with_leaving)
          vec_store(leaving + at + node, vec_load(leaving + at + node) * inverse[i]);
      }
  }
  return true;
}

static inline bool plain_posteriors(const hmm_block *block, int64_t count, bool with_beta,
                                    bool with_leaving) {
  int64_t padded = block->model->padded;
  return padded == SLICE ? plain_posteriors_for(SLICE, block, count, with_beta, with_leaving)
                         : plain_posteriors_for(padded, block, count, with_beta, with_leaving);
}

INLINE wide wide_joint(chain_parts alpha, const chain_parts *beta, int64_t node) {
  wide joint = departed_load(alpha, node);
  return beta ? wide_multiply(joint, arriving_load(*beta, node)) : joint;
}

// One row from the forward state after it and, unless NULL, the backward state before it. Returns
// false, with nothing written, if the total is zero.
INLINE bool wide_posteriors(int64_t padded, chain_parts alpha, const chain_parts *beta,
                            double *row) {
  wide largest = wide_joint(alpha, beta, 0);
  for (int64_t node = LANES; node < padded; node += LANES)
    largest.exponent = vec_max(largest.exponent, wide_joint(alpha, beta, node).exponent);
  largest.exponent = vec_spread_max(largest.exponent);
  if (mask_bits(wide_is_zero(largest)))
    return false;
  vec total = {0};
  for (int64_t node = 0; node < padded; node += LANES) {
    vec share = wide_to_plain(wide_joint(alpha, beta, node), largest.exponent);
    vec_store(row + node, share);
    total += share;
  }
  vec inverse = 1 / vec_spread_sum(total);
  for (int64_t node = 0; node < padded; node += LANES)
    vec_store(row + node, vec_load(row + node) * inverse);
  return true;
}

static inline void write_posteriors(const hmm_block *block, double *rows) {
  const tofro_hmm *model = block->model;
  const int64_t states = model->spec.states, stride = block->stride, count = block->count;
  const double *from = block->posteriors;
  if (model->silent) {
    memset(rows, 0, (size_t)(count * states) * sizeof *rows);
    for (int64_t t = 0; t < count; t++)
      for (int64_t node = 0; node < model->emitting; node++)
        rows[t * states + model->state_of[node]] = from[t * stride + node];
    return;
  }
  // Whole vectors spill into the next rows, which are written after them.
  int64_t t = 0;
  for (; (count - t) * states >= round_up(states, LANES); t++)
    for (int64_t node = 0; node < states; node += LANES)
      vec_store(rows + t * states + node, vec_load(from + t * stride + node));
  for (; t < count; t++)
    memcpy(rows + t * states, from + t * stride, (size_t)states * sizeof *rows);
}

static inline double most_probable(const hmm_block *block, int32_t *nodes) {
  const int64_t padded = block->model->padded;
  double sum = 0;
  for (int64_t t = 0; t < block->count; t++) {
    const double *row = block->posteriors + t * block->stride;
    vec largest = vec_load(row);
    for (int64_t node = LANES; node < padded; node += LANES)
      largest = vec_max(largest, vec_load(row + node));
    largest = vec_spread_max(largest);
    sum += largest[0];
    int64_t best = 0;
    for (int64_t node = padded - LANES; node >= 0; node -= LANES) {
      unsigned hits = mask_bits(vec_equal(vec_load(row + node), largest));
      best = hits ? node + __builtin_ctz(hits) : best;
    }
    nodes[t] = (int32_t)best;
  }
  return sum;
}

#endif
