// Forward-backward over many sequences, on all threads.
#ifndef TOFRO_HMM_INFER_H
#define TOFRO_HMM_INFER_H

#include "hmm/span.h"

typedef struct hmm_inference hmm_inference;

// For spans of up to `longest` rows. Where the outputs go may change from run to run, but not which
// are wanted. Returns NULL if memory runs out.
hmm_inference *tofro_infer_take(hmm_call *call, int64_t longest, span_outputs outputs);

// Runs sequences first to end - 1. `log_likelihoods` is per sequence and may be NULL.
tofro_status tofro_infer_sequences(hmm_inference *work, int64_t first, int64_t end,
                                   span_outputs outputs, double *log_likelihoods);

// The same for one span of one sequence.
tofro_status tofro_infer_segment(hmm_inference *work, int64_t sequence, const hmm_span *segment,
                                 span_outputs outputs, double *log_likelihoods);

// A whole call. `statistics` are needed with outputs.counts, and are added to.
tofro_status tofro_infer(const tofro_hmm *model, const tofro_hmm_data *data, span_outputs outputs,
                         double *log_likelihoods, double *statistics, const tofro_options *options,
                         tofro_error *error);

#endif
