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

// A way through a table that has a row per step, in the order of one direction.
struct walk {
  int64_t first;
  int32_t stride;

  __device__ int64_t after(int32_t steps) const { return first + (int64_t)steps * stride; }
};

INLINE walk walk_from(const cuda_item &item, int way, int64_t first_row, int32_t width,
                      int32_t column) {
  if (way == MIRRORED)
    return {first_row + (int64_t)(item.steps - 1) * width + column, -width};
  return {first_row + column, width};
}

// One thread's position in one direction.
struct sweeper {
  int way;
  int32_t position;
  bool may_skip, records_label, records_blank;
  walk label_emission, blank_emission, label_arrival, blank_arrival, tile_edge;
};

INLINE sweeper sweeper_at(const cuda_job &job, const cuda_item &item, int way, int32_t position) {
  // Where its two states are in the unmirrored item.
  const int32_t blank = way == MIRRORED ? item.labels - position : position;
  const int32_t label = position >= item.labels ? item.labels : blank - (way == MIRRORED);
  const int32_t previous = way == MIRRORED ? label + 1 : label - 1;
  const int64_t emissions = emission_row(job, item, blockIdx.x, 0),
                trellis = trellis_row(job, item, 0);
  const int32_t slots = emission_slots(job, item);
  sweeper own = {way, position};
  own.may_skip = position > 0 && position < item.labels &&
                 class_at(job, item, label) != class_at(job, item, previous);
  own.records_label = job.goal != TOFRO_CTC_LOSS && position < item.labels;
  own.records_blank = job.divides_by_emission && position <= item.labels;
  own.label_emission = walk_from(item, way, emissions, slots, emission_slot(job, item, label));
  own.blank_emission =
      walk_from(item, way, emissions, slots, emission_slot(job, item, item.labels));
  own.label_arrival = walk_from(item, way, trellis, item.labels + 1, label);
  own.blank_arrival = walk_from(item, way, trellis, item.labels + 1, blank);
  own.tile_edge = {blockIdx.x * job.batch.frames, 1};
  return own;
}

INLINE int32_t steps_inward(const cuda_item &item, int way) {
  return way == MIRRORED ? item.steps - item.steps / 2 : item.steps / 2;
}

struct step_inputs {
  wide emission;
  wide other_arrival; // the opposite direction's, when sweeping out
};

template <bool OUTWARD>
INLINE void fetch_steps(const cuda_job &job, const sweeper &own, int32_t done, int32_t end,
                        step_inputs *inputs) {
  UNROLL
  for (int i = 0; i < STEPS_AHEAD; i++) {
    if (done + i < end)
      inputs[i].emission = wide_at(job.emissions, own.label_emission.after(done + i));
    if (OUTWARD && done + i < end && own.records_label)
      inputs[i].other_arrival = wide_at(job.label_arrivals, own.label_arrival.after(done + i));
  }
}

// Sweeping in leaves a state's arrival. Sweeping out turns the other direction's into a posterior.
template <bool OUTWARD>
INLINE void record(const cuda_item &item, stored_wide *table, int64_t index, wide own, wide other) {
  if (!OUTWARD) {
    wide_put(table, index, own);
    return;
  }
  wide share = wide_multiply(other, {item.inverse_mantissa, item.inverse_exponent});
  table[index].mantissa = wide_to_plain(wide_normalise(wide_multiply(own, share)), 0);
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
  __syncthreads(); // the last stage may still be read
  for (int i = thread_number(); i < STAGE_STEPS && done + i < end; i += threads) {
    stage->blank_emission[i] = wide_at(job.emissions, own.blank_emission.after(done + i));
    stage->below_tile[i] =
        tile == 0 ? wide_zero() : wide_at(job.tile_edges[own.way], own.tile_edge.after(done + i));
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
  const bool is_tile_edge = thread_number() == thread_count() - 1 && own.position < item.labels;
  step_inputs upcoming[STEPS_AHEAD] = {};
  fetch_steps<OUTWARD>(job, own, first, end, upcoming);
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
    fetch_steps<OUTWARD>(job, own, start + STEPS_AHEAD, end, upcoming);
    UNROLL
    for (int i = 0; i < STEPS_AHEAD; i++) {
      const int32_t done = start + i;
      if (done >= end)
        break;
      wide below = pass_up(alpha.label, i, &stage.below_tile[in_stage + i]);
      if (is_tile_edge)
        wide_put(job.tile_edges[own.way], own.tile_edge.after(done), alpha.label);
      const cell arriving = cell_arrive(alpha, own.may_skip, &below);
      alpha = cell_multiply(arriving, {stage.blank_emission[in_stage + i], inputs[i].emission});
      if (own.records_label)
        record<OUTWARD>(item, job.label_arrivals, own.label_arrival.after(done),
                        OUTWARD && !job.divides_by_emission ? alpha.label : arriving.label,
                        inputs[i].other_arrival);
      if (own.records_blank) {
        const int64_t index = own.blank_arrival.after(done);
        record<OUTWARD>(item, job.blank_arrivals, index, arriving.blank,
                        OUTWARD ? wide_at(job.blank_arrivals, index) : wide_zero());
      }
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
