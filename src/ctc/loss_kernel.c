// CTC loss, gradient and posteriors of one item. Compiled per instruction set and type.
//
// Method. The item is cut at its middle frame. The second half, with frames and labels reversed, is
// the same problem as the first, and its alpha is the first half's beta. Each half sweeps alpha
// towards the middle over the band of reachable states, keeping a checkpoint per block of frames.
// Where they meet, the sum of alpha * beta is the likelihood. Each half then runs beta back out,
// block by block, replaying alpha from the checkpoint. By then the posteriors are known at the
// block's edge, so only the narrow window of states that carry any is visited. The last block of a
// sweep is recorded and needs no replay, and a small item has one block per half.
//
// Range. Leaving out a state changes no posterior by more than that state's own, which is below
// NEGLIGIBLE. Float32 holds likelihoods down to about 2^-WIDE_RANGE; see meet().
#include "ctc/kernel.h"
#include "ctc/output.h"

#define NEGLIGIBLE BY_PRECISION(0x1p-40F, 0x1p-70)

enum { STRETCH = STEPS_BETWEEN_NORMALISING };

// Along a confident path the mantissa would stay near 1, and like frames would round the same way
// every time. A factor on every fourth frame keeps it moving, so that the errors cancel.
#define DITHER BY_PRECISION(0.809017F, 1)
enum { DITHER_PERIOD = 4 };
INLINE real dither_at(int64_t frame) {
  return frame % DITHER_PERIOD == DITHER_PERIOD - 1 ? DITHER : (real)1;
}

typedef struct {
  int64_t frame_count, block_frames, block_count, blocks_swept;
  frame_info *frames; // in the order of the sweep
  target_lanes target;
  cell *checkpoints; // alpha before each block, then at the middle
  vec *tables;       // the emissions of one block
  cell *arrivals;    // alpha before the emission in that block, in rows as wide as its window
  cell *beta;
  frame_totals totals;
} item_half;

typedef struct {
  const ctc_item *item;
  int64_t cells;
  slot_map slots;
  item_half halves[2];
  real likelihood_exponent;
} item_state;

typedef struct {
  void *buffer; // a group of converted rows or, while preparing, each class's slot
  cell *alpha;  // one row
  posterior_tile *tile;
} scratch_space;

// --- Memory ---

static int64_t first_half_frames(int64_t frames) {
  return min64(frames, round_up(divide_up(frames, 2), STRETCH));
}

// Blocks of about sqrt(frames) / 2 keep memory below quadratic and a block in cache.
static int64_t usual_block_frames(int64_t frames) {
  return round_up((int64_t)(sqrt((double)frames) / 2) + 1, STRETCH);
}

// The vectors that a frame of a block takes: its emission table and its arrivals.
static int64_t vectors_per_frame(ctc_shape shape) {
  return 2 * most_slot_vectors(shape) +
         (int64_t)(sizeof(cell) / sizeof(vec)) * cells_per_row(shape);
}

// The vectors set aside for a block: enough for the whole half if that fits the first-level cache
// or nearly, unless a large vocabulary makes the replay too small a cost to spend memory on.
static int64_t block_vectors(ctc_shape shape) {
  enum { WHOLE_HALF_BYTES = 96 << 10, LARGE_VOCABULARY = 512 };
  int64_t frames = first_half_frames(shape.frames), per_frame = vectors_per_frame(shape);
  int64_t for_whole = shape.classes < LARGE_VOCABULARY ? WHOLE_HALF_BYTES / VEC_BYTES : 0;
  return min64(frames * per_frame, max64(for_whole, usual_block_frames(frames) * per_frame));
}

static int64_t block_frames_for(ctc_shape shape) {
  int64_t frames = first_half_frames(shape.frames);
  bool whole = frames > 0 && frames * vectors_per_frame(shape) <= block_vectors(shape);
  return whole ? frames : usual_block_frames(frames);
}

// At least the number of blocks, and never less for more frames.
static int64_t most_blocks_for(int64_t frames) {
  return min64(divide_up(frames, STRETCH), (int64_t)(2 * sqrt((double)frames)) + 1);
}

// The state is the first thing in an item's memory.
static item_state take_state(arena *memory, ctc_shape shape) {
  ARENA_ARRAY(memory, item_state, 1);
  item_state state = {.cells = cells_per_row(shape)};
  state.slots.class_of = ARENA_ARRAY(memory, lane_int, most_slot_vectors(shape) * LANES);
  int64_t frames = first_half_frames(shape.frames);
  for (int h = 0; h < 2; h++) {
    item_half *half = &state.halves[h];
    half->frames = ARENA_ARRAY(memory, frame_info, frames);
    half->target = target_take(memory, shape);
    half->checkpoints = ARENA_ARRAY(memory, cell, (most_blocks_for(frames) + 1) * state.cells);
    half->tables = ARENA_ARRAY(memory, vec, block_vectors(shape));
    half->beta = ARENA_ARRAY(memory, cell, state.cells);
  }
  return state;
}

static scratch_space take_scratch(arena *memory, ctc_shape shape) {
  int64_t cells = cells_per_row(shape);
  scratch_space scratch;
  scratch.tile = ARENA_ARRAY(memory, posterior_tile, 1);
  vec *by_slot = ARENA_ARRAY(memory, vec, most_slot_vectors(shape) * LANES);
  vec(*labels)[LANES] = arena_take(memory, cells, sizeof *labels);
  scratch.alpha = ARENA_ARRAY(memory, cell, cells);
  scratch.buffer = ARENA_ARRAY(memory, real, group_reals(shape.classes));
  if (scratch.tile) {
    scratch.tile->by_slot = by_slot;
    scratch.tile->labels = labels;
  }
  return scratch;
}

static size_t memory_bytes(ctc_shape shape) {
  arena measure = {0};
  take_state(&measure, shape);
  return measure.used;
}

static size_t scratch_bytes(ctc_shape shape) {
  arena measure = {0};
  take_scratch(&measure, shape);
  return measure.used;
}

static cell *middle_alpha(const item_state *state, const item_half *half) {
  return half->checkpoints + half->block_count * state->cells;
}

static void prepare(const ctc_item *item, void *memory, void *scratch_memory) {
  item_state *state = memory;
  *state = take_state(&(arena){.base = memory}, item->shape);
  state->item = item;
  lane_int *slot_of = take_scratch(&(arena){.base = scratch_memory}, item->shape).buffer;
  slots_assign(&state->slots, item, slot_of);

  int64_t frames = item->shape.frames, middle = first_half_frames(frames);
  for (int h = 0; h < 2; h++) {
    item_half *half = &state->halves[h];
    half->frame_count = h == 0 ? middle : frames - middle;
    half->block_frames = block_frames_for(item->shape);
    half->arrivals = (cell *)(half->tables + half->block_frames * 2 * state->slots.vectors);
    half->block_count = divide_up(half->frame_count, half->block_frames);
    target_fill(half->target, item, slot_of, h == 1);
    half->totals = totals_start();
    row_start(middle_alpha(state, half), state->cells, 0);
  }
  for (int64_t t = 0, index = -1; t < frames; t++) {
    index = item_next_frame(item, index);
    frame_info *frame =
        t < middle ? &state->halves[0].frames[t] : &state->halves[1].frames[frames - 1 - t];
    *frame = (frame_info){.index = index};
  }
}

// --- Blocks ---

typedef struct {
  frame_info *frames;
  int64_t frame_count;
  cell_range band; // the cells that some path from start to end visits in this block
  cell *checkpoint;
} frame_block;

static frame_block block_at(const item_state *state, const item_half *half, int64_t index) {
  ctc_shape shape = state->item->shape;
  int64_t start = index * half->block_frames;
  int64_t end = min64(start + half->block_frames, half->frame_count);
  int64_t lowest = max64(0, shape.labels - 1 - (shape.frames - start));
  int64_t highest = min64(shape.labels, end - 1);
  return (frame_block){.frames = half->frames + start,
                       .frame_count = end - start,
                       .band = {lowest / LANES, highest / LANES + 1},
                       .checkpoint = half->checkpoints + index * state->cells};
}

INLINE void run_alpha_for(int64_t vectors, cell *alpha, cell_range range, int64_t frame_count,
                          target_lanes target, slot_map slots, const vec *tables, cell *arrivals) {
  for (int64_t t = 0; t < frame_count; t++) {
    alpha_step(alpha, range, target, emissions_at(tables, t, &slots, vectors),
               arrivals ? arrivals + t * (range.end - range.first) : NULL);
    if ((t + 1) % STRETCH == 0 || t + 1 == frame_count)
      row_normalise(alpha, range);
  }
}

// Moves alpha through a block. Tables of one or two vectors get loops of their own, in which they
// stay in registers.
INLINE void run_alpha(cell *alpha, cell_range range, int64_t frame_count, target_lanes target,
                      const slot_map *slots, const vec *tables, cell *arrivals) {
  if (LOOKUP_VECTORS && slots->vectors == 1)
    run_alpha_for(1, alpha, range, frame_count, target, *slots, tables, arrivals);
  else if (LOOKUP_VECTORS && slots->vectors == 2)
    run_alpha_for(2, alpha, range, frame_count, target, *slots, tables, arrivals);
  else
    run_alpha_for(slots->vectors, alpha, range, frame_count, target, *slots, tables, arrivals);
}

static void run_alpha_recorded(const item_state *state, const item_half *half, cell *alpha,
                               cell_range range, int64_t frame_count) {
  run_alpha(alpha, range, frame_count, half->target, &state->slots, half->tables, half->arrivals);
}

// --- Towards the middle ---

// Scans the block's frames and fills their emission tables.
static void read_block(const item_state *state, item_half *half, frame_block block,
                       const scratch_space *scratch) {
  const item_rows rows = score_rows(state->item);
  const slot_map slots = state->slots;
  const tofro_ctc_input input = state->item->batch->input;
  const frame_info *last = half->frames + half->frame_count - 1;
  int64_t step = group_rows(rows.classes);
  frame_totals totals = half->totals;
  frame_group group;
  group.classes = rows.classes;
  for (int64_t t = 0; t < block.frame_count; t += step) {
    group.frames = block.frames + t;
    group.count = min64(step, block.frame_count - t);
    for (int64_t i = 0; i < group.count; i++) {
      const frame_info *frame = group.frames + i;
      group.scores[i] = row_read(rows, frame->index, (real *)scratch->buffer + i * rows.classes);
      group.upcoming[i] = row_address(rows, frame[min64(step, last - frame)].index);
    }
    group_scan(&group, input, &totals);
    for (int64_t i = 0; i < group.count; i++)
      table_fill(half->tables + (t + i) * 2 * slots.vectors, &slots, input, group.scores[i],
                 group.frames[i].peak, dither_at(t + i));
  }
  half->totals = totals;
}

static int64_t sweep(void *memory, int which, void *scratch_memory) {
  enum { BLOCKS_AT_ONCE = 16 };
  item_state *state = memory;
  item_half *half = &state->halves[which];
  int64_t first = half->blocks_swept, frames = 0;
  if (first == half->block_count)
    return 0;
  scratch_space scratch = take_scratch(&(arena){.base = scratch_memory}, state->item->shape);
  cell *alpha = middle_alpha(state, half);
  half->blocks_swept = min64(first + BLOCKS_AT_ONCE, half->block_count);
  for (int64_t b = first; b < half->blocks_swept; b++) {
    frame_block block = block_at(state, half, b);
    read_block(state, half, block, &scratch);
    row_copy(block.checkpoint, alpha, block.band);
    if (b + 1 < half->block_count)
      run_alpha(alpha, block.band, block.frame_count, half->target, &state->slots, half->tables,
                NULL);
    else
      run_alpha_recorded(state, half, alpha, block.band, block.frame_count);
    frames += block.frame_count;
  }
  return frames;
}

INLINE void copy_lane(wide *to, int64_t to_position, const wide *from, int64_t from_position) {
  to->mantissa[to_position % LANES] = from->mantissa[from_position % LANES];
  to->exponent[to_position % LANES] = from->exponent[from_position % LANES];
}

// Beta at a half's last frame: the other half's alpha, mirrored, and one transition on.
static void take_beta_from_other_half(item_state *state, int which) {
  int64_t labels = state->item->shape.labels;
  const cell *other = middle_alpha(state, &state->halves[1 - which]);
  cell *beta = state->halves[which].beta;
  row_clear(beta, (cell_range){0, state->cells});
  for (int64_t u = 0, mirror = labels; u <= labels; u++, mirror--) {
    copy_lane(&beta[u / LANES].blank, u, &other[mirror / LANES].blank, mirror);
    if (u < labels)
      copy_lane(&beta[u / LANES].label, u, &other[(mirror - 1) / LANES].label, mirror - 1);
  }
  row_depart(beta, state->cells, state->halves[which].target);
}

static ctc_verdict meet(void *memory) {
  item_state *state = memory;
  const frame_totals *first = &state->halves[0].totals, *second = &state->halves[1].totals;
  if (first->not_a_number || second->not_a_number)
    return (ctc_verdict){.status = TOFRO_CTC_ITEM_NOT_A_NUMBER, .loss = NAN};

  take_beta_from_other_half(state, 0);
  wide likelihood =
      row_dot(middle_alpha(state, &state->halves[0]), state->halves[0].beta, state->cells);
  state->likelihood_exponent = likelihood.exponent[0];

  const int64_t frames = state->item->shape.frames;
  const bool is_float32 = REAL_DTYPE == TOFRO_FLOAT32;
  if (!stands_clear_of_zero(likelihood.exponent[0], frames, first->headroom + second->headroom))
    return (ctc_verdict){.status = TOFRO_CTC_ITEM_INFEASIBLE,
                         .loss = INFINITY,
                         .needs_float64 = is_float32 && state->item->fits};

  tofro_ctc_input input = state->item->batch->input;
  int64_t dithered = input == TOFRO_CTC_PROBS ? 0
                                              : state->halves[0].frame_count / DITHER_PERIOD +
                                                    state->halves[1].frame_count / DITHER_PERIOD;
  double relative =
      log(likelihood.mantissa[0]) + likelihood.exponent[0] * LN2 - (double)dithered * log(DITHER);
  double loss = 0 - relative - (totals_log_scale(first) + totals_log_scale(second));
  if (input == TOFRO_CTC_LOGITS && loss < 0)
    loss = 0;
  // If one path has all but 1e-6 of the weight at each label, a float's additions drop the others.
  bool too_sure = fabs(input == TOFRO_CTC_PROBS ? loss / 100 : relative) <
                      1e-6 * (double)(state->item->shape.labels + 1) &&
                  fabs(loss) < 1e-2 * (double)frames;
  return (ctc_verdict){.loss = loss, .needs_float64 = is_float32 && too_sure};
}

// --- Back out ---

INLINE bool cell_matters(cell alpha, cell beta, vec likelihood_exponent) {
  cell joint = cell_multiply(alpha, beta);
  vec posterior = wide_to_plain(joint.blank, likelihood_exponent) +
                  wide_to_plain(joint.label, likelihood_exponent);
  return mask_bits(vec_less(vec_splat(NEGLIGIBLE), posterior)) != 0;
}

// Shrinks the window to the cells with any posterior, and makes beta zero in the others.
static cell_range narrow(cell_range window, const cell *alpha, cell *beta, vec exponent) {
  cell_range kept = window;
  while (kept.end - kept.first > 1 && !cell_matters(alpha[kept.first], beta[kept.first], exponent))
    kept.first++;
  while (kept.end - kept.first > 1 &&
         !cell_matters(alpha[kept.end - 1], beta[kept.end - 1], exponent))
    kept.end--;
  row_clear(beta, (cell_range){window.first, kept.first});
  return kept;
}

typedef struct {
  cell *beta;
  cell_range window;
  target_lanes target;
  const vec *tables;
  const cell *arrivals;
  posterior_tile *tile;
  vec likelihood_exponent;
  bool per_probability; // the tile gets posterior / emission, found without dividing
} beta_run;

// Puts one frame's posteriors into the tile, and moves beta back by that frame.
INLINE void beta_step(beta_run run, const cell *arrivals, frame_emissions emissions, int lane) {
  vec(*labels)[LANES] = run.tile->labels;
  vec blanks = {0}, total = {0};
  wide above = wide_zero();
  for (int64_t j = run.window.end - 1; j >= run.window.first; j--) {
    cell beta = run.beta[j], arriving = arrivals[j - run.window.first];
    cell weighted = cell_multiply(beta, cell_emissions(emissions, run.target, j));
    run.beta[j] = cell_depart(weighted, run.target.may_skip[j], &above);

    cell joint = cell_multiply(arriving, weighted);
    vec blank = wide_to_plain(joint.blank, run.likelihood_exponent);
    vec label = wide_to_plain(joint.label, run.likelihood_exponent);
    total += blank + label;
    if (run.per_probability) {
      joint = cell_multiply(arriving, beta);
      blank = wide_to_plain(wide_normalise(joint.blank), run.likelihood_exponent);
      label = wide_to_plain(wide_normalise(joint.label), run.likelihood_exponent);
    }
    blanks += blank;
    labels[j - run.window.first][lane] = label;
  }
  run.tile->blanks[lane] = blanks;
  run.tile->totals[lane] = total;
}

INLINE void run_beta_for(int64_t vectors, beta_run run, int64_t start, int count, slot_map slots) {
  int64_t width = run.window.end - run.window.first;
  for (int lane = count - 1; lane >= 0; lane--)
    beta_step(run, run.arrivals + (start + lane) * width,
              emissions_at(run.tables, start + lane, &slots, vectors), lane);
  if (start % STRETCH == 0)
    row_normalise(run.beta, run.window);
}

// Moves beta back through the `count` frames of a tile, which begins at `start` in its block.
static void run_beta(const beta_run *run, int64_t start, int count, const slot_map *slots) {
  if (LOOKUP_VECTORS && slots->vectors == 1 && !run->per_probability)
    run_beta_for(1, *run, start, count, *slots);
  else if (LOOKUP_VECTORS && slots->vectors == 2 && !run->per_probability)
    run_beta_for(2, *run, start, count, *slots);
  else
    run_beta_for(slots->vectors, *run, start, count, *slots);
}

// The cells that beta must cover in `block`, having just been through the block after it.
static cell_range next_window(const beta_run *run, frame_block block, int64_t cells) {
  // A tiny posterior over a tiny probability is not negligible.
  cell_range window = run->per_probability ? run->window
                                           : narrow(run->window, block.checkpoint + cells,
                                                    run->beta, run->likelihood_exponent);
  // Going back, a path falls by at most one position a frame.
  return (cell_range){max64(window.first - divide_up(block.frame_count, LANES), block.band.first),
                      min64(window.end, block.band.end)};
}

static void replay_alpha(const item_state *state, const item_half *half, frame_block block,
                         cell_range window, const scratch_space *scratch) {
  const item_rows rows = score_rows(state->item);
  const slot_map slots = state->slots;
  const tofro_ctc_input input = state->item->batch->input;
  for (int64_t t = 0; t < block.frame_count; t++)
    table_fill(half->tables + t * 2 * slots.vectors, &slots, input,
               row_read(rows, block.frames[t].index, scratch->buffer), block.frames[t].peak,
               dither_at(t));
  row_copy(scratch->alpha, block.checkpoint, window);
  run_alpha_recorded(state, half, scratch->alpha, window, block.frame_count);
}

static void write_tile(const row_writer *writer, const vec *by_slot, const item_half *half,
                       const frame_info *frames, int64_t count) {
  int64_t step = group_rows(writer->output.classes);
  for (int64_t lane = (count - 1) / step * step; lane >= 0; lane -= step) {
    const frame_info *group = frames + lane;
    group_write(*writer, by_slot, group, lane, min64(step, count - lane),
                group - min64(step, group - half->frames));
  }
}

static void finish(void *memory, int which, tofro_ctc_goal goal, const tofro_ctc_results *results,
                   void *scratch_memory) {
  item_state *state = memory;
  const item_half *half = &state->halves[which];
  const ctc_item *item = state->item;
  const slot_map slots = state->slots;
  scratch_space scratch = take_scratch(&(arena){.base = scratch_memory}, item->shape);
  if (which == 1)
    take_beta_from_other_half(state, 1);

  real scale = results->scale ? (real)results->scale[item->index] : 1;
  bool gradient = goal == TOFRO_CTC_GRADIENT;
  const row_writer writer = {.scores = score_rows(item),
                             .output = rows_of(item, results->values, results->strides),
                             .slots = slots,
                             .softmax_weight =
                                 gradient && item->batch->input == TOFRO_CTC_LOGITS ? scale : 0,
                             .posterior_weight = gradient ? -scale : scale,
                             .buffer = scratch.buffer};
  beta_run run = {.beta = half->beta,
                  .target = half->target,
                  .tables = half->tables,
                  .arrivals = half->arrivals,
                  .tile = scratch.tile,
                  .likelihood_exponent = vec_splat(state->likelihood_exponent),
                  .per_probability = gradient && item->batch->input == TOFRO_CTC_PROBS};

  for (int64_t b = half->block_count - 1; b >= 0; b--) {
    frame_block block = block_at(state, half, b);
    if (b + 1 == half->block_count) {
      run.window = block.band;
    } else {
      run.window = next_window(&run, block, state->cells);
      replay_alpha(state, half, block, run.window, &scratch);
    }
    for (int64_t start = (block.frame_count - 1) / LANES * LANES; start >= 0; start -= LANES) {
      int count = (int)min64(LANES, block.frame_count - start);
      run_beta(&run, start, count, &slots);
      tile_sum_by_slot(scratch.tile, run.window, half->target, &slots, writer.posterior_weight);
      write_tile(&writer, scratch.tile->by_slot, half, block.frames + start, count);
    }
  }
}

const ctc_loss_kernel BY_PRECISION(FOR_THIS_ISA(tofro_ctc_loss_f32),
                                   FOR_THIS_ISA(tofro_ctc_loss_f64)) = {
    memory_bytes, scratch_bytes, prepare, sweep, meet, finish};
