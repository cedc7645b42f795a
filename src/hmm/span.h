// Forward-backward over one span of rows, from both ends at once.
//
// Alpha sweeps in from the left and beta from the right, each keeping a checkpoint per block. They
// meet at a middle row, which gives the likelihood. Then each goes on into the other's side, where
// it is joined, block by block, with the other replayed from its checkpoint. The two sides are
// independent before and after the meeting, so they can run on two threads.
#ifndef TOFRO_HMM_SPAN_H
#define TOFRO_HMM_SPAN_H

#include "hmm/call.h"

typedef struct {
  int64_t first, length;     // at least one row
  const double *entering[2]; // the chain states outside it, by direction
  double weight;
} hmm_span;

// What is wanted besides the likelihood.
typedef struct {
  double *posteriors; // its first row is that of `posteriors_from`
  int64_t posteriors_from;
  const tofro_hmm_path *most_probable;
  bool counts; // only for a span that is a whole sequence
} span_outputs;

// A side's part in running the span, or short sequences, as strips: see strips.h.
typedef struct {
  pool memory;
  int64_t rows, longest; // that it has room for
  hmm_block block;
  double *scratch, *ends;
  int32_t *nodes;
  double log_likelihood, rounding; // a sum, and its excess over the true one
} strip_memory;

// Named by the direction that sweeps it.
typedef struct {
  hmm_block block;
  double *checkpoints;
  double *own, *other; // the states of that direction and of the opposite one
  int32_t *nodes;      // for most_probable
  hmm_totals totals;
  double right_states; // the sum of the largest posteriors
  strip_memory strips;
} span_side;

// The memory for one span in progress.
typedef struct {
  hmm_call *call;
  span_outputs outputs;
  hmm_span span;
  int64_t middle, block_rows;
  span_side sides[2];
  hmm_block middle_block;
  double log_likelihood;
  int64_t warm_up;
  atomic_bool strips_failed;
} span_seat;

// Whether a span is long enough to be cut in the middle.
static inline bool span_splits(const hmm_call *call, int64_t length) {
  enum { WORK_WORTH_SPLITTING = 1 << 16 };
  return length >= 1024 || (length >= 4 && (length + 1) * call->step_work > WORK_WORTH_SPLITTING);
}

// Makes room for any span of up to `longest` rows.
void tofro_span_take(span_seat *seat, hmm_call *call, int64_t longest, span_outputs outputs);

// The steps, in order. `meet` returns false if a value was bad. Sides are finished only after a
// finite likelihood.
void tofro_span_begin(span_seat *seat, hmm_span span);
void tofro_span_sweep(span_seat *seat, direction side, int worker);
bool tofro_span_meet(span_seat *seat);
void tofro_span_finish(span_seat *seat, direction side, int worker);

// Turns a joined block into all that is wanted of it. `nodes` has room for its rows.
void tofro_span_deliver(span_seat *seat, span_side *side, hmm_block *block, int32_t *nodes);

static inline bool wants_posteriors(span_outputs outputs) {
  return outputs.posteriors || outputs.most_probable || outputs.counts;
}

// How many times the rows are gone over, as the progress meter counts.
static inline int passes_for(span_outputs outputs) { return wants_posteriors(outputs) ? 3 : 1; }

static inline record_mode span_recording(const span_seat *seat) {
  if (seat->outputs.counts)
    return RECORD_COUNTS;
  return wants_posteriors(seat->outputs) ? RECORD_ARRIVALS : RECORD_NOTHING;
}

#endif
