// Deals spans and short sequences out to the lanes kernel. See lanes.h for the method.
#ifndef TOFRO_HMM_STRIPS_H
#define TOFRO_HMM_STRIPS_H

#include "hmm/short_batch.h"
#include "hmm/span.h"

// A span. While seat->warm_up is not 0: run both sides, which may be on two threads, then settle.
// Settling returns true if the span is done, with its likelihood in the seat. Otherwise the sides'
// totals must be cleared, and the seat has the next warm-up to try or 0.
void tofro_strips_begin(span_seat *seat);
void tofro_strips_run(span_seat *seat, direction side, int worker);
bool tofro_strips_settle(span_seat *seat);

// Gives the likelihoods of a batch. Returns those, a bit each, that must be done otherwise.
uint64_t tofro_strips_run_short(span_seat *seat, const short_batch *batch, double *log_likelihoods);

// Delivers the posteriors of one of those that succeeded. The seat's span must be that sequence.
void tofro_strips_deliver_short(span_seat *seat);

#endif
