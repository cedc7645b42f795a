// A piece of a table that needs one direction only: forward, backward or filter.
#ifndef TOFRO_HMM_PIECE_H
#define TOFRO_HMM_PIECE_H

#include "hmm/call.h"

typedef struct {
  int64_t sequence;
  int64_t first, count; // rows of the data
  double *state;        // in which its direction reaches it; it is taken through the piece
  double *out;          // its rows, after that of position 0 if it has that
  int64_t failed_row;   // the first whose filter has no answer, or -1
} table_piece;

typedef struct {
  hmm_block block;
  double *logs; // one per node
} piece_scratch;

static inline direction table_direction(const tofro_hmm_table *table) {
  return table->kind == TOFRO_BACKWARD ? BACKWARD : FORWARD;
}

static inline int64_t table_columns(const tofro_hmm *model, const tofro_hmm_table *table) {
  return model->spec.states + (table->all_states ? 2 : 0);
}

static inline bool has_position_zero(const hmm_call *call, const tofro_hmm_table *table,
                                     const table_piece *piece) {
  return table->all_states && piece->first == call->starts[piece->sequence];
}

void tofro_piece_take(piece_scratch *scratch, hmm_call *call);
void tofro_piece_fill(hmm_call *call, const tofro_hmm_table *table, table_piece *piece,
                      piece_scratch *scratch, int worker);

// The message for a piece's failed_row.
tofro_status tofro_piece_report(const hmm_call *call, const tofro_hmm_table *table,
                                const table_piece *piece);

#endif
