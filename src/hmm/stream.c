// Filtering a sequence that arrives in pieces.
#include "hmm/piece.h"

#include <stdlib.h>

struct tofro_hmm_stream {
  const tofro_hmm *model;
  int64_t ahead, position;
  double state[];
};

tofro_status tofro_hmm_stream_create(const tofro_hmm *model, int64_t ahead,
                                     tofro_hmm_stream **stream, tofro_error *error) {
  *stream = NULL;
  if (ahead < 0)
    return FAIL_INVALID(error, "a filter cannot look %" PRId64 " steps ahead", ahead);
  tofro_hmm_stream *made = malloc(sizeof *made + (size_t)chain_size(model) * sizeof(double));
  if (!made)
    return FAIL_NO_MEMORY(error);
  *made = (tofro_hmm_stream){.model = model, .ahead = ahead};
  chain_copy(model, made->state, model->graphs[FORWARD].entry);
  *stream = made;
  return TOFRO_OK;
}

typedef struct {
  hmm_call call;
  tofro_hmm_table table;
  table_piece piece;
  piece_scratch scratch;
} feeding;

static void feed_task(void *context, int64_t task, int worker) {
  feeding *job = context;
  (void)task;
  tofro_piece_fill(&job->call, &job->table, &job->piece, &job->scratch, worker);
}

static tofro_status feed(tofro_hmm_stream *stream, feeding *job) {
  hmm_call *call = &job->call;
  if (call->sequences != 1)
    return FAIL_INVALID(call->error, "a stream is one sequence");
  tofro_piece_take(&job->scratch, call);
  job->piece.count = call->data->rows;
  job->piece.state = POOL_COPY(&call->memory, double, stream->state, chain_size(stream->model));
  TRY(tofro_call_health(call));
  tofro_parallel_for(1, 1, feed_task, job);
  TRY(tofro_call_health(call));
  if (job->scratch.block.invalid_row >= 0)
    return tofro_call_report_invalid(call, &job->scratch.block, 0);
  if (job->piece.failed_row >= 0)
    return tofro_piece_report(call, &job->table, &job->piece);
  chain_copy(stream->model, stream->state, job->piece.state);
  stream->position += job->piece.count;
  return TOFRO_OK;
}

tofro_status tofro_hmm_stream_feed(tofro_hmm_stream *stream, const tofro_hmm_data *data,
                                   double *rows, const tofro_options *options, tofro_error *error) {
  tofro_hmm_data placed = *data;
  placed.offsets = &stream->position;
  feeding job = {.table = {.kind = TOFRO_FILTER, .ahead = stream->ahead}, .piece = {.out = rows}};
  tofro_status status = tofro_call_open(&job.call, stream->model, &placed, 1, options, error);
  if (status == TOFRO_OK)
    status = feed(stream, &job);
  return tofro_call_close(&job.call, status);
}

void tofro_hmm_stream_free(tofro_hmm_stream *stream) { free(stream); }
