// What the HMM kernels offer. They work on one block of rows at a time.
#ifndef TOFRO_HMM_KERNEL_H
#define TOFRO_HMM_KERNEL_H

#include "base/arena.h"
#include "hmm/model.h"

// How a direction's pass over the block is kept.
typedef enum {
  RECORD_NOTHING,
  RECORD_ARRIVALS, // enough for posteriors
  RECORD_COUNTS,   // enough for expected transitions too
  RECORD_WIDE,     // whole chain states, computed in wide numbers
} record_mode;

typedef struct {
  double *entered; // the chain state that the pass began in
  // Row k belongs to step k, so the backward pass has the block's last row first. Wide: count + 1
  // chain states. Plain: the arrivals, `stride` apart, and in `departed` what they came from.
  double *rows, *departed;
  bool wide;
} block_pass;

typedef enum { FORM_PLAIN = 1, FORM_WIDE = 2, FORM_LOG = 4 } emission_form;

// One thread's view of some consecutive rows of the data, with all the scratch that they need.
typedef struct {
  const tofro_hmm *model;
  const tofro_hmm_data *data;
  isa_level isa;
  int64_t first, count;
  int64_t invalid_row, invalid_column; // the first bad value ever loaded; the row is -1 if none

  // Row t's emissions start at emissions.FORM + offset[t], and are relative to exp(peaks[t]).
  weight_forms emissions;
  int64_t *offset;
  double log_scale; // the sum of the peaks
  bool from_table;  // the model's symbol table, for which the peaks are 0
  unsigned forms_ready;

  // Otherwise the families compute them, with time in the lanes.
  hmm_columns columns;
  double *log_density; // [node][row]
  double *peaks;

  int64_t stride; // of plain rows, emissions and posteriors
  block_pass passes[2];
  double *posteriors;
  double *leaving; // per row, alpha over the row's total: with beta's departed, the transitions
  double *work;    // for one call: as long as a chain state
  double *pairs;   // for one step: two per node
} hmm_block;

// Runs of a block's rows that go through a kernel together, one in each lane.
typedef struct {
  int count;
  int64_t start[SLICE], length[SLICE];
} strip_rows;

// Statistics as kernels gather them.
typedef struct {
  double *transitions; // as the forward graph's weights, so with the starts
  double *ends;        // per node
  double *visits;      // per emitting node
  double *emissions;   // as the model's statistics or, from the symbol table, as that table
} hmm_totals;

typedef struct {
  // Reads rows first to first + count - 1. Bad values are noted in the block and taken as missing.
  void (*load)(hmm_block *block, int64_t first, int64_t count);
  void (*need)(hmm_block *block, emission_form form);
  // Adds the block's posteriors to the visits and to the emissions' statistics.
  void (*accumulate)(hmm_block *block, double weight, hmm_totals totals);
} hmm_emissions_kernel;

typedef struct {
  void (*enter)(const tofro_hmm *model, direction way, double *state, double *work);
  // Takes a chain state through the block. `from` and `to` may be the same.
  void (*advance)(hmm_block *block, direction way, const double *from, double *to,
                  record_mode mode);
  // Whether `advance` would not even try plain arithmetic from this state.
  bool (*needs_wide)(hmm_block *block, const double *state);
  // ln P(x), from the chain states on either side of a block of one row.
  double (*log_likelihood)(hmm_block *block, const double *forward, const double *backward);
  // ln of the weight of leaving the model, or for BACKWARD of having entered it, at a chain state.
  double (*log_exit)(const tofro_hmm *model, direction way, const double *state);

  // Fills the posteriors from both recorded passes, which must be of a possible sequence.
  void (*join)(hmm_block *block, record_mode mode);
  // After join with RECORD_COUNTS: adds the transitions out of each row, and the starts and ends if
  // the block has the sequence's first or last row.
  void (*count)(hmm_block *block, bool has_first, bool has_last, double weight, hmm_totals totals);
  // Adds the counts of a possible sequence with no rows.
  void (*count_empty)(const hmm_block *block, double weight, hmm_totals totals);

  // Takes a forward chain state through the block, filling the posteriors with the filtered or
  // predicted ones. Returns how many rows have any, which is fewer only where the rest have none.
  int64_t (*filter)(hmm_block *block, double *state, int64_t ahead);
  // The posteriors as rows with a column per state.
  void (*write_posteriors)(const hmm_block *block, double *rows);
  // The node with the largest posterior in each row. Returns the sum of those posteriors.
  double (*most_probable)(const hmm_block *block, int32_t *nodes);
  // Natural logs of `count` wide numbers, plus `offset`; `count` is in whole slices.
  void (*logs)(const double *mantissa, const double *exponent, int64_t count, double offset,
               double *out);
} hmm_sums_kernel;

// Viterbi's back pointers: per row and padded emitting node, its best predecessor in that row if it
// is the node of the next row. One byte each where that is enough, else four.
static inline int64_t pointer_bytes(const tofro_hmm *model) {
  return model->emitting <= 256 ? 1 : 4;
}

typedef struct {
  // Finds the best way into each emitting node, and returns the best way right through the model
  // by silent states alone. `work` holds a chain state.
  double (*enter)(const tofro_hmm *model, direction way, double *scores, double *work);
  // Takes the scores of arriving in each node through the block, in place, and shifts them so that
  // the best is 0. Returns that shift, with the block's log_scale. `pointers` may be NULL.
  double (*advance)(hmm_block *block, double *scores, void *pointers);
  // The best node and score for a last row, which is the block's only one.
  double (*finish)(hmm_block *block, const double *scores, int32_t *node);

  // The whole job for `lanes` short sequences at once: see short_batch.h. It gives each strip's
  // score, and its nodes at its rows. `scratch` holds (SLICE + 1) * SLICE per row of the longest.
  void (*run_strips)(hmm_block *block, const strip_rows *strips, double *scores, uint8_t *nodes,
                     double *scratch);
  int lanes;
} hmm_viterbi_kernel;

DECLARE_PER_ISA(hmm_emissions_kernel, tofro_hmm_emissions);
DECLARE_PER_ISA(hmm_sums_kernel, tofro_hmm_sums);
DECLARE_PER_ISA(hmm_viterbi_kernel, tofro_hmm_viterbi);

#endif
