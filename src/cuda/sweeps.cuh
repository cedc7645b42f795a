// The recursion, in wide numbers of double precision whatever the scores' type. A float32 item
// might have to be redone, as on the CPU, and the host cannot wait to see.
//
// Beta is alpha of the item with its frames and labels mirrored, so one block runs each direction
// with the same code. A thread keeps one position in registers and gets its neighbour's by a warp
// shuffle or, between warps, through shared memory. A target longer than the block is taken in
// tiles, one after another, each leaving its top edge for the next.
#ifndef TOFRO_CUDA_SWEEPS_CUH
#define TOFRO_CUDA_SWEEPS_CUH

#include "ctc/cell.h"
#include "cuda/items.cuh"

enum { FORWARDS, MIRRORED, GROUPING }; // what a block does, by blockIdx.y
enum {
  STEPS_AHEAD = 4,   // that a thread fetches before it needs them
  STAGE_STEPS = 128, // between normalising; mantissas grow by less than 6 a step
};

// One thread's position in one direction.
struct sweeper {
  int way;
  int32_t steps, labels;
  int32_t position;           // in that direction
  int32_t blank_at, label_at; // where its two states are in the unmirrored item
  bool may_skip;
  int32_t label_slot;
};

INLINE sweeper sweeper_at(const cuda_job &job, const cuda_item &item, int way, int32_t position) {
  sweeper own = {way, item.steps, item.labels, position};
  const int32_t next = way == MIRRORED ? -1 : 1;
  own.blank_at = way == MIRRORED ? item.labels - position : position;
  own.label_at = position >= item.labels ? item.labels : own.blank_at - (way == MIRRORED);
  own.may_skip = position > 0 && position < item.labels &&
                 class_at(job, item, own.label_at) != class_at(job, item, own.label_at - next);
  own.label_slot = emission_slot(job, item, own.label_at);
  return own;
}

// The item's step that a direction reaches after `done` of them.
INLINE int32_t step_after(const sweeper &own, int32_t done) {
  return own.way == MIRRORED ? own.steps - 1 - done : done;
}

INLINE int32_t steps_inward(const cuda_item &item, int way) {
  return way == MIRRORED ? item.steps - item.steps / 2 : item.steps / 2;
}

struct step_inputs {
  wide emission;
  wide other_arrival; // the opposite direction's, when sweeping out
};

// Steps from `end` on repeat the one before, and are not used.
template <bool OUTWARD>
INLINE void fetch_steps(const cuda_job &job, const cuda_item &item, const sweeper &own,
                        int32_t done, int32_t end, step_inputs *inputs) {
  UNROLL
  for (int i = 0; i < STEPS_AHEAD; i++) {
    int32_t step = step_after(own, done + i < end ? done + i : end - 1);
    inputs[i].emission =
        wide_at(job.emissions, emission_row(job, item, blockIdx.x, step) + own.label_slot);
    if (OUTWARD && own.position < own.labels)
      inputs[i].other_arrival =
          wide_at(job.label_arrivals, trellis_row(job, item, step) + own.label_at);
  }
}

INLINE double posterior_of(const cuda_item &item, wide own, wide other) {
  wide share = wide_multiply(other, {item.inverse_mantissa, item.inverse_exponent});
  return wide_to_plain(wide_normalise(wide_multiply(own, share)), 0);
}

// Sweeping in leaves the arrivals, and sweeping out turns those of the other direction into
// posteriors.
template <bool OUTWARD>
INLINE void record_step(const cuda_job &job, const cuda_item &item, const sweeper &own,
                        int32_t step, cell arriving, cell departed, wide other_arrival) {
  const int64_t row = trellis_row(job, item, step);
  if (own.position < own.labels) {
    if (OUTWARD)
      job.label_arrivals.mantissa[row + own.label_at] = posterior_of(
          item, job.divides_by_emission ? arriving.label : departed.label, other_arrival);
    else
      wide_put(job.label_arrivals, row + own.label_at, arriving.label);
  }
  if (job.divides_by_emission && own.position <= own.labels) {
    if (OUTWARD)
      job.blank_arrivals.mantissa[row + own.blank_at] =
          posterior_of(item, arriving.blank, wide_at(job.blank_arrivals, row + own.blank_at));
    else
      wide_put(job.blank_arrivals, row + own.blank_at, arriving.blank);
  }
}

// What all of a tile's threads need at each step of a stage.
struct stage_inputs {
  wide blank_emission[STAGE_STEPS];
  wide below_tile[STAGE_STEPS];
};

INLINE void load_stage(const cuda_job &job, const cuda_item &item, const sweeper &own, int32_t done,
                       int32_t end, stage_inputs *stage) {
  const int32_t tile = own.position - thread_number();
  const int threads = (int)min64(thread_count(), round_up(item.labels + 1 - tile, LANES));
  const int32_t blank_slot = emission_slot(job, item, item.labels);
  __syncthreads(); // the last stage may still be read
  for (int i = thread_number(); i < STAGE_STEPS && done + i < end; i += threads) {
    int32_t step = step_after(own, done + i);
    stage->blank_emission[i] =
        wide_at(job.emissions, emission_row(job, item, blockIdx.x, step) + blank_slot);
    stage->below_tile[i] =
        tile == 0 ? wide_zero()
                  : wide_at(job.tile_edges[own.way], blockIdx.x * job.batch.frames + step);
  }
}

// The label in the position below the warp's. Steps use the two halves in turn, so that one barrier
// serves.
INLINE wide pass_up(wide label, int turn, const wide *below_tile) {
  __shared__ wide tops[2][MOST_WARPS];
  if (lane_number() == LANES - 1)
    tops[turn % 2][warp_number()] = label;
  __syncthreads();
  return warp_number() == 0 ? *below_tile : tops[turn % 2][warp_number() - 1];
}

template <bool OUTWARD>
INLINE cell sweep_tile(const cuda_job &job, const cuda_item &item, const sweeper &own, cell alpha) {
  __shared__ stage_inputs stage;
  const int32_t first = OUTWARD ? steps_inward(item, own.way) : 0;
  const int32_t end = OUTWARD ? item.steps : steps_inward(item, own.way);
  const bool is_tile_edge = thread_number() == thread_count() - 1 && own.position < own.labels;
  step_inputs upcoming[STEPS_AHEAD] = {};
  if (first < end)
    fetch_steps<OUTWARD>(job, item, own, first, end, upcoming);
  for (int32_t start = first; start < end; start += STEPS_AHEAD) {
    const int in_stage = (start - first) % STAGE_STEPS;
    if (in_stage == 0) {
      load_stage(job, item, own, start, end, &stage);
      alpha = cell_normalise(alpha);
    }
    step_inputs inputs[STEPS_AHEAD];
    UNROLL
    for (int i = 0; i < STEPS_AHEAD; i++)
      inputs[i] = upcoming[i];
    fetch_steps<OUTWARD>(job, item, own, start + STEPS_AHEAD, end, upcoming);
    UNROLL
    for (int i = 0; i < STEPS_AHEAD; i++) {
      if (start + i >= end)
        break;
      const int32_t step = step_after(own, start + i);
      wide below = pass_up(alpha.label, i, &stage.below_tile[in_stage + i]);
      if (is_tile_edge)
        wide_put(job.tile_edges[own.way], blockIdx.x * job.batch.frames + step, alpha.label);
      const cell arriving = cell_arrive(alpha, own.may_skip, &below);
      alpha = cell_multiply(arriving, {stage.blank_emission[in_stage + i], inputs[i].emission});
      if (job.goal != TOFRO_CTC_LOSS)
        record_step<OUTWARD>(job, item, own, step, arriving, alpha, inputs[i].other_arrival);
    }
  }
  __syncthreads(); // so that the edge is seen, though its warp may now leave
  return cell_normalise(alpha);
}

INLINE cell middle_cell(const cuda_job &job, const cuda_item &item, int way, int32_t position) {
  if (position < 0 || position > item.labels)
    return {wide_zero(), wide_zero()};
  return {wide_at(job.middle_blanks[way], item.first_position + position),
          wide_at(job.middle_labels[way], item.first_position + position)};
}

// A block per item and direction.
template <bool OUTWARD> static __global__ void __launch_bounds__(MOST_THREADS) sweep(cuda_job job) {
  const cuda_item item = job.items[blockIdx.x];
  const int way = (int)blockIdx.y;
  if (item.status != TOFRO_CTC_ITEM_OK)
    return;
  if (!OUTWARD && way == GROUPING) {
    group_labels(job, item, blockIdx.x);
    return;
  }
  // A warp with no more positions leaves, and barriers no longer wait for it.
  for (int32_t position = thread_number(); position - lane_number() <= item.labels;
       position += thread_count()) {
    cell alpha = middle_cell(job, item, way, OUTWARD ? position : -1);
    if (!OUTWARD && position == 0)
      alpha.blank = {1, 0};
    alpha = sweep_tile<OUTWARD>(job, item, sweeper_at(job, item, way, position), alpha);
    if (!OUTWARD && position <= item.labels) {
      wide_put(job.middle_blanks[way], item.first_position + position, alpha.blank);
      wide_put(job.middle_labels[way], item.first_position + position, alpha.label);
    }
  }
}

// --- In the middle ---

// The sum over states of alpha, one transition on, times the mirrored alpha.
INLINE wide find_likelihood(const cuda_job &job, const cuda_item &item) {
  wide sum = wide_zero();
  for (int32_t u = thread_number(); u - lane_number() <= item.labels; u += thread_count()) {
    wide below = middle_cell(job, item, FORWARDS, u - 1).label;
    const cell arriving = cell_arrive(middle_cell(job, item, FORWARDS, u),
                                      sweeper_at(job, item, FORWARDS, u).may_skip, &below);
    const cell joint =
        cell_multiply(arriving, {middle_cell(job, item, MIRRORED, item.labels - u).blank,
                                 middle_cell(job, item, MIRRORED, item.labels - 1 - u).label});
    sum = wide_add(sum, wide_add(joint.blank, joint.label));
  }
  const double exponent = max_of_threads(sum.exponent);
  return wide_normalise({sum_of_threads(wide_to_plain(sum, exponent)), exponent});
}

// The log of what the emissions leave out; NaN if a score is no number.
INLINE double find_log_scale(const cuda_job &job, const cuda_item &item) {
  const tofro_ctc_input input = job.batch.input;
  double sum = 0;
  for (int32_t step = thread_number(); step < item.steps; step += thread_count()) {
    const cuda_row row = job.rows[blockIdx.x * job.batch.frames + step];
    if (row.peak == INFINITY)
      sum = NAN;
    sum += input == TOFRO_CTC_LOGITS ? -log(row.sum) : input == TOFRO_CTC_LOG_PROBS ? row.peak : 0;
  }
  return sum_of_threads(sum);
}

// A block per item.
static __global__ void meet(cuda_job job) {
  cuda_item item = job.items[blockIdx.x];
  const double log_scale = find_log_scale(job, item); // after which no thread reads the item
  const wide likelihood =
      item.status == TOFRO_CTC_ITEM_OK ? find_likelihood(job, item) : wide_zero();
  if (thread_number() > 0)
    return;
  double loss = 0 - wide_log(likelihood) - log_scale;
  if (item.status == TOFRO_CTC_ITEM_INVALID) {
    loss = NAN;
  } else if (log_scale != log_scale) {
    item.status = TOFRO_CTC_ITEM_NOT_A_NUMBER;
  } else if (!stands_clear_of_zero(likelihood.exponent, item.steps, 0)) {
    item.status = TOFRO_CTC_ITEM_INFEASIBLE;
    loss = INFINITY;
  } else if (job.batch.input == TOFRO_CTC_LOGITS && loss < 0) {
    loss = 0;
  }
  item.inverse_mantissa = 1 / likelihood.mantissa;
  item.inverse_exponent = -likelihood.exponent;
  job.items[blockIdx.x] = item;
  if (job.results.status)
    job.results.status[blockIdx.x] = item.status;
  if (job.batch.dtype == TOFRO_FLOAT64)
    ((double *)job.results.loss)[blockIdx.x] = loss;
  else
    ((float *)job.results.loss)[blockIdx.x] = (float)loss;
}

#endif
