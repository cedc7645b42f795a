// A path for each sequence, by any of the three decoders.
#include "hmm/best_path.h"
#include "hmm/segments.h"

// --- Viterbi ---

enum { SEQUENCES_PER_TASK = 4 };

typedef struct {
  hmm_call *call;
  const tofro_hmm_path *path;
  int64_t longest_alone; // longer sequences get all the threads, one after another
  path_finder *finders;  // per thread
  double *scores;
} viterbi_job;

static void short_sequences_task(void *context, int64_t task, int worker) {
  viterbi_job *job = context;
  const hmm_call *call = job->call;
  int64_t end = min64((task + 1) * SEQUENCES_PER_TASK, call->sequences);
  for (int64_t s = task * SEQUENCES_PER_TASK; s < end && !call->meter.stopped; s++)
    if (sequence_length(call, s) <= job->longest_alone) // a stop is seen in the meter
      (void)tofro_path_find(&job->finders[worker], call->starts[s], sequence_length(call, s),
                            &job->scores[s], worker);
}

static tofro_status decode_viterbi(hmm_call *call, const tofro_hmm_path *path) {
  path_finder shared = {
      .call = call, .path = path, .segment_rows = tofro_path_segment_rows(call->model)};
  viterbi_job job = {.call = call, .path = path, .longest_alone = call->longest};
  if (call->threads > 1)
    job.longest_alone =
        min64(call->data->rows / (4 * SEQUENCES_PER_TASK), shared.segment_rows) / call->threads;
  int64_t longest_short = 0, tasks = divide_up(call->sequences, SEQUENCES_PER_TASK);
  for (int64_t s = 0; s < call->sequences; s++)
    if (sequence_length(call, s) <= job.longest_alone)
      longest_short = max64(longest_short, sequence_length(call, s));
  job.scores = path->scores ? path->scores : POOL_ARRAY(&call->memory, double, call->sequences);
  job.finders = POOL_ARRAY(&call->memory, path_finder, call->threads);
  for (int i = 0; job.finders && i < min64(call->threads, tasks); i++) {
    job.finders[i] = shared;
    tofro_path_take(&job.finders[i], 1, longest_short);
  }
  if (call->longest > job.longest_alone)
    tofro_path_take(&shared, call->threads, call->longest);
  TRY(tofro_call_health(call));

  tofro_parallel_for(call->threads, tasks, short_sequences_task, &job);
  for (int64_t s = 0; s < call->sequences; s++) {
    if (sequence_length(call, s) > job.longest_alone)
      (void)tofro_path_find(&shared, call->starts[s], sequence_length(call, s), &job.scores[s], 0);
    TRY(tofro_call_health(call));
    if (job.scores[s] == -INFINITY)
      return tofro_call_diagnose(call, s);
  }
  return TOFRO_OK;
}

// --- Posterior decoding kept to legal edges ---
//
// This is Viterbi in a model with the same edges, all of weight 0, that reads posteriors as scores.

static double *zero_where_finite(const double *logs, int64_t count, pool *memory) {
  double *zeros = POOL_ARRAY(memory, double, count);
  for (int64_t i = 0; zeros && i < count; i++)
    zeros[i] = logs[i] > -INFINITY ? 0 : -INFINITY;
  return zeros;
}

static tofro_status make_edge_model(hmm_call *call, tofro_hmm *edges, hmm_factor *factor) {
  const tofro_hmm *model = call->model;
  *edges = *model;
  edges->symbol_table = (weight_forms){0};
  edges->log_transition_scale = 0;
  edges->best_empty_path = model->best_empty_path > -INFINITY ? 0 : -INFINITY;
  edges->columns = model->emitting;
  edges->factors = factor;
  edges->spec.emission_count = 1;
  hmm_graph *graph = &edges->graphs[FORWARD];
  graph->weights.log = zero_where_finite(graph->weights.log, graph->weight_count, &call->memory);
  for (direction way = FORWARD; way <= BACKWARD; way++)
    edges->graphs[way].best_entry =
        zero_where_finite(model->graphs[way].best_entry, model->padded, &call->memory);
  tofro_emission scores = {.family = "scores", .columns = model->emitting};
  return tofro_factor_shape(factor, &scores, model->emitting, &call->memory, call->error);
}

// Leaves a column per emitting state. A state that the data rule out is ruled out of the path.
static tofro_status fetch_posteriors(void *context, int64_t segment) {
  hmm_segments *segments = context;
  const tofro_hmm *model = segments->call->model;
  TRY(tofro_segments_compute(segments, segment));
  int64_t left = sequence_length(segments->call, segments->sequence) - segment * segments->rows;
  double *values = segments->posteriors;
  for (int64_t t = 0; t < min64(left, segments->rows); t++)
    for (int64_t node = 0; node < model->emitting; node++) {
      double posterior = values[t * model->spec.states + model->state_of[node]];
      values[t * model->emitting + node] = posterior > 0 ? posterior : -INFINITY;
    }
  return TOFRO_OK;
}

static tofro_status find_legal_paths(hmm_segments *segments, hmm_call *over_edges,
                                     const tofro_hmm_path *path) {
  hmm_call *call = segments->call;
  path_finder finder = {over_edges, path, fetch_posteriors, segments,
                        .segment_rows = segments->rows};
  tofro_path_take(&finder, over_edges->threads, call->longest);
  TRY(tofro_call_health(over_edges));
  for (int64_t s = 0; s < call->sequences; s++) {
    double score;
    if (sequence_length(call, s) > 0)
      TRY(tofro_segments_open(segments, s));
    TRY(tofro_path_find(&finder, call->starts[s], sequence_length(call, s), &score, 0));
    if (score == -INFINITY)
      return tofro_call_diagnose(call, s);
    if (path->scores)
      path->scores[s] = score;
  }
  return TOFRO_OK;
}

static tofro_status decode_legal(hmm_call *call, const tofro_hmm_path *path) {
  hmm_segments segments = {0};
  tofro_hmm edges;
  hmm_factor factor;
  TRY(make_edge_model(call, &edges, &factor));
  TRY(tofro_segments_take(&segments, call));
  tofro_hmm_data scores = {.values = segments.posteriors,
                           .dtype = TOFRO_FLOAT64,
                           .rows = min64(segments.rows, call->longest),
                           .columns = edges.columns};
  tofro_options options = {.threads = call->threads, .isa = tofro_isa_name(call->meter.options)};
  hmm_call over_edges;
  tofro_status status = tofro_call_open(&over_edges, &edges, &scores, 1, &options, call->error);
  if (status == TOFRO_OK)
    status = find_legal_paths(&segments, &over_edges, path);
  return tofro_call_close(&over_edges, status);
}

tofro_status tofro_hmm_decode(const tofro_hmm *model, const tofro_hmm_data *data,
                              tofro_hmm_decoder decoder, const tofro_hmm_path *path,
                              const tofro_options *options, tofro_error *error) {
  if ((unsigned)decoder > TOFRO_LEGAL_POSTERIOR_DECODING)
    return FAIL_INVALID(error, "unknown decoder %d", (int)decoder);
  if (!dtype_is_integer(path->dtype) || (path->dtype == TOFRO_UINT8 && model->spec.states > 256))
    return FAIL_INVALID(error, "the path needs an integer type that holds every state's number");
  if (decoder == TOFRO_POSTERIOR_DECODING)
    return tofro_infer(model, data, (span_outputs){.most_probable = path}, NULL, NULL, options,
                       error);
  hmm_call call;
  int passes = decoder == TOFRO_VITERBI ? 1 + (data->rows > tofro_path_segment_rows(model)) : 8;
  tofro_status status = tofro_call_open(&call, model, data, passes, options, error);
  if (status == TOFRO_OK)
    status = decoder == TOFRO_VITERBI ? decode_viterbi(&call, path) : decode_legal(&call, path);
  return tofro_call_close(&call, status);
}
