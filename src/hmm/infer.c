// Sequences are dealt out in units: runs of short ones, or a long one alone. Each unit has counts
// of its own, which are added up in order, so no sum depends on how many threads there are.
#include "hmm/infer.h"
#include "hmm/strips.h"
#include "hmm/totals.h"

typedef struct {
  int64_t first, end; // sequences
  hmm_span span;      // the one in progress
  bool is_done;       // whether strips have done all of it
  bool goes_on;       // whether that has posteriors to finish
  int64_t failed;     // the sequence that had no answer, or -1
  double *totals[2];  // by side
  bool used_right_side;
  double weighted_log_likelihood;
} work_unit;

struct hmm_inference {
  hmm_call *call;
  span_seat *seats;
  int64_t seat_count;
  work_unit *units; // a wave of them
  int64_t unit_capacity;
  double *totals; // of all finished units
  int64_t totals_size;
  double weighted_log_likelihood;
  double *log_likelihoods;
  const hmm_span *segment; // if set, it stands in for the one sequence being run
};

hmm_inference *tofro_infer_take(hmm_call *call, int64_t longest, span_outputs outputs) {
  enum { MOST_TOTALS = 1 << 21, UNITS_PER_THREAD = 64 };
  hmm_inference *work = POOL_ZEROS(&call->memory, hmm_inference, 1);
  if (!work)
    return NULL;
  work->call = call;
  work->totals_size = outputs.counts ? tofro_totals_size(call) : 0;
  work->seat_count = min64(call->threads, call->sequences);
  int64_t per_thread =
      min64(UNITS_PER_THREAD, 1 + MOST_TOTALS / call->threads / (work->totals_size + 1));
  work->unit_capacity = min64(call->threads > 1 ? call->threads * per_thread : 1, call->sequences);
  work->seats = POOL_ARRAY(&call->memory, span_seat, work->seat_count);
  work->units = POOL_ARRAY(&call->memory, work_unit, work->unit_capacity);
  work->totals = POOL_ZEROS(&call->memory, double, work->totals_size);
  for (int64_t s = 0; s < work->seat_count && !call->memory.failed; s++)
    tofro_span_take(&work->seats[s], call, longest, outputs);
  int64_t sides = span_splits(call, longest) ? 2 : 1;
  double *totals = tofro_pool_take(&call->memory, work->unit_capacity * sides,
                                   (size_t)work->totals_size * sizeof(double));
  for (int64_t u = 0; totals && u < work->unit_capacity; u++) {
    work->units[u].totals[FORWARD] = totals + u * sides * work->totals_size;
    work->units[u].totals[BACKWARD] = totals + ((u + 1) * sides - 1) * work->totals_size;
  }
  return call->memory.failed ? NULL : work;
}

static void clear_totals(const hmm_inference *work, work_unit *unit, span_seat *seat,
                         direction side) {
  memset(unit->totals[side], 0, (size_t)work->totals_size * sizeof(double));
  if (work->totals_size > 0)
    seat->sides[side].totals = tofro_totals_open(work->call->model, unit->totals[side]);
}

static hmm_span whole_sequence(const hmm_call *call, int64_t sequence) {
  const hmm_graph *graphs = call->model->graphs;
  return (hmm_span){call->starts[sequence],
                    sequence_length(call, sequence),
                    {graphs[FORWARD].entry, graphs[BACKWARD].entry},
                    call->data->weights ? call->data->weights[sequence] : 1};
}

static void begin_sequence(const hmm_inference *work, work_unit *unit, span_seat *seat,
                           int64_t sequence) {
  const hmm_call *call = work->call;
  unit->span = work->segment ? *work->segment : whole_sequence(call, sequence);
  unit->is_done = false;
  if (!unit->used_right_side && span_splits(call, unit->span.length)) {
    unit->used_right_side = true;
    clear_totals(work, unit, seat, BACKWARD);
  }
  tofro_span_begin(seat, unit->span);
  tofro_strips_begin(seat);
}

// A span that goes by strips is alone in its unit, so a failed try can take all the totals with it.
static void settle_strips(const hmm_inference *work, work_unit *unit, span_seat *seat) {
  unit->is_done = tofro_strips_settle(seat);
  for (direction side = FORWARD; !unit->is_done && side <= BACKWARD; side++) {
    clear_totals(work, unit, seat, side);
    seat->sides[side].right_states = 0;
  }
}

static void write_zero_posteriors(const span_seat *seat) {
  int64_t states = seat->call->model->spec.states;
  if (seat->outputs.posteriors)
    memset(seat->outputs.posteriors + (seat->span.first - seat->outputs.posteriors_from) * states,
           0, (size_t)(seat->span.length * states) * sizeof(double));
}

// After the sweeps: reports the likelihood, and decides whether the sequence goes on or has failed.
static void settle_sequence(const hmm_inference *work, work_unit *unit, span_seat *seat,
                            int64_t sequence) {
  const hmm_call *call = work->call;
  int64_t length = sequence_length(call, sequence);
  unit->goes_on = false;
  if (call->meter.stopped || (length > 0 && !unit->is_done && !tofro_span_meet(seat))) {
    unit->failed = sequence;
    return;
  }
  double log_likelihood =
      length > 0 ? seat->log_likelihood + (double)(length - 1) * call->model->log_transition_scale
                 : empty_log_likelihood(call);
  if (work->log_likelihoods)
    work->log_likelihoods[sequence] = log_likelihood;
  if (!wants_posteriors(seat->outputs))
    return;
  if (log_likelihood > -INFINITY) {
    unit->goes_on = length > 0 && !unit->is_done;
    unit->weighted_log_likelihood += unit->span.weight * log_likelihood;
    if (length == 0 && seat->outputs.counts && call->model->spec.end)
      call->sums->count_empty(&seat->middle_block, unit->span.weight, seat->sides[FORWARD].totals);
  } else if (unit->span.weight == 0 && !seat->outputs.most_probable) {
    write_zero_posteriors(seat);
  } else {
    unit->failed = sequence;
  }
}

static void report_right_states(const span_seat *seat, int64_t sequence) {
  const tofro_hmm_path *path = seat->outputs.most_probable;
  if (path && path->scores)
    path->scores[sequence] = seat->sides[FORWARD].right_states + seat->sides[BACKWARD].right_states;
}

// Takes a sequence from beginning to end on this thread.
static void run_sequence(const hmm_inference *work, work_unit *unit, span_seat *seat,
                         int64_t sequence, int worker) {
  begin_sequence(work, unit, seat, sequence);
  while (seat->warm_up && !unit->is_done) {
    tofro_strips_run(seat, FORWARD, worker);
    tofro_strips_run(seat, BACKWARD, worker);
    settle_strips(work, unit, seat);
  }
  for (direction side = FORWARD; side <= BACKWARD && unit->span.length > 0 && !unit->is_done;
       side++)
    tofro_span_sweep(seat, side, worker);
  settle_sequence(work, unit, seat, sequence);
  for (direction side = FORWARD; side <= BACKWARD && unit->goes_on; side++)
    tofro_span_finish(seat, side, worker);
  report_right_states(seat, sequence);
}

static void run_batch(const hmm_inference *work, work_unit *unit, span_seat *seat,
                      const short_batch *batch, int worker) {
  double log_likelihoods[MOST_BATCH_SEQUENCES];
  uint64_t failed = tofro_strips_run_short(seat, batch, log_likelihoods);
  for (int i = 0; i < batch->count && unit->failed < 0; i++) {
    int64_t sequence = batch->first + i;
    if (failed >> i & 1) {
      run_sequence(work, unit, seat, sequence, worker);
      continue;
    }
    seat->span = unit->span = whole_sequence(work->call, sequence);
    seat->log_likelihood = log_likelihoods[i];
    unit->is_done = true;
    settle_sequence(work, unit, seat, sequence);
    if (wants_posteriors(seat->outputs)) {
      seat->sides[FORWARD].right_states = seat->sides[BACKWARD].right_states = 0;
      tofro_strips_deliver_short(seat);
      report_right_states(seat, sequence);
    }
  }
  count_rows(work->call, worker,
             passes_for(seat->outputs) * seat->sides[FORWARD].strips.block.count);
}

static void whole_unit_task(void *context, int64_t task, int worker) {
  hmm_inference *work = context;
  work_unit *unit = &work->units[task];
  span_seat *seat = &work->seats[worker];
  clear_totals(work, unit, seat, FORWARD);
  for (int64_t sequence = unit->first; sequence < unit->end && unit->failed < 0;) {
    short_batch batch = tofro_batch_find(work->call, sequence, unit->end);
    if (batch.count > 0 && !work->segment) {
      run_batch(work, unit, seat, &batch, worker);
      sequence += batch.count;
    } else {
      run_sequence(work, unit, seat, sequence++, worker);
    }
  }
}

static void strips_side_task(void *context, int64_t task, int worker) {
  hmm_inference *work = context;
  if (work->seats[task / 2].warm_up)
    tofro_strips_run(&work->seats[task / 2], (direction)(task % 2), worker);
}

static void sweep_side_task(void *context, int64_t task, int worker) {
  hmm_inference *work = context;
  if (!work->units[task / 2].is_done)
    tofro_span_sweep(&work->seats[task / 2], (direction)(task % 2), worker);
}

static void settle_task(void *context, int64_t task, int worker) {
  hmm_inference *work = context;
  (void)worker;
  settle_sequence(work, &work->units[task], &work->seats[task], work->units[task].first);
}

static void finish_side_task(void *context, int64_t task, int worker) {
  hmm_inference *work = context;
  if (work->units[task / 2].goes_on)
    tofro_span_finish(&work->seats[task / 2], (direction)(task % 2), worker);
}

// Each unit is one sequence, and has a seat to itself.
static void run_by_sides(hmm_inference *work, int64_t count) {
  for (int64_t u = 0; u < count; u++) {
    clear_totals(work, &work->units[u], &work->seats[u], FORWARD);
    begin_sequence(work, &work->units[u], &work->seats[u], work->units[u].first);
  }
  for (bool trying = true; trying;) {
    tofro_parallel_for(work->call->threads, 2 * count, strips_side_task, work);
    trying = false;
    for (int64_t u = 0; u < count; u++) {
      if (work->seats[u].warm_up)
        settle_strips(work, &work->units[u], &work->seats[u]);
      trying |= work->seats[u].warm_up > 0;
    }
  }
  tofro_parallel_for(work->call->threads, 2 * count, sweep_side_task, work);
  tofro_parallel_for(1, count, settle_task, work); // which treats subnormals as the others do
  if (wants_posteriors(work->seats->outputs))
    tofro_parallel_for(work->call->threads, 2 * count, finish_side_task, work);
  for (int64_t u = 0; u < count; u++)
    report_right_states(&work->seats[u], work->units[u].first);
}

// Whether a sequence is so large a share of the work that one thread should not have it alone.
static bool goes_by_sides(const hmm_inference *work, int64_t sequence, int64_t all_rows) {
  const hmm_call *call = work->call;
  int64_t length = work->segment ? work->segment->length : sequence_length(call, sequence);
  return call->threads > 1 && span_splits(call, length) &&
         (work->segment ||
          (length > all_rows / 4 / call->threads && !goes_in_a_lane(call, sequence)));
}

static int64_t unit_end(const hmm_call *call, int64_t first, int64_t end) {
  enum { FEWEST_ROWS = 256 }; // or adding up the unit's counts would cost more than making them
  enum { LEAST_WORK = 1 << 17 };
  int64_t next = first + 1;
  for (; next < end && !span_splits(call, sequence_length(call, first)) &&
         !span_splits(call, sequence_length(call, next));
       next++) {
    int64_t rows = call->starts[next] - call->starts[first] + 8 * (next - first);
    if (rows >= FEWEST_ROWS && rows * call->step_work >= LEAST_WORK && (next - first) % SLICE == 0)
      break;
  }
  return next;
}

static void add_totals(hmm_inference *work, const double *totals) {
  for (int64_t i = 0; i < work->totals_size; i++)
    work->totals[i] += totals[i];
}

tofro_status tofro_infer_sequences(hmm_inference *work, int64_t first, int64_t end,
                                   span_outputs outputs, double *log_likelihoods) {
  hmm_call *call = work->call;
  int64_t all_rows = call->starts[end] - call->starts[first];
  work->log_likelihoods = log_likelihoods;
  for (int64_t s = 0; s < work->seat_count; s++)
    work->seats[s].outputs = outputs;
  while (first < end) {
    bool by_sides = goes_by_sides(work, first, all_rows);
    int64_t count = 0, room = by_sides ? work->seat_count : work->unit_capacity;
    for (; count < room && first < end && goes_by_sides(work, first, all_rows) == by_sides;
         count++) {
      work_unit *unit = &work->units[count];
      *unit = (work_unit){.first = first,
                          .end = unit_end(call, first, end),
                          .failed = -1,
                          .totals = {unit->totals[FORWARD], unit->totals[BACKWARD]}};
      first = unit->end;
    }
    if (by_sides)
      run_by_sides(work, count);
    else
      tofro_parallel_for(call->threads, count, whole_unit_task, work);
    TRY(tofro_call_health(call));
    for (const work_unit *unit = work->units; unit < work->units + count; unit++) {
      if (unit->failed >= 0)
        return tofro_call_diagnose(call, unit->failed);
      work->weighted_log_likelihood += unit->weighted_log_likelihood;
      add_totals(work, unit->totals[FORWARD]);
      if (unit->used_right_side)
        add_totals(work, unit->totals[BACKWARD]);
    }
  }
  return TOFRO_OK;
}

tofro_status tofro_infer_segment(hmm_inference *work, int64_t sequence, const hmm_span *segment,
                                 span_outputs outputs, double *log_likelihoods) {
  work->segment = segment;
  tofro_status status =
      tofro_infer_sequences(work, sequence, sequence + 1, outputs, log_likelihoods);
  work->segment = NULL;
  return status;
}

static tofro_status infer_all(hmm_call *call, span_outputs outputs, double *log_likelihoods,
                              double *statistics) {
  hmm_inference *work = tofro_infer_take(call, call->longest, outputs);
  if (!work)
    return FAIL_NO_MEMORY(call->error);
  TRY(tofro_infer_sequences(work, 0, call->sequences, outputs, log_likelihoods));
  if (statistics) {
    statistics[call->model->layout.log_likelihood] += work->weighted_log_likelihood;
    tofro_totals_export(call, work->totals, statistics);
  }
  return TOFRO_OK;
}

tofro_status tofro_infer(const tofro_hmm *model, const tofro_hmm_data *data, span_outputs outputs,
                         double *log_likelihoods, double *statistics, const tofro_options *options,
                         tofro_error *error) {
  hmm_call call;
  tofro_status status = tofro_call_open(&call, model, data, passes_for(outputs), options, error);
  if (status == TOFRO_OK)
    status = infer_all(&call, outputs, log_likelihoods, statistics);
  return tofro_call_close(&call, status);
}

tofro_status tofro_hmm_score(const tofro_hmm *model, const tofro_hmm_data *data,
                             double *log_likelihoods, const tofro_options *options,
                             tofro_error *error) {
  return tofro_infer(model, data, (span_outputs){0}, log_likelihoods, NULL, options, error);
}

tofro_status tofro_hmm_accumulate(const tofro_hmm *model, const tofro_hmm_data *data,
                                  double *statistics, double *posteriors,
                                  const tofro_options *options, tofro_error *error) {
  return tofro_infer(model, data, (span_outputs){.posteriors = posteriors, .counts = true}, NULL,
                     statistics, options, error);
}
