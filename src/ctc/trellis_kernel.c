// The full alpha, beta and posterior tables of one CTC item, in float64. Compiled per instruction
// set. It takes the steps that the loss takes, over every state and with nothing left out.
#include "ctc/kernel.h"
#include "ctc/recursion.h"

typedef struct {
  const ctc_item *item;
  cell_range all;
  slot_map slots;
  target_lanes target;
  lane_int *slot_of;
  real *buffer;
  frame_info *frames;
  vec *table;
  cell *alpha, *beta;
  double *log_scales; // of the frames before each frame, and then of all
} trellis;

static trellis take_trellis(arena *memory, ctc_shape shape) {
  trellis made = {.all = {0, cells_per_row(shape)}};
  made.slots.class_of = ARENA_ARRAY(memory, lane_int, most_slot_vectors(shape) * LANES);
  made.target = target_take(memory, shape);
  made.slot_of = ARENA_ARRAY(memory, lane_int, shape.classes);
  made.buffer = ARENA_ARRAY(memory, real, shape.classes);
  made.frames = ARENA_ARRAY(memory, frame_info, shape.frames);
  made.table = ARENA_ARRAY(memory, vec, 2 * most_slot_vectors(shape));
  made.alpha = ARENA_ARRAY(memory, cell, made.all.end);
  made.beta = ARENA_ARRAY(memory, cell, made.all.end);
  made.log_scales = ARENA_ARRAY(memory, double, shape.frames + 1);
  return made;
}

static size_t memory_bytes(ctc_shape shape) {
  arena measure = {0};
  take_trellis(&measure, shape);
  return measure.used;
}

static frame_emissions emissions_of(const trellis *work, const real *scores, real peak) {
  table_fill(work->table, &work->slots, work->item->batch->input, scores, peak, 1);
  return emissions_at(work->table, 0, &work->slots, work->slots.vectors);
}

// Writes or adds the logs of a row, plus `offset`, to row t of a table.
INLINE void store_logs(const trellis *work, const cell *row, double offset, double *table,
                       int64_t t, bool add) {
  if (!table)
    return;
  int64_t states = 2 * work->item->shape.labels + 1;
  double *out = table + t * states;
  for (int64_t j = 0; j < work->all.end; j++) {
    vec logs[2] = {wide_log(row[j].blank) + offset, wide_log(row[j].label) + offset};
    for (int64_t s = 2 * j * LANES; s < min64(states, 2 * (j + 1) * LANES); s++)
      out[s] = logs[s % 2][s / 2 % LANES] + (add ? out[s] : 0);
  }
}

static void fill_with(double *table, int64_t count, double value) {
  for (int64_t i = 0; table && i < count; i++)
    table[i] = value;
}

// Turns logs of alpha * beta into shares of their sum.
static void normalise_posteriors(double *row, int64_t states) {
  double peak = -INFINITY, sum = 0;
  for (int64_t s = 0; s < states; s++)
    peak = row[s] > peak ? row[s] : peak;
  for (int64_t s = 0; s < states; s += LANES) {
    int64_t count = min64(LANES, states - s);
    vec share = vec_exp(vec_load_first(row + s, count, vec_splat(-INFINITY)) - peak);
    vec_store_first(row + s, count, share);
    sum += vec_sum(share);
  }
  for (int64_t s = 0; s < states; s++)
    row[s] /= sum;
}

static frame_totals run_forward(const trellis *work, tofro_ctc_tables *tables) {
  frame_totals totals = totals_start();
  row_start(work->alpha, work->all.end, 0);
  work->log_scales[0] = 0;
  for (int64_t t = 0, index = -1; t < work->item->shape.frames; t++) {
    index = item_next_frame(work->item, index);
    work->frames[t] = (frame_info){.index = index};
    const real *scores = row_read(score_rows(work->item), index, work->buffer);
    frame_group alone = {1, work->item->shape.classes, &work->frames[t], {scores}, {scores}};
    group_scan(&alone, work->item->batch->input, &totals);
    work->log_scales[t + 1] = totals_log_scale(&totals);
    alpha_step(work->alpha, work->all, work->target,
               emissions_of(work, scores, work->frames[t].peak), NULL);
    row_normalise(work->alpha, work->all);
    store_logs(work, work->alpha, work->log_scales[t + 1], tables->log_alpha, t, false);
    store_logs(work, work->alpha, 0, tables->posteriors, t, false);
  }
  return totals;
}

static void run_backward(const trellis *work, tofro_ctc_tables *tables) {
  int64_t frames = work->item->shape.frames, states = 2 * work->item->shape.labels + 1;
  for (int64_t t = frames - 1; t >= 0; t--) {
    store_logs(work, work->beta, work->log_scales[frames] - work->log_scales[t + 1],
               tables->log_beta, t, false);
    store_logs(work, work->beta, 0, tables->posteriors, t, true);
    if (tables->posteriors)
      normalise_posteriors(tables->posteriors + t * states, states);
    frame_info frame = work->frames[t];
    frame_emissions emissions =
        emissions_of(work, row_read(score_rows(work->item), frame.index, work->buffer), frame.peak);
    for (int64_t j = 0; j < work->all.end; j++)
      work->beta[j] = cell_multiply(work->beta[j], cell_emissions(emissions, work->target, j));
    row_depart(work->beta, work->all.end, work->target);
    row_normalise(work->beta, work->all);
  }
}

static void fill(const ctc_item *item, tofro_ctc_tables *tables, void *memory) {
  trellis work = take_trellis(&(arena){.base = memory}, item->shape);
  work.item = item;
  slots_assign(&work.slots, item, work.slot_of);
  target_fill(work.target, item, work.slot_of, false);
  int64_t entries = item->shape.frames * (2 * item->shape.labels + 1);

  frame_totals totals = run_forward(&work, tables);
  if (totals.not_a_number) {
    tables->status = TOFRO_CTC_ITEM_NOT_A_NUMBER;
    tables->loss = NAN;
    fill_with(tables->log_alpha, entries, NAN);
    fill_with(tables->log_beta, entries, NAN);
    fill_with(tables->posteriors, entries, NAN);
    return;
  }
  row_start(work.beta, work.all.end, item->shape.labels);
  row_depart(work.beta, work.all.end, work.target);
  wide likelihood = row_dot(work.alpha, work.beta, work.all.end);
  bool feasible = likelihood.exponent[0] > -WIDE_RANGE;
  tables->status = feasible ? TOFRO_CTC_ITEM_OK : TOFRO_CTC_ITEM_INFEASIBLE;
  tables->loss = feasible ? 0 - wide_log(likelihood)[0] - totals_log_scale(&totals) : INFINITY;
  run_backward(&work, tables);
  if (!feasible)
    fill_with(tables->posteriors, entries, 0);
}

const ctc_trellis_kernel FOR_THIS_ISA(tofro_ctc_trellis) = {memory_bytes, fill};
