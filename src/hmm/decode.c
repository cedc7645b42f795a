// A path for each sequence, by any of the three decoders.
#include "hmm/best_path.h"
#include "hmm/segments.h"
#include "hmm/short_batch.h"

// --- Viterbi ---

// What one thread needs for sequences that it does alone.
typedef struct {
  path_finder finder;
  hmm_block batch_block;
  double *scratch;
  uint8_t *nodes; // per row of a batch
} viterbi_seat;

typedef struct {
  hmm_call *call;
  const tofro_hmm_path *path;
  int64_t longest_alone; // longer sequences get all the threads, one after another
  int64_t sequences_per_task;
  viterbi_seat *seats;
  double *scores;
} viterbi_job;

static bool is_shared(const viterbi_job *job, int64_t sequence) {
  return sequence_length(job->call, sequence) > job->longest_alone &&
         !goes_in_a_lane(job->call, sequence);
}

// Returns false if a value is bad.
static bool decode_batch(const viterbi_job *job, viterbi_seat *seat, const short_batch *batch) {
  const hmm_call *call = job->call;
  hmm_block *block = &seat->batch_block;
  if (!tofro_batch_load(call, batch, block))
    return false;
  for (int at = 0; at < batch->count; at += call->viterbi->lanes) {
    strip_rows strips = tofro_batch_strips(call, batch, at, call->viterbi->lanes);
    double scores[SLICE];
    call->viterbi->run_strips(block, &strips, scores, seat->nodes, seat->scratch);
    for (int lane = 0; lane < strips.count; lane++)
      job->scores[batch->first + batch->by_length[at + lane]] =
          scores[lane] + (double)(strips.length[lane] - 1) * call->model->log_transition_scale;
  }
  const tofro_hmm_path path = *job->path;
  const uint8_t *restrict states = seat->nodes; // a dense model has no silent states
  for (int64_t t = 0, first = block->first, count = block->count; t < count; t++)
    path_store(&path, first + t, states[t]);
  return true;
}

static void own_sequences_task(void *context, int64_t task, int worker) {
  viterbi_job *job = context;
  hmm_call *call = job->call;
  viterbi_seat *seat = &job->seats[worker];
  int64_t end = min64((task + 1) * job->sequences_per_task, call->sequences);
  for (int64_t s = task * job->sequences_per_task; s < end && !call->meter.stopped;) {
    short_batch batch = tofro_batch_find(call, s, end);
    int64_t next = s + max64(batch.count, 1);
    if (batch.count > 0 && decode_batch(job, seat, &batch)) {
      count_rows(call, worker, seat->batch_block.count);
      s = next;
    }
    for (; s < next; s++)
      if (!is_shared(job, s)) // a stop is seen in the meter
        (void)tofro_path_find(&seat->finder, call->starts[s], sequence_length(call, s),
                              &job->scores[s], worker);
  }
}

static void take_seats(viterbi_job *job, const path_finder *like, int64_t count) {
  hmm_call *call = job->call;
  int64_t longest = 0, batch_rows = 0;
  for (int64_t s = 0; s < call->sequences; s++) {
    longest = is_shared(job, s) ? longest : max64(longest, sequence_length(call, s));
    batch_rows += goes_in_a_lane(call, s) ? sequence_length(call, s) : 0;
  }
  batch_rows = min64(batch_rows, MOST_BATCH_ROWS);
  job->seats = POOL_ARRAY(&call->memory, viterbi_seat, count);
  for (viterbi_seat *seat = job->seats; seat && seat < job->seats + count; seat++) {
    seat->finder = *like;
    tofro_path_take(&seat->finder, 1, longest);
    if (batch_rows == 0)
      continue;
    block_take(&seat->batch_block, call, batch_rows, false);
    seat->scratch =
        POOL_ARRAY(&call->memory, double, min64(longest, LONGEST_SHORT) * (SLICE + 1) * SLICE);
    seat->nodes = POOL_ARRAY(&call->memory, uint8_t, batch_rows);
  }
}

static tofro_status decode_viterbi(hmm_call *call, const tofro_hmm_path *path) {
  enum { FEWEST_PER_TASK = 4, TASKS_PER_THREAD = 4 };
  path_finder shared = {
      .call = call, .path = path, .segment_rows = tofro_path_segment_rows(call->model)};
  viterbi_job job = {.call = call, .path = path, .longest_alone = call->longest};
  bool are_mostly_short = call->data->rows <= LONGEST_SHORT * call->sequences;
  job.sequences_per_task =
      are_mostly_short && call->model->padded == SLICE ? MOST_BATCH_SEQUENCES : FEWEST_PER_TASK;
  if (call->threads > 1)
    job.longest_alone =
        min64(call->data->rows / (TASKS_PER_THREAD * FEWEST_PER_TASK), shared.segment_rows) /
        call->threads;
  int64_t tasks = divide_up(call->sequences, job.sequences_per_task);
  job.scores = path->scores ? path->scores : POOL_ARRAY(&call->memory, double, call->sequences);
  take_seats(&job, &shared, min64(call->threads, tasks));
  if (call->longest > shared.segment_rows)
    call->meter.total *= 2; // it is swept twice
  if (call->longest > job.longest_alone)
    tofro_path_take(&shared, call->threads, call->longest);
  TRY(tofro_call_health(call));

  tofro_parallel_for(call->threads, tasks, own_sequences_task, &job);
  for (int64_t s = 0; s < call->sequences; s++) {
    if (is_shared(&job, s))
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
  if (!model || !path)
    return FAIL_INVALID(error, "the model or the path is NULL");
  if ((unsigned)decoder > TOFRO_LEGAL_POSTERIOR_DECODING)
    return FAIL_INVALID(error, "unknown decoder %d", (int)decoder);
  if (!dtype_is_integer(path->dtype) || (path->dtype == TOFRO_UINT8 && model->spec.states > 256))
    return FAIL_INVALID(error, "the path needs an integer type that holds every state's number");
  if (decoder == TOFRO_POSTERIOR_DECODING)
    return tofro_infer(model, data, (span_outputs){.most_probable = path}, NULL, NULL, options,
                       error);
  hmm_call call;
  int passes = decoder == TOFRO_VITERBI ? 1 : 8;
  tofro_status status = tofro_call_open(&call, model, data, passes, options, error);
  if (status == TOFRO_OK)
    status = decoder == TOFRO_VITERBI ? decode_viterbi(&call, path) : decode_legal(&call, path);
  return tofro_call_close(&call, status);
}
