#include "hmm/span.h"

// Where a step costs far more than its row takes to store, a side is one block and is never
// replayed. This is the longest such side.
static int64_t longest_recorded_side(const hmm_call *call) {
  enum { MOST_RECORDED_VALUES = 1 << 20, WORK_PER_VALUE = 16 };
  int64_t width = call->model->width;
  return call->step_work >= WORK_PER_VALUE * width ? MOST_RECORDED_VALUES / width : 0;
}

// Long spans get longer blocks, which keeps their checkpoints to the square root of their length.
static int64_t replayed_block_rows(const hmm_call *call, int64_t length) {
  return round_up((int64_t)(sqrt((double)length) / 8) + 1, tofro_block_rows(call->model));
}

static int64_t longer_side(const hmm_call *call, int64_t length) {
  return span_splits(call, length) ? length / 2 : length - 1;
}

void tofro_span_take(span_seat *seat, hmm_call *call, int64_t longest, span_outputs outputs) {
  bool records = wants_posteriors(outputs);
  int64_t usual = tofro_block_rows(call->model), rows = min64(longest, usual), checkpoints = 0;
  if (records) {
    int64_t side = max64(longest / 2, min64(longest, usual));
    rows = min64(longest, max64(replayed_block_rows(call, longest),
                                min64(side, longest_recorded_side(call))));
    checkpoints = min64(longest / usual, (int64_t)(8 * sqrt((double)longest))) + 2;
  }
  *seat = (span_seat){.call = call, .outputs = outputs};
  tofro_call_adopt(call, &seat->sides[FORWARD].strips.memory);
  tofro_call_adopt(call, &seat->sides[BACKWARD].strips.memory);
  block_take(&seat->middle_block, call, 1, records);
  for (direction way = FORWARD; way <= BACKWARD; way++) {
    span_side *side = &seat->sides[way];
    bool used = way == FORWARD || span_splits(call, longest);
    block_take(&side->block, call, used ? rows : 1, records && used);
    side->checkpoints = take_chains(call, used ? checkpoints : 0);
    side->own = take_chains(call, 1);
    side->other = take_chains(call, 1);
    side->nodes = POOL_ARRAY(&call->memory, int32_t, outputs.most_probable ? rows : 0);
  }
}

void tofro_span_begin(span_seat *seat, hmm_span span) {
  const hmm_call *call = seat->call;
  int64_t side = longer_side(call, span.length);
  seat->span = span;
  seat->middle = span.first + side;
  seat->block_rows = tofro_block_rows(call->model);
  if (wants_posteriors(seat->outputs))
    seat->block_rows = span_splits(call, span.length) && side <= longest_recorded_side(call)
                           ? side
                           : replayed_block_rows(call, span.length);
  seat->middle_block.invalid_row = -1;
  for (direction way = FORWARD; way <= BACKWARD; way++) {
    seat->sides[way].block.invalid_row = -1;
    seat->sides[way].right_states = 0;
  }
}

static int64_t side_rows(const span_seat *seat, direction way) {
  return way == FORWARD ? seat->middle - seat->span.first
                        : seat->span.first + seat->span.length - 1 - seat->middle;
}

// Blocks are counted from the span's ends towards the middle.
static void load_block(span_seat *seat, direction way, int64_t index) {
  int64_t done = index * seat->block_rows;
  int64_t count = min64(seat->block_rows, side_rows(seat, way) - done);
  int64_t first = seat->span.first + (way == FORWARD ? done : seat->span.length - done - count);
  seat->call->emissions->load(&seat->sides[way].block, first, count);
}

void tofro_span_sweep(span_seat *seat, direction way, int worker) {
  hmm_call *call = seat->call;
  span_side *side = &seat->sides[way];
  int64_t blocks = divide_up(side_rows(seat, way), seat->block_rows);
  chain_copy(call->model, side->own, seat->span.entering[way]);
  for (int64_t b = 0; b < blocks; b++) {
    bool last = b + 1 == blocks;
    if (!last && wants_posteriors(seat->outputs))
      chain_copy(call->model, side->checkpoints + b * chain_size(call->model), side->own);
    load_block(seat, way, b);
    call->sums->advance(&side->block, way, side->own, side->own,
                        last ? span_recording(seat) : RECORD_NOTHING);
    if (!count_rows(call, worker, side->block.count))
      return;
  }
}

void tofro_span_deliver(span_seat *seat, span_side *side, hmm_block *block, int32_t *nodes) {
  const hmm_call *call = seat->call;
  const span_outputs *outputs = &seat->outputs;
  if (outputs->posteriors)
    call->sums->write_posteriors(block,
                                 outputs->posteriors + (block->first - outputs->posteriors_from) *
                                                           call->model->spec.states);
  if (outputs->most_probable) {
    side->right_states += call->sums->most_probable(block, nodes);
    const tofro_hmm_path path = *outputs->most_probable;
    for (int64_t t = 0; t < block->count; t++)
      path_store(&path, block->first + t, call->model->state_of[nodes[t]]);
  }
  if (outputs->counts) {
    const hmm_span *span = &seat->span;
    call->sums->count(block, block->first == span->first,
                      block->first + block->count == span->first + span->length, span->weight,
                      side->totals);
    call->emissions->accumulate(block, span->weight, side->totals);
  }
}

static void deliver(span_seat *seat, span_side *side, hmm_block *block) {
  seat->call->sums->join(block, span_recording(seat));
  tofro_span_deliver(seat, side, block, side->nodes);
}

bool tofro_span_meet(span_seat *seat) {
  const hmm_call *call = seat->call;
  span_side *left = &seat->sides[FORWARD], *right = &seat->sides[BACKWARD];
  hmm_block *block = &seat->middle_block;
  call->emissions->load(block, seat->middle, 1);
  if (block->invalid_row >= 0 || left->block.invalid_row >= 0 || right->block.invalid_row >= 0)
    return false;
  seat->log_likelihood = call->sums->log_likelihood(block, left->own, right->own);
  if (wants_posteriors(seat->outputs) && seat->log_likelihood > -INFINITY) {
    call->sums->advance(block, FORWARD, left->own, right->other, span_recording(seat));
    call->sums->advance(block, BACKWARD, right->own, left->other, span_recording(seat));
    deliver(seat, left, block);
  }
  return true;
}

void tofro_span_finish(span_seat *seat, direction way, int worker) {
  hmm_call *call = seat->call;
  span_side *side = &seat->sides[way];
  int64_t blocks = divide_up(side_rows(seat, way), seat->block_rows);
  for (int64_t b = blocks - 1; b >= 0; b--) {
    record_mode mode = span_recording(seat);
    if (b + 1 < blocks) { // the sweep left the last block loaded and recorded
      load_block(seat, way, b);
      if (call->sums->needs_wide(&side->block, side->other))
        mode =
            RECORD_WIDE; // both passes are joined in wide numbers, so a plain one would be wasted
      call->sums->advance(&side->block, way, side->checkpoints + b * chain_size(call->model),
                          side->own, mode);
    }
    if (side->block.passes[way].wide)
      mode = RECORD_WIDE;
    call->sums->advance(&side->block, way == FORWARD ? BACKWARD : FORWARD, side->other, side->other,
                        mode);
    deliver(seat, side, &side->block);
    if (!count_rows(call, worker, 2 * side->block.count))
      return;
  }
}
