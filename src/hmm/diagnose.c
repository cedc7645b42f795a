// Messages for data that have no answer. Kernels only notice that; this goes back to find where.
#include "hmm/call.h"

tofro_status tofro_call_place(const hmm_call *call, int64_t sequence, int64_t row,
                              tofro_status status) {
  const tofro_hmm_data *data = call->data;
  int64_t before = row - call->starts[sequence] + (data->offsets ? data->offsets[sequence] : 0);
  tofro_error_prefix(call->error, "position %" PRId64 ": ", before + 1);
  if (data->names)
    tofro_error_prefix(call->error, "sequence '%.100s', ", data->names[sequence]);
  else if (data->lengths)
    tofro_error_prefix(call->error, "sequence %" PRId64 ", ", sequence + 1);
  return status;
}

tofro_status tofro_call_report_invalid(const hmm_call *call, const hmm_block *block,
                                       int64_t sequence) {
  const hmm_factor *factor = call->model->factors;
  while (block->invalid_column >= factor->first_column + factor->spec.columns)
    factor++;
  double value = tofro_data_value(call->data, block->invalid_row, block->invalid_column);
  const char *domain = family_of(factor)->domain;
  if (call->data->encoding == TOFRO_LETTERS && value >= ' ' && value <= '~')
    tofro_error_write(call->error, "the symbol '%c' is not %s", (char)value, domain);
  else if (call->data->encoding == TOFRO_LETTERS)
    tofro_error_write(call->error, "the byte 0x%02x is not %s", (unsigned)value, domain);
  else if (factor->alphabet.symbols > 0)
    tofro_error_write(call->error, "the symbol %.15g is not %s, which is numbered 0 to %" PRId64,
                      value, domain, factor->alphabet.symbols - 1);
  else
    tofro_error_write(call->error, "the value %.15g is not %s", value, domain);
  if (call->data->columns > 1)
    tofro_error_prefix(call->error, "column %" PRId64 ": ", block->invalid_column + 1);
  return tofro_call_place(call, sequence, block->invalid_row, TOFRO_INVALID);
}

tofro_status tofro_call_diagnose(hmm_call *call, int64_t sequence) {
  const tofro_hmm *model = call->model;
  int64_t rows = tofro_block_rows(model), end = call->starts[sequence + 1], impossible = -1;
  hmm_block block;
  block_take(&block, call, rows, true);
  double *state = take_chains(call, 1);
  TRY(tofro_call_health(call));
  chain_copy(model, state, model->graphs[FORWARD].entry);
  for (int64_t first = call->starts[sequence]; first < end; first += rows) {
    call->emissions->load(&block, first, min64(rows, end - first));
    if (block.invalid_row >= 0)
      return tofro_call_report_invalid(call, &block, sequence);
    int64_t possible = impossible < 0 ? call->sums->filter(&block, state, 0) : block.count;
    if (possible < block.count)
      impossible = first + possible;
  }
  const char *cause = impossible < 0 ? "no path can end here" : "no path emits it this far";
  tofro_error_write(call->error, "the sequence is impossible under the model: %s",
                    sequence_length(call, sequence) == 0 ? "it is empty" : cause);
  return tofro_call_place(call, sequence, impossible < 0 ? end - 1 : impossible, TOFRO_IMPOSSIBLE);
}
