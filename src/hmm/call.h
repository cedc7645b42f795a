// What every question about some data starts from: the checked arguments, the kernels, and memory.
#ifndef TOFRO_HMM_CALL_H
#define TOFRO_HMM_CALL_H

#include "base/parallel.h"
#include "hmm/kernel.h"

typedef struct {
  const tofro_hmm *model;
  const tofro_hmm_data *data;
  tofro_error *error;
  isa_level isa;
  const hmm_emissions_kernel *emissions;
  const hmm_sums_kernel *sums;
  const hmm_viterbi_kernel *viterbi;
  int threads;
  progress_meter meter; // its unit is step_work
  int64_t step_work;    // roughly, the cost of one row of one pass
  int64_t sequences, longest;
  int64_t *starts; // the first row of each sequence, and then the number of rows
  pool memory;
  struct adopted_pool *adopted;
  atomic_bool out_of_memory; // in one of those
} hmm_call;

// `passes` is how many times the question goes over the data. Close the call even if this fails.
tofro_status tofro_call_open(hmm_call *call, const tofro_hmm *model, const tofro_hmm_data *data,
                             int passes, const tofro_options *options, tofro_error *error);

// Frees the call's memory and returns `status`.
tofro_status tofro_call_close(hmm_call *call, tofro_status status);

// Has the call free a pool that lives in its memory, and that one thread at a time takes from.
void tofro_call_adopt(hmm_call *call, pool *other);

// TOFRO_OK, unless the call has run out of memory or been stopped.
tofro_status tofro_call_health(const hmm_call *call);

// Finds out why a sequence had no answer: its first bad value or first impossible position.
tofro_status tofro_call_diagnose(hmm_call *call, int64_t sequence);

// Puts the place of a row in front of the message, and returns `status`.
tofro_status tofro_call_place(const hmm_call *call, int64_t sequence, int64_t row,
                              tofro_status status);

// The message for the bad value that a block has noted.
tofro_status tofro_call_report_invalid(const hmm_call *call, const hmm_block *block,
                                       int64_t sequence);

// The rows of a block that stays in cache. Results may depend on it, so it depends on the model
// alone.
int64_t tofro_block_rows(const tofro_hmm *model);

// A block for up to `capacity` rows. Without `records` it cannot record passes.
void tofro_block_take_from(hmm_block *block, const hmm_call *call, pool *from, int64_t capacity,
                           bool records);

static inline void block_take(hmm_block *block, hmm_call *call, int64_t capacity, bool records) {
  tofro_block_take_from(block, call, &call->memory, capacity, records);
}

// Fills `states` with the chain state in which direction `way` reaches each run of `spacing` rows,
// the runs being counted from `first`. It must hold the state for the first run that it meets.
void tofro_call_checkpoints(hmm_call *call, hmm_block *block, direction way, int64_t first,
                            int64_t count, int64_t spacing, double *states, record_mode mode,
                            int worker);

// A value of the data as a double.
double tofro_data_value(const tofro_hmm_data *data, int64_t row, int64_t column);

static inline int64_t sequence_length(const hmm_call *call, int64_t sequence) {
  return call->starts[sequence + 1] - call->starts[sequence];
}

static inline bool uses_symbol_table(const hmm_call *call) {
  return call->model->symbol_table.plain && !call->data->known_states;
}

static inline double *take_chains(hmm_call *call, int64_t count) {
  return tofro_pool_take(&call->memory, count, (size_t)chain_size(call->model) * sizeof(double));
}

static inline bool count_rows(hmm_call *call, int worker, int64_t rows) {
  return tofro_parallel_advance(&call->meter, worker, rows * call->step_work);
}

// ln P of a sequence with no rows. Without an end state, any sequence may stop anywhere.
static inline double empty_log_likelihood(const hmm_call *call) {
  const tofro_hmm *model = call->model;
  return model->spec.end ? call->sums->log_exit(model, FORWARD, model->graphs[FORWARD].entry) : 0;
}

static inline void path_store(const tofro_hmm_path *path, int64_t row, int32_t state) {
  if (path->dtype == TOFRO_INT64)
    ((int64_t *)path->states)[row] = state;
  else if (path->dtype == TOFRO_INT32)
    ((int32_t *)path->states)[row] = state;
  else
    ((uint8_t *)path->states)[row] = (uint8_t)state;
}

#endif
