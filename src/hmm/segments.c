#include "hmm/segments.h"

int64_t tofro_segment_rows(const tofro_hmm *model, int64_t unit) {
  enum { MOST_VALUES = 1 << 21 };
  return round_up(divide_up(MOST_VALUES, model->spec.states), unit);
}

tofro_status tofro_segments_take(hmm_segments *segments, hmm_call *call) {
  int64_t block_rows = tofro_block_rows(call->model);
  segments->call = call;
  segments->rows = tofro_segment_rows(call->model, block_rows);
  int64_t held = min64(segments->rows, call->data->rows);
  segments->posteriors =
      tofro_pool_take(&call->memory, held, (size_t)call->model->spec.states * sizeof(double));
  for (direction way = FORWARD; way <= BACKWARD; way++) {
    block_take(&segments->blocks[way], call, call->longest > held ? block_rows : 1, false);
    segments->entering[way] = take_chains(call, call->longest / segments->rows + 1);
  }
  segments->work = tofro_infer_take(call, min64(held, call->longest),
                                    (span_outputs){.posteriors = segments->posteriors});
  return tofro_call_health(call);
}

static void checkpoints_task(void *context, int64_t task, int worker) {
  hmm_segments *segments = context;
  hmm_call *call = segments->call;
  direction way = (direction)task;
  int64_t length = sequence_length(call, segments->sequence);
  int64_t first_met = way == FORWARD ? 0 : (length - 1) / segments->rows;
  chain_copy(call->model, segments->entering[way] + first_met * chain_size(call->model),
             call->model->graphs[way].entry);
  tofro_call_checkpoints(call, &segments->blocks[way], way, call->starts[segments->sequence],
                         length, segments->rows, segments->entering[way], RECORD_NOTHING, worker);
}

tofro_status tofro_segments_open(hmm_segments *segments, int64_t sequence) {
  hmm_call *call = segments->call;
  segments->sequence = sequence;
  tofro_parallel_for(sequence_length(call, sequence) > segments->rows ? call->threads : 1, 2,
                     checkpoints_task, segments);
  TRY(tofro_call_health(call));
  if (segments->blocks[FORWARD].invalid_row >= 0 || segments->blocks[BACKWARD].invalid_row >= 0)
    return tofro_call_diagnose(call, sequence);
  return TOFRO_OK;
}

tofro_status tofro_segments_compute(hmm_segments *segments, int64_t segment) {
  const hmm_call *call = segments->call;
  int64_t sequence = segments->sequence, done = segment * segments->rows;
  int64_t state = segment * chain_size(call->model);
  hmm_span span = {call->starts[sequence] + done,
                   min64(segments->rows, sequence_length(call, sequence) - done),
                   {segments->entering[FORWARD] + state, segments->entering[BACKWARD] + state},
                   1};
  span_outputs outputs = {.posteriors = segments->posteriors, .posteriors_from = span.first};
  return tofro_infer_segment(segments->work, sequence, &span, outputs, segments->log_likelihoods);
}
