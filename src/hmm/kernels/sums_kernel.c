// The forward and backward recursions over a block, and what follows from them. Compiled per
// instruction set. A block is tried in plain doubles and, where they cannot prove themselves
// exact, done in wide numbers; between blocks the state is always wide.
#include "hmm/kernels/counts.h"
#include "hmm/kernels/posteriors.h"
#include "hmm/kernels/wide_steps.h"

// Records the pass in wide numbers, from the state that it entered in. Returns its last state.
static double *record_wide(hmm_block *block, direction way) {
  block_pass *pass = &block->passes[way];
  pass->wide = true;
  chain_copy(block->model, pass->rows, pass->entered);
  return wide_run(block, way, pass->rows, true);
}

static void set_bookkeeping(const hmm_block *block, double *state, double log_scale_before,
                            bool was_wide) {
  chain_parts parts = chain_open(block->model, state);
  *parts.log_scale = log_scale_before + block->log_scale;
  *parts.was_wide = was_wide;
}

static void advance(hmm_block *block, direction way, const double *from, double *to,
                    record_mode mode) {
  const tofro_hmm *model = block->model;
  double log_scale = *chain_open(model, from).log_scale;
  if (mode != RECORD_NOTHING) {
    chain_copy(model, block->passes[way].entered, from);
    block->passes[way].wide = false;
  }
  bool is_wide = mode == RECORD_WIDE || plain_run(block, way, from, to, mode) < block->count;
  if (is_wide && mode == RECORD_NOTHING) {
    chain_copy(model, to, from);
    wide_run(block, way, to, false);
  } else if (is_wide) {
    chain_copy(model, to, record_wide(block, way));
  }
  set_bookkeeping(block, to, log_scale, is_wide);
}

static bool needs_wide(hmm_block *block, const double *state) {
  plain_state plain = plain_in_work(block);
  return !plain_from_wide(block->model, chain_open(block->model, state), &plain);
}

static double log_likelihood(hmm_block *block, const double *forward, const double *backward) {
  THIS_EMISSIONS.need(block, FORM_WIDE);
  chain_parts alpha = chain_open(block->model, forward), beta = chain_open(block->model, backward);
  wide sum = wide_zero();
  for (int64_t node = 0; node < block->model->padded; node += LANES)
    sum = wide_add(
        sum, wide_multiply(wide_multiply(arriving_load(alpha, node), arriving_load(beta, node)),
                           weights_load(block->emissions, block->offset[0] + node)));
  return wide_log(wide_spread_sum(sum))[0] +
         (*alpha.log_scale + block->log_scale + *beta.log_scale);
}

static double log_exit(const tofro_hmm *model, direction way, const double *state) {
  return wide_log(wide_exit(model, way, chain_open(model, state)))[0];
}

static void join(hmm_block *block, record_mode mode) {
  if (!block->passes[FORWARD].wide && !block->passes[BACKWARD].wide &&
      plain_posteriors(block, block->count, true, mode == RECORD_COUNTS))
    return;
  for (direction way = FORWARD; way <= BACKWARD; way++)
    if (!block->passes[way].wide)
      record_wide(block, way);
  for (int64_t t = 0; t < block->count; t++) {
    chain_parts beta = recorded_state(block, BACKWARD, block->count - 1 - t);
    wide_posteriors(block->model->padded, recorded_state(block, FORWARD, t + 1), &beta,
                    block->posteriors + t * block->stride);
  }
}

static void count(hmm_block *block, bool has_first, bool has_last, double weight,
                  hmm_totals totals) {
  if (block->passes[FORWARD].wide)
    count_wide(block, has_first, has_last, weight, totals);
  else
    count_plain(block, has_first, has_last, weight, totals);
}

// The forward state `ahead` rows later, with nothing observed in them, in the block's work space.
static chain_parts predict(const hmm_block *block, const double *state, int64_t ahead) {
  const tofro_hmm *model = block->model;
  chain_copy(model, block->work, state);
  chain_parts later = chain_open(model, block->work);
  for (int64_t step = 1; step <= ahead; step++) {
    memcpy(later.departed_mantissa, later.arriving_mantissa,
           (size_t)model->padded * sizeof(double));
    memcpy(later.departed_exponent, later.arriving_exponent,
           (size_t)model->padded * sizeof(double));
    if (step < ahead)
      wide_arrive(model, &model->graphs[FORWARD], later, block->pairs, true);
  }
  return later;
}

// Rows that plain arithmetic got right keep its bits even if later ones need wide numbers, so that
// no row depends on what follows it.
static int64_t filter(hmm_block *block, double *state, int64_t ahead) {
  const tofro_hmm *model = block->model;
  int64_t t = ahead > 0 ? 0 : plain_run(block, FORWARD, state, state, RECORD_ARRIVALS);
  plain_posteriors(block, t, false, false);
  bool is_wide = t < block->count;
  if (is_wide) {
    chain_copy(model, block->passes[FORWARD].entered, state);
    chain_copy(model, state, record_wide(block, FORWARD));
  }
  set_bookkeeping(block, state, 0, is_wide);
  for (; t < block->count; t++) {
    const double *after = block->passes[FORWARD].rows + (t + 1) * chain_size(model);
    chain_parts alpha = ahead > 0 ? predict(block, after, ahead) : chain_open(model, after);
    if (!wide_posteriors(model->padded, alpha, NULL, block->posteriors + t * block->stride))
      break;
  }
  return t;
}

static void logs(const double *mantissa, const double *exponent, int64_t length, double offset,
                 double *out) {
  for (int64_t i = 0; i < length; i += LANES)
    vec_store(out + i, wide_log(wide_load(mantissa, exponent, i)) + offset);
}

const hmm_sums_kernel FOR_THIS_ISA(tofro_hmm_sums) = {
    .enter = wide_enter,
    .advance = advance,
    .needs_wide = needs_wide,
    .log_likelihood = log_likelihood,
    .log_exit = log_exit,
    .join = join,
    .count = count,
    .count_empty = count_empty,
    .filter = filter,
    .write_posteriors = write_posteriors,
    .most_probable = most_probable,
    .logs = logs,
};
