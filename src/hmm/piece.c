#include "hmm/piece.h"

void tofro_piece_take(piece_scratch *scratch, hmm_call *call) {
  block_take(&scratch->block, call, min64(call->longest, tofro_block_rows(call->model)), true);
  scratch->logs = POOL_ARRAY(&call->memory, double, call->model->width);
}

// Writes the row of a chain state that has been through `taken` rows of its sequence.
//
// Forwards, the values are those that departed. Backwards, an emitting state's is what arrives in
// it, which leaves out its own emission; a silent state's is again what departed.
static void write_log_row(const hmm_call *call, const tofro_hmm_table *table, const double *state,
                          double log_scale, int64_t taken, double *logs, double *row) {
  const tofro_hmm *model = call->model;
  direction way = table_direction(table);
  chain_parts parts = chain_open(model, state);
  double departed_scale = log_scale + (double)max64(taken - 1, 0) * model->log_transition_scale;
  int64_t from_arrivals = way == BACKWARD ? model->padded : 0;
  call->sums->logs(parts.arriving_mantissa, parts.arriving_exponent, from_arrivals,
                   log_scale + (double)taken * model->log_transition_scale, logs);
  call->sums->logs(parts.departed_mantissa + from_arrivals, parts.departed_exponent + from_arrivals,
                   model->width - from_arrivals, departed_scale, logs + from_arrivals);
  for (int64_t k = 0; k < model->spec.states; k++)
    row[k + table->all_states] = logs[model->node_of[k]];
  if (!table->all_states)
    return;
  double entered = taken == 0 ? 0 : -INFINITY;
  double left = taken == 0 ? empty_log_likelihood(call)
                           : call->sums->log_exit(model, way, state) + departed_scale;
  row[0] = way == FORWARD ? entered : left;
  row[model->spec.states + 1] = way == FORWARD ? left : entered;
}

static void write_log_block(const hmm_call *call, const tofro_hmm_table *table,
                            const table_piece *piece, piece_scratch *scratch) {
  const tofro_hmm *model = call->model;
  hmm_block *block = &scratch->block;
  direction way = table_direction(table);
  double log_scale = *chain_open(model, piece->state).log_scale;
  call->sums->advance(block, way, piece->state, piece->state, RECORD_WIDE);
  for (int64_t step = 0; step < block->count; step++) {
    int64_t t = way == FORWARD ? step : block->count - 1 - step, row = block->first + t;
    double peak = block->from_table ? 0 : block->peaks[t];
    double *out = piece->out + (row - piece->first) * table_columns(model, table);
    const double *before = block->passes[way].rows + step * chain_size(model);
    if (way == FORWARD)
      write_log_row(call, table, before + chain_size(model), log_scale + peak,
                    row + 1 - call->starts[piece->sequence], scratch->logs, out);
    else
      write_log_row(call, table, before, log_scale, call->starts[piece->sequence + 1] - 1 - row,
                    scratch->logs, out);
    log_scale += peak;
  }
}

static void write_position_zero(const hmm_call *call, const tofro_hmm_table *table,
                                const table_piece *piece, double *logs) {
  bool backward = table->kind == TOFRO_BACKWARD;
  const double *state = backward ? piece->state : call->model->graphs[FORWARD].entry;
  write_log_row(call, table, state, *chain_open(call->model, state).log_scale,
                backward ? sequence_length(call, piece->sequence) : 0, logs,
                piece->out - table_columns(call->model, table));
}

void tofro_piece_fill(hmm_call *call, const tofro_hmm_table *table, table_piece *piece,
                      piece_scratch *scratch, int worker) {
  hmm_block *block = &scratch->block;
  int64_t rows = tofro_block_rows(call->model), blocks = divide_up(piece->count, rows);
  block->invalid_row = piece->failed_row = -1;
  for (int64_t i = 0; i < blocks && piece->failed_row < 0; i++) {
    int64_t start = (table_direction(table) == FORWARD ? i : blocks - 1 - i) * rows;
    call->emissions->load(block, piece->first + start, min64(rows, piece->count - start));
    if (block->invalid_row >= 0 || !count_rows(call, worker, block->count))
      return;
    if (table->kind != TOFRO_FILTER) {
      write_log_block(call, table, piece, scratch);
      continue;
    }
    int64_t possible = call->sums->filter(block, piece->state, table->ahead);
    if (possible < block->count)
      piece->failed_row = block->first + possible;
    else
      call->sums->write_posteriors(block, piece->out + start * call->model->spec.states);
  }
  if (has_position_zero(call, table, piece))
    write_position_zero(call, table, piece, scratch->logs);
}

tofro_status tofro_piece_report(const hmm_call *call, const tofro_hmm_table *table,
                                const table_piece *piece) {
  tofro_error_write(call->error,
                    "the sequence is impossible under the model: no path emits it this far%s",
                    table->ahead > 0 ? " and goes on for the steps ahead" : "");
  return tofro_call_place(call, piece->sequence, piece->failed_row, TOFRO_IMPOSSIBLE);
}
