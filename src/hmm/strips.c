#include "hmm/strips.h"

#include "hmm/lanes.h"

enum { LONGEST_WARM_UP = 2048, MOST_GROUP_VALUES = 1 << 20 };

static const hmm_lanes_kernel *kernel_of(const hmm_call *call) {
  static const hmm_lanes_kernel *const kernels[ISA_COUNT] = PER_ISA(tofro_hmm_lanes);
  return kernels[call->isa];
}

// The memory depends on the warm-up, so it is taken only once it is needed. Returns false if there
// is none, which fails the call.
static bool make_room(span_seat *seat, strip_memory *own, int64_t rows, int64_t longest) {
  const tofro_hmm *model = seat->call->model;
  if (rows <= own->rows && longest <= own->longest)
    return true;
  tofro_pool_free(&own->memory);
  own->rows = max64(rows, own->rows);
  own->longest = max64(longest, own->longest);
  // The extra rows let a view of the block's last rows be padded to whole vectors.
  tofro_block_take_from(&own->block, seat->call, &own->memory, own->rows + SLICE,
                        wants_posteriors(seat->outputs));
  own->scratch = POOL_ARRAY(&own->memory, double, (2 * own->longest + 8) * SLICE * model->padded);
  own->nodes = POOL_ARRAY(&own->memory, int32_t, own->rows);
  own->ends = POOL_ARRAY(&own->memory, double, 8 * model->padded);
  if (own->memory.failed) {
    own->rows = own->longest = 0;
    seat->call->out_of_memory = true;
  }
  return !own->memory.failed;
}

static void deliver_rows(span_seat *seat, span_side *side, int64_t first, int64_t count) {
  hmm_block view = side->strips.block;
  int64_t skipped = first - view.first;
  view.passes[BACKWARD].departed += (view.count - skipped - count) * view.stride;
  view.first = first;
  view.count = count;
  view.offset += skipped;
  view.posteriors += skipped * view.stride;
  view.leaving += skipped * view.stride;
  view.columns.values += skipped;
  view.columns.count = round_up(count, kernel_of(seat->call)->lanes);
  tofro_span_deliver(seat, side, &view, side->strips.nodes);
}

// --- A span ---

// Strips are eight warm-ups long where the span and the memory allow. Each side gets as many
// groups.
static int64_t groups_per_side(const span_seat *seat) {
  int64_t lanes = kernel_of(seat->call)->lanes;
  int64_t rows =
      min64(lanes * max64(8 * seat->warm_up, 256), MOST_GROUP_VALUES / seat->call->model->padded);
  return divide_up(seat->span.length, 2 * max64(rows, 1));
}

static void try_warm_up(span_seat *seat, int64_t warm_up) {
  seat->warm_up = warm_up;
  int64_t strips = 2 * groups_per_side(seat) * kernel_of(seat->call)->lanes;
  if (warm_up > LONGEST_WARM_UP || seat->span.length / strips < warm_up * 3 / 2)
    seat->warm_up = 0;
}

void tofro_strips_begin(span_seat *seat) {
  const tofro_hmm *model = seat->call->model;
  seat->warm_up = 0;
  if (model->graphs[FORWARD].dense_sources && span_splits(seat->call, seat->span.length))
    try_warm_up(seat, model->emitting >= 128 ? 16 : 32);
}

// Where a side keeps the state of direction `way` at one of four places.
enum { SIDE_START, GROUP_START, GROUP_END, SIDE_END };
static double *end_state(const span_seat *seat, direction side, direction way, int place) {
  return seat->sides[side].strips.ends + (way * 4 + place) * seat->call->model->padded;
}

// Kahan's summation: a chromosome has a million strips, and like ones all round the same way.
static void add_share(strip_memory *strips, double share) {
  double corrected = share - strips->rounding, sum = strips->log_likelihood + corrected;
  strips->rounding = isfinite(sum) ? (sum - strips->log_likelihood) - corrected : 0;
  strips->log_likelihood = sum;
}

static bool run_group(span_seat *seat, direction which, int64_t index, bool is_sides_first) {
  const hmm_call *call = seat->call;
  const hmm_span *span = &seat->span;
  span_side *side = &seat->sides[which];
  int lanes = kernel_of(call)->lanes;
  int64_t groups = 2 * groups_per_side(seat), strips = groups * lanes, bounds[SLICE + 1] = {0};
  for (int lane = 0; lane <= lanes; lane++) {
    int64_t strip = index * lanes + lane;
    bounds[lane] =
        span->first + span->length / strips * strip + min64(strip, span->length % strips);
  }
  int64_t first = bounds[0] - (index > 0) * seat->warm_up,
          end = bounds[lanes] + (index + 1 < groups) * seat->warm_up;
  strip_group group = {.rows.count = lanes,
                       .warm_up = seat->warm_up,
                       .entering = {span->entering[FORWARD], span->entering[BACKWARD]},
                       .is_entered = {index == 0, (unsigned)(index + 1 == groups) << (lanes - 1)},
                       .before = {end_state(seat, which, FORWARD, GROUP_START),
                                  end_state(seat, which, BACKWARD, GROUP_END)},
                       .after = {end_state(seat, which, FORWARD, GROUP_END),
                                 end_state(seat, which, BACKWARD, GROUP_START)}};
  for (int lane = 0; lane < lanes; lane++) {
    group.rows.start[lane] = bounds[lane] - first;
    group.rows.length[lane] = bounds[lane + 1] - bounds[lane];
  }
  hmm_block *block = &side->strips.block;
  block->invalid_row = -1;
  call->emissions->load(block, first, end - first);
  if (block->invalid_row >= 0 ||
      kernel_of(call)->run(block, &group, span_recording(seat), side->strips.scratch))
    return false;

  size_t bytes = (size_t)call->model->emitting * sizeof(double);
  for (direction way = FORWARD; way <= (wants_posteriors(seat->outputs) ? BACKWARD : FORWARD);
       way++) {
    const double *start = end_state(seat, which, way, GROUP_START);
    if (is_sides_first)
      memcpy(end_state(seat, which, way, SIDE_START), start, bytes);
    else if (!states_agree(end_state(seat, which, way, SIDE_END), start, 1, call->model->emitting))
      return false;
    memcpy(end_state(seat, which, way, SIDE_END), end_state(seat, which, way, GROUP_END), bytes);
  }
  for (int lane = 0; lane < lanes; lane++)
    add_share(&side->strips, group.log_likelihood[lane]);
  if (wants_posteriors(seat->outputs))
    deliver_rows(seat, side, bounds[0], bounds[lanes] - bounds[0]);
  return true;
}

void tofro_strips_run(span_seat *seat, direction which, int worker) {
  span_side *side = &seat->sides[which];
  int64_t groups = groups_per_side(seat), lanes = kernel_of(seat->call)->lanes;
  int64_t longest = seat->span.length / (2 * groups * lanes) + 1,
          passes = passes_for(seat->outputs);
  side->strips.log_likelihood = side->strips.rounding = side->right_states = 0;
  bool succeeds = make_room(seat, &side->strips, lanes * longest + 2 * seat->warm_up, longest);
  for (int64_t g = 0; succeeds && g < groups && !seat->strips_failed; g++)
    succeeds = run_group(seat, which, which * groups + g, g == 0) &&
               count_rows(seat->call, worker, passes * lanes * longest);
  if (!succeeds)
    seat->strips_failed = true;
}

bool tofro_strips_settle(span_seat *seat) {
  bool done = !seat->strips_failed;
  for (direction way = FORWARD;
       done && way <= (wants_posteriors(seat->outputs) ? BACKWARD : FORWARD); way++)
    done = states_agree(end_state(seat, FORWARD, way, SIDE_END),
                        end_state(seat, BACKWARD, way, SIDE_START), 1, seat->call->model->emitting);
  seat->strips_failed = false;
  seat->log_likelihood =
      seat->sides[FORWARD].strips.log_likelihood + seat->sides[BACKWARD].strips.log_likelihood;
  if (done)
    seat->warm_up = 0;
  else
    try_warm_up(seat, 4 * seat->warm_up);
  return done;
}

// --- Short sequences ---

uint64_t tofro_strips_run_short(span_seat *seat, const short_batch *batch,
                                double *log_likelihoods) {
  const hmm_call *call = seat->call;
  const hmm_lanes_kernel *kernel = kernel_of(call);
  strip_memory *own = &seat->sides[FORWARD].strips;
  if (!make_room(seat, own, min64(call->data->rows, MOST_BATCH_ROWS),
                 min64(call->longest, LONGEST_SHORT)) ||
      !tofro_batch_load(call, batch, &own->block))
    return UINT64_MAX;
  strip_group group = {
      .entering = {call->model->graphs[FORWARD].entry, call->model->graphs[BACKWARD].entry},
      .is_entered = {~0U, ~0U}};
  uint64_t failed = 0;
  for (int at = 0; at < batch->count; at += kernel->lanes) {
    group.rows = tofro_batch_strips(call, batch, at, kernel->lanes);
    uint64_t failed_lanes = kernel->run(&own->block, &group, span_recording(seat), own->scratch);
    for (int lane = 0; lane < group.rows.count; lane++) {
      log_likelihoods[batch->by_length[at + lane]] = group.log_likelihood[lane];
      failed |= (failed_lanes >> lane & 1) << batch->by_length[at + lane];
    }
  }
  return failed;
}

void tofro_strips_deliver_short(span_seat *seat) {
  deliver_rows(seat, &seat->sides[FORWARD], seat->span.first, seat->span.length);
}
