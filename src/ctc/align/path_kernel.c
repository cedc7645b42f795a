// The best path of one CTC item, in float64. Compiled per instruction set. See path.h.
#include "ctc/align/path.h"
#include "ctc/recursion.h"

// The sweep goes through a row in tiles that stay in the first-level cache.
enum { TILE_FRAMES = 32, TILE_CELLS = 1024 / LANES };

// Best scores, relative to each frame's best class, laid out as a `cell` is.
typedef struct {
  vec blank, label;
} score_cell;

// Per lane: whether the blank came from the label before it, and whether the label was entered.
typedef struct {
  uint8_t blank_moved, label_moved;
} cell_pointers;

typedef struct {
  int64_t frame_count, swept;
  target_lanes target;
  score_cell *checkpoints; // before each block, then at the middle
  score_cell *replayed;
  cell_pointers *pointers; // of one block
  vec *tables;             // of one tile
  int64_t middle_state;
} path_half;

typedef struct {
  path_problem problem;
  ctc_shape shape; // with the wildcard as a class
  int64_t cells, block_frames;
  slot_map slots;
  lane_int *slot_of;
  path_half halves[2];
} path_state;

// Balances the checkpoints against the pointers of a block.
static int64_t block_frames_for(ctc_shape shape) {
  return round_up((int64_t)cbrt(4 * (double)shape.frames * (double)shape.labels) + 1, TILE_FRAMES);
}

static int64_t cone_cells(const path_state *state) {
  return min64(state->cells, state->block_frames / LANES + 2);
}

static path_state take_state(arena *memory, ctc_shape shape) {
  ARENA_ARRAY(memory, path_state, 1);
  shape.classes++;
  path_state state = {
      .shape = shape, .cells = cells_per_row(shape), .block_frames = block_frames_for(shape)};
  state.slots.class_of = ARENA_ARRAY(memory, lane_int, most_slot_vectors(shape) * LANES);
  state.slot_of = ARENA_ARRAY(memory, lane_int, shape.classes);
  for (int h = 0; h < 2; h++) {
    path_half *half = &state.halves[h];
    half->frame_count = (shape.frames + 1 - h) / 2;
    half->target = target_take(memory, shape);
    half->checkpoints = arena_take(memory, divide_up(half->frame_count, state.block_frames) + 1,
                                   (size_t)state.cells * sizeof(score_cell));
    half->replayed = ARENA_ARRAY(memory, score_cell, state.cells);
    half->pointers = ARENA_ARRAY(memory, cell_pointers,
                                 min64(half->frame_count, state.block_frames) * cone_cells(&state));
    half->tables = ARENA_ARRAY(memory, vec, TILE_FRAMES * most_slot_vectors(shape));
  }
  return state;
}

static size_t memory_bytes(ctc_shape shape) {
  arena measure = {0};
  take_state(&measure, shape);
  return measure.used;
}

static score_cell *checkpoint_at(const path_state *state, const path_half *half, int64_t block) {
  return half->checkpoints + block * state->cells;
}

static score_cell *middle_row(const path_state *state, const path_half *half) {
  return checkpoint_at(state, half, divide_up(half->frame_count, state->block_frames));
}

static void prepare(const path_problem *problem, void *memory) {
  path_state *state = memory;
  ctc_shape shape = problem->item->shape;
  shape.labels = problem->label_count;
  *state = take_state(&(arena){.base = memory}, shape);
  state->problem = *problem;

  tofro_ctc_batch labels = {.targets = {problem->labels, TOFRO_INT32},
                            .blank = problem->item->batch->blank};
  ctc_item extended = {.batch = &labels, .shape = state->shape};
  slots_assign(&state->slots, &extended, state->slot_of);
  for (int h = 0; h < 2; h++) {
    target_fill(state->halves[h].target, &extended, state->slot_of, h == 1);
    score_cell *row = middle_row(state, &state->halves[h]);
    for (int64_t j = 0; j < state->cells; j++)
      row[j] = (score_cell){vec_splat(-INFINITY), vec_splat(-INFINITY)};
    if (problem->free_ends[h])
      row->label[0] = 0;
    else
      row->blank[0] = 0;
  }
}

// Frame t of a half, as the item counts it.
static int64_t item_frame(const path_state *state, int which, int64_t t) {
  return which == 0 ? t : state->shape.frames - 1 - t;
}

// The cells that some whole path visits in frames `start` to end - 1 of a half, or just before.
static cell_range band_of(const path_state *state, int64_t start, int64_t end) {
  int64_t lowest = max64(0, state->shape.labels - 2 - (state->shape.frames - start));
  return (cell_range){lowest / LANES, min64(state->shape.labels, end) / LANES + 1};
}

static void fill_tables(const path_state *state, int which, int64_t start, int64_t count) {
  const ctc_item *item = state->problem.item;
  const slot_map slots = state->slots;
  const tofro_dtype dtype = item->batch->dtype;
  const int64_t wildcard = item->shape.classes, stride = item->batch->strides.class_;
  const bool are_probabilities = item->batch->input == TOFRO_CTC_PROBS;
  for (int64_t t = 0; t < count; t++) {
    const frame_summary *frame = &state->problem.frames[item_frame(state, which, start + t)];
    const void *row = frame_row(item, frame);
    vec *table = state->halves[which].tables + t * slots.vectors;
    double *values = (double *)table,
           peak = frame->best > -INFINITY ? frame->best + frame->log_norm : 0;
    if (slots.are_classes)
      reals_read(values, row, dtype, stride, wildcard);
    for (int64_t slot = slots.are_classes ? wildcard : 0; slot < slots.vectors * LANES; slot++)
      values[slot] = slots.class_of[slot] == wildcard
                         ? 0
                         : row_element(row, dtype, slots.class_of[slot] * stride);
    for (int64_t v = 0; v < slots.vectors; v++) {
      vec score = are_probabilities ? wide_log(wide_from_plain(table[v])) : table[v];
      table[v] =
          vec_select(vec_less(vec_splat(MASKED_SCORE), score), score - peak, vec_splat(-INFINITY));
    }
    if (state->problem.has_wildcard)
      values[state->slot_of[wildcard]] =
          wildcard_log_probability(item, frame) + frame->log_norm - peak;
  }
}

// Moves some cells of a row on by one frame. `below` is the old label scores of the cell under the
// range, and is left as those of its last cell.
INLINE void step(score_cell *row, cell_range range, target_lanes target, const vec *table,
                 int64_t vectors, int64_t blank_slot, vec *below, cell_pointers *pointers) {
  const vec blank_score = vec_splat(((const double *)table)[blank_slot]);
  vec own_table[LOOKUP_VECTORS + 1] = {0}, lower = *below;
  for (int64_t v = 0; vectors <= LOOKUP_VECTORS && v < vectors; v++)
    own_table[v] = table[v];
  for (int64_t j = range.first; j < range.end; j++) {
    score_cell old = row[j];
    vec before = vec_shift_up(lower, old.label);
    vec blank = vec_max(old.blank, before);
    vec entering = vec_select(target.may_skip[j], blank, old.blank);
    if (pointers)
      pointers[j - range.first] =
          (cell_pointers){(uint8_t)mask_bits(vec_less(old.blank, before)),
                          (uint8_t)mask_bits(vec_less(old.label, entering))};
    const lane_int *slot = target.slot + j * LANES;
    vec score = vectors <= LOOKUP_VECTORS ? vec_lookup(own_table, vectors, slot)
                                          : vec_gather((const double *)table, slot);
    row[j] = (score_cell){blank + blank_score, vec_max(old.label, entering) + score};
    lower = old.label;
  }
  *below = lower;
}

INLINE void run_tile_for(int64_t vectors, const path_state *state, const path_half *half,
                         score_cell *row, cell_range range, int64_t frames,
                         cell_pointers *pointers) {
  const target_lanes target = half->target;
  const vec *tables = half->tables;
  const int64_t blank_slot = state->slots.blank, pointer_stride = cone_cells(state);
  vec below[TILE_FRAMES];
  for (int64_t t = 0; t < frames; t++)
    below[t] = vec_splat(-INFINITY);
  for (int64_t first = range.first; first < range.end; first += TILE_CELLS)
    for (int64_t t = 0; t < frames; t++)
      step(row, (cell_range){first, min64(first + TILE_CELLS, range.end)}, target,
           tables + t * vectors, vectors, blank_slot, &below[t],
           pointers ? pointers + t * pointer_stride + first - range.first : NULL);
}

// The tables of character vocabularies get loops of their own, in which they stay in registers.
INLINE void run_tile(const path_state *state, const path_half *half, score_cell *row,
                     cell_range range, int64_t frames, cell_pointers *pointers) {
  if (LOOKUP_VECTORS && state->slots.vectors == 4)
    run_tile_for(4, state, half, row, range, frames, pointers);
  else if (LOOKUP_VECTORS && state->slots.vectors == 5)
    run_tile_for(5, state, half, row, range, frames, pointers);
  else
    run_tile_for(state->slots.vectors, state, half, row, range, frames, pointers);
}

static void copy_cells(score_cell *to, const score_cell *from, cell_range range) {
  memcpy(to + range.first, from + range.first, (size_t)(range.end - range.first) * sizeof *to);
}

static int64_t sweep(void *memory, int which) {
  path_state *state = memory;
  path_half *half = &state->halves[which];
  int64_t start = half->swept, end = min64(start + state->block_frames, half->frame_count);
  score_cell *row = middle_row(state, half);
  if (start < end)
    copy_cells(checkpoint_at(state, half, start / state->block_frames), row,
               band_of(state, start, end));
  for (int64_t t = start; t < end; t += TILE_FRAMES) {
    int64_t frames = min64(TILE_FRAMES, end - t);
    fill_tables(state, which, t, frames);
    run_tile(state, half, row, band_of(state, t, t + frames), frames, NULL);
  }
  half->swept = end;
  return end - start;
}

static double state_score(const score_cell *row, int64_t s) {
  return s % 2 ? row[s / 2 / LANES].label[s / 2 % LANES] : row[s / 2 / LANES].blank[s / 2 % LANES];
}

static bool may_skip_to(const target_lanes *target, int64_t position) {
  return mask_bits(target->may_skip[position / LANES]) >> position % LANES & 1;
}

static bool meet(void *memory) {
  path_state *state = memory;
  path_half *first = &state->halves[0], *second = &state->halves[1];
  const score_cell *before = middle_row(state, first), *after = middle_row(state, second);
  int64_t last = 2 * state->shape.labels;
  double best = -INFINITY;
  for (int64_t from = 0; from <= last; from++) {
    bool skips = from % 2 && from + 2 < last && may_skip_to(&first->target, from / 2 + 1);
    for (int64_t to = from; to <= min64(from + 1 + skips, last); to++) {
      double score = state_score(before, from) + state_score(after, last - to);
      if (score > best) {
        best = score;
        first->middle_state = from;
        second->middle_state = last - to;
      }
    }
  }
  return best > -INFINITY;
}

// The state at the frame before, given that frame's pointers from cell 0.
static int64_t state_before(int64_t s, const cell_pointers *pointers, const target_lanes *target) {
  int64_t position = s / 2;
  cell_pointers own = pointers[position / LANES];
  bool blank_moved = own.blank_moved >> position % LANES & 1;
  if (s % 2 == 0)
    return s - blank_moved;
  if (!(own.label_moved >> position % LANES & 1))
    return s;
  return s - 1 - (blank_moved && may_skip_to(target, position));
}

static void trace(void *memory, int which) {
  const path_state *state = memory;
  const path_half *half = &state->halves[which];
  int64_t s = half->middle_state, stride = cone_cells(state);
  for (int64_t block = divide_up(half->frame_count, state->block_frames) - 1; block >= 0; block--) {
    int64_t start = block * state->block_frames,
            end = min64(start + state->block_frames, half->frame_count);
    cell_range cone = {max64(band_of(state, start, end).first, (s / 2 - (end - start)) / LANES),
                       s / 2 / LANES + 1};
    copy_cells(half->replayed, checkpoint_at(state, half, block), cone);
    for (int64_t t = start; t < end; t += TILE_FRAMES) {
      int64_t frames = min64(TILE_FRAMES, end - t);
      cell_range narrowed = {max64(cone.first, (s / 2 - (end - t)) / LANES), cone.end};
      fill_tables(state, which, t, frames);
      run_tile(state, half, half->replayed, narrowed, frames,
               half->pointers + (t - start) * stride + narrowed.first - cone.first);
    }
    for (int64_t t = end - 1; t >= start; t--) {
      state->problem.states[item_frame(state, which, t)] =
          which == 0 ? s : 2 * state->shape.labels - s;
      s = state_before(s - 2 * LANES * cone.first, half->pointers + (t - start) * stride,
                       &(target_lanes){NULL, half->target.may_skip + cone.first}) +
          2 * LANES * cone.first;
    }
  }
}

const ctc_path_kernel FOR_THIS_ISA(tofro_ctc_path) = {memory_bytes, prepare, sweep, meet, trace};
