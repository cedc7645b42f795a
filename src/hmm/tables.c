// Tables with a row per position, into the caller's array or streamed to a sink.
#include "hmm/piece.h"
#include "hmm/segments.h"

// --- Posteriors ---

static tofro_status send(const hmm_call *call, const tofro_hmm_table *table, int64_t sequence,
                         int64_t first_row, int64_t count, const double *rows) {
  return count == 0 || table->sink(table->sink_context, sequence, first_row, count, rows)
             ? TOFRO_OK
             : FAIL_STOPPED(call->error);
}

static tofro_status stream_long_posteriors(hmm_segments *segments, const tofro_hmm_table *table,
                                           int64_t sequence) {
  int64_t length = sequence_length(segments->call, sequence);
  TRY(tofro_segments_open(segments, sequence));
  for (int64_t done = 0; done < length; done += segments->rows) {
    TRY(tofro_segments_compute(segments, done / segments->rows));
    TRY(send(segments->call, table, sequence, done, min64(segments->rows, length - done),
             segments->posteriors));
  }
  return TOFRO_OK;
}

static tofro_status stream_posteriors(hmm_call *call, const tofro_hmm_table *table) {
  hmm_segments segments = {.log_likelihoods = table->log_likelihoods};
  TRY(tofro_segments_take(&segments, call));
  for (int64_t first = 0, end = 0; first < call->sequences; first = end) {
    while (end < call->sequences && call->starts[end + 1] - call->starts[first] <= segments.rows)
      end++;
    if (end == first) {
      TRY(stream_long_posteriors(&segments, table, end++));
      continue;
    }
    span_outputs outputs = {.posteriors = segments.posteriors,
                            .posteriors_from = call->starts[first]};
    TRY(tofro_infer_sequences(segments.work, first, end, outputs, table->log_likelihoods));
    for (int64_t s = first; s < end; s++)
      TRY(send(call, table, s, 0, sequence_length(call, s),
               segments.posteriors +
                   (call->starts[s] - call->starts[first]) * call->model->spec.states));
  }
  return TOFRO_OK;
}

// --- Tables of one direction ---
//
// These are made a window at a time. A window is a run of short sequences or a part of a long one,
// and its pieces are filled in parallel, each from a chain state found by a quicker sweep.

enum { MOST_PIECES = 1024, BLOCKS_PER_PIECE = 4 };

typedef struct {
  hmm_call *call;
  const tofro_hmm_table *table;
  direction way;
  record_mode sweep_mode;
  int64_t window_rows, piece_rows, piece_capacity;
  piece_scratch *scratch; // per thread
  bool *invalid;          // per piece: whether it had a bad value
  table_piece *pieces;
  double *piece_states, *window_states;
  int64_t piece_count, rows_held;
  double *window; // where its rows go
} table_job;

static void piece_task(void *context, int64_t task, int worker) {
  table_job *job = context;
  tofro_piece_fill(job->call, job->table, &job->pieces[task], &job->scratch[worker], worker);
  job->invalid[task] = job->scratch[worker].block.invalid_row >= 0;
}

static tofro_status flush_window(table_job *job) {
  hmm_call *call = job->call;
  const tofro_hmm_table *table = job->table;
  int64_t columns = table_columns(call->model, table);
  tofro_parallel_for(call->threads, job->piece_count, piece_task, job);
  TRY(tofro_call_health(call));
  for (int64_t p = 0; p < job->piece_count; p++) {
    const table_piece *piece = &job->pieces[p];
    if (job->invalid[p])
      return tofro_call_diagnose(call, piece->sequence);
    if (piece->failed_row >= 0)
      return tofro_piece_report(call, table, piece);
    int64_t extra = has_position_zero(call, table, piece);
    int64_t first_row = piece->first - call->starts[piece->sequence] + table->all_states - extra;
    if (!table->values)
      TRY(send(call, table, piece->sequence, first_row, piece->count + extra,
               piece->out - extra * columns));
  }
  if (table->values)
    job->window += job->rows_held * columns;
  job->piece_count = job->rows_held = 0;
  return TOFRO_OK;
}

// Adds `count` rows of a sequence, which its direction reaches in `state`, to the window.
static tofro_status add_rows(table_job *job, int64_t sequence, int64_t first, int64_t count,
                             const double *state) {
  hmm_call *call = job->call;
  int64_t pieces = max64(divide_up(count, job->piece_rows), 1), size = chain_size(call->model);
  if (job->piece_count + pieces > job->piece_capacity || job->rows_held + count > job->window_rows)
    TRY(flush_window(job));
  double *states = job->piece_states + job->piece_count * size;
  chain_copy(call->model, states + (job->way == FORWARD ? 0 : pieces - 1) * size, state);
  tofro_call_checkpoints(call, &job->scratch->block, job->way, first, count, job->piece_rows,
                         states, job->sweep_mode, 0);
  for (int64_t p = 0; p < pieces; p++) {
    table_piece *piece = &job->pieces[job->piece_count++];
    *piece = (table_piece){.sequence = sequence,
                           .first = first + p * job->piece_rows,
                           .count = min64(job->piece_rows, count - p * job->piece_rows),
                           .state = states + p * size};
    job->rows_held += has_position_zero(call, job->table, piece);
    piece->out = job->window + job->rows_held * table_columns(call->model, job->table);
    job->rows_held += piece->count;
  }
  return TOFRO_OK;
}

static tofro_status add_long_sequence(table_job *job, int64_t sequence) {
  hmm_call *call = job->call;
  const tofro_hmm *model = call->model;
  int64_t first = call->starts[sequence], length = sequence_length(call, sequence);
  int64_t windows = divide_up(length, job->window_rows), size = chain_size(model);
  bool backward = job->way == BACKWARD;
  chain_copy(model, job->window_states + (backward ? windows - 1 : 0) * size,
             model->graphs[job->way].entry);
  TRY(flush_window(job));
  if (backward) {
    tofro_call_checkpoints(call, &job->scratch->block, BACKWARD, first, length, job->window_rows,
                           job->window_states, job->sweep_mode, 0);
    if (job->scratch->block.invalid_row >= 0)
      return tofro_call_diagnose(call, sequence);
  }
  for (int64_t w = 0, done = 0; w < windows; w++, done += job->window_rows) {
    TRY(add_rows(job, sequence, first + done, min64(job->window_rows, length - done),
                 job->window_states + (backward ? w : 0) * size));
    const double *last_state = job->pieces[job->piece_count - 1].state;
    TRY(flush_window(job));
    if (!backward)
      chain_copy(model, job->window_states, last_state);
  }
  return TOFRO_OK;
}

static tofro_status make_directed_table(hmm_call *call, const tofro_hmm_table *table) {
  const tofro_hmm *model = call->model;
  table_job job = {.call = call, .table = table, .way = table_direction(table)};
  // The begin state's backward values need what departed to be exact, which only wide numbers give.
  job.sweep_mode = table->all_states ? RECORD_WIDE : RECORD_NOTHING;
  job.piece_rows = BLOCKS_PER_PIECE * tofro_block_rows(model);
  job.window_rows = min64(tofro_segment_rows(model, job.piece_rows), MOST_PIECES * job.piece_rows);
  if (table->kind == TOFRO_FILTER && table->ahead == 0) // which costs little more than the sweep
    job.piece_rows = job.window_rows;
  job.piece_capacity = min64(MOST_PIECES, call->sequences + call->data->rows / job.piece_rows);
  job.piece_capacity = min64(job.piece_capacity, job.window_rows / SLICE);
  job.scratch = POOL_ARRAY(&call->memory, piece_scratch, call->threads);
  for (int i = 0; job.scratch && i < min64(call->threads, job.piece_capacity); i++)
    tofro_piece_take(&job.scratch[i], call);
  job.pieces = POOL_ARRAY(&call->memory, table_piece, job.piece_capacity);
  job.invalid = POOL_ARRAY(&call->memory, bool, job.piece_capacity);
  job.piece_states = take_chains(call, job.piece_capacity);
  job.window_states = take_chains(call, call->longest / job.window_rows + 1);
  int64_t held = min64(job.window_rows, call->data->rows) + job.piece_capacity;
  job.window = table->values
                   ? table->values
                   : tofro_pool_take(&call->memory, held,
                                     (size_t)table_columns(model, table) * sizeof(double));
  TRY(tofro_call_health(call));
  for (int64_t s = 0; s < call->sequences; s++)
    TRY(sequence_length(call, s) > job.window_rows
            ? add_long_sequence(&job, s)
            : add_rows(&job, s, call->starts[s], sequence_length(call, s),
                       model->graphs[job.way].entry));
  return flush_window(&job);
}

static tofro_status check_table(const tofro_hmm_table *table, tofro_error *error) {
  if ((unsigned)table->kind > TOFRO_FILTER)
    return FAIL_INVALID(error, "the table must be forward, backward, posterior or filter");
  if (!table->values && !table->sink)
    return FAIL_INVALID(error, "the table has nowhere to go");
  if (table->all_states && table->kind > TOFRO_BACKWARD)
    return FAIL_INVALID(error,
                        "only the forward and backward tables have the begin and end states");
  if (table->ahead < 0 || (table->ahead > 0 && table->kind != TOFRO_FILTER))
    return FAIL_INVALID(error, "only a filter looks ahead, and by no fewer than 0 steps");
  return TOFRO_OK;
}

tofro_status tofro_hmm_tabulate(const tofro_hmm *model, const tofro_hmm_data *data,
                                const tofro_hmm_table *table, const tofro_options *options,
                                tofro_error *error) {
  static const int passes[] = {
      [TOFRO_FORWARD] = 2, [TOFRO_BACKWARD] = 3, [TOFRO_POSTERIOR] = 5, [TOFRO_FILTER] = 1};
  TRY(check_table(table, error));
  if (table->kind == TOFRO_POSTERIOR && table->values)
    return tofro_infer(model, data, (span_outputs){.posteriors = table->values},
                       table->log_likelihoods, NULL, options, error);
  hmm_call call;
  tofro_status status = tofro_call_open(&call, model, data, passes[table->kind], options, error);
  if (status == TOFRO_OK)
    status = table->kind == TOFRO_POSTERIOR ? stream_posteriors(&call, table)
                                            : make_directed_table(&call, table);
  return tofro_call_close(&call, status);
}
