// The recursions with a strip in each lane, for dense models. Compiled per instruction set. See
// lanes.h; the proof of exactness is that of plain_steps.h.
#include "hmm/kernels/lane_rows.h"
#include "hmm/kernels/posteriors.h"
#include "hmm/lanes.h"

enum { STEPS_BETWEEN_RESCALING = 4 };

// Arrays of vectors have one per node. `nodes` is a constant in the copies for small models.
typedef struct {
  int64_t nodes;
  vec *arriving, *departed;
  vec exponent;
  vmask unsafe;
  ivec unsafe_signs;
} lane_chains;

// --- Steps ---

// The lanes that a step moves. A constant `all` spares the selections.
typedef struct {
  bool all;
  vmask some;
} moving_lanes;

INLINE vec if_moving(moving_lanes lanes, vec moved, vec unmoved) {
  return lanes.all ? moved : vec_select(lanes.some, moved, unmoved);
}

// is_unsafe as a sign bit. Integer operations leave the multipliers to the sums.
INLINE ivec unsafe_sign(vec value) {
  return ((ivec)value - (ivec)vec_splat(PLAIN_SAFE)) & -(ivec)value;
}

INLINE void arrive_slice(int targets, int64_t nodes, const double *weights, moving_lanes lanes,
                         lane_chains *chains, int64_t first) {
  vec sums[SLICE] = {0};
  UNROLL
  for (int j = 0; j < targets; j++)
    sums[j] = chains->departed[0] * weights[j];
  for (int64_t i = 1; i < nodes; i++) {
    UNROLL
    for (int j = 0; j < targets; j++)
      sums[j] += chains->departed[i] * weights[i * SLICE + j];
  }
  UNROLL
  for (int j = 0; j < targets; j++) {
    chains->unsafe_signs |= unsafe_sign(if_moving(lanes, sums[j], vec_splat(0)));
    chains->arriving[first + j] = if_moving(lanes, sums[j], chains->arriving[first + j]);
  }
}

INLINE unsigned unsafe_lanes(const lane_chains *chains) {
  vec signed_one = (vec)((chains->unsafe_signs & INT64_MIN) | (ivec)vec_splat(1));
  return mask_bits(chains->unsafe | vec_less(signed_one, vec_splat(0)));
}

INLINE void rescale(lane_chains *chains, moving_lanes lanes) {
  vec largest = vec_splat(PLAIN_FLOOR);
  for (int64_t i = 0; i < chains->nodes; i++)
    largest = vec_max(largest, chains->arriving[i]);
  vec shift = if_moving(lanes, vec_exponent(largest) + 1, vec_splat(0));
  vec factor = vec_scale(vec_splat(1), -shift);
  chains->exponent += shift;
  for (int64_t i = 0; i < chains->nodes; i++) {
    chains->arriving[i] *= factor;
    chains->departed[i] *= factor;
  }
}

INLINE void step(lane_chains *chains, const hmm_graph *graph, const vec *emissions,
                 moving_lanes lanes, int64_t t) {
  const int64_t nodes = chains->nodes;
  for (int64_t i = 0; i < nodes; i++)
    chains->departed[i] = if_moving(lanes, chains->arriving[i] * emissions[i], chains->departed[i]);
  if (nodes < SLICE) {
    arrive_slice((int)nodes, nodes, graph->weights.plain, lanes, chains, 0);
  } else {
    for (int64_t first = 0; first < nodes; first += SLICE)
      arrive_slice(SLICE, min64(nodes, graph->dense_sources),
                   graph->weights.plain + first * graph->dense_sources, lanes, chains, first);
  }
  if (t % STEPS_BETWEEN_RESCALING == 0)
    rescale(chains, lanes);
}

// Step t of the strips, in which those that have no such row stand still.
INLINE void step_strips(lane_chains *chains, const hmm_graph *graph, const vec *emissions,
                        const lane_rows *rows, int64_t t) {
  if (t < rows->shortest)
    step(chains, graph, emissions, (moving_lanes){.all = true}, t);
  else
    step(chains, graph, emissions,
         (moving_lanes){.some = vec_less(vec_splat((double)t), rows->lengths)}, t);
}

INLINE vmask lanes_in(unsigned bits) {
  double marks[LANES];
  for (int lane = 0; lane < LANES; lane++)
    marks[lane] = bits >> lane & 1;
  return vec_equal(vec_load(marks), vec_splat(1));
}

// Scales the chains to sum to 1 in the lanes given, and returns what they summed to.
INLINE vec normalise(lane_chains *chains, vmask lanes) {
  vec total = {0};
  for (int64_t i = 0; i < chains->nodes; i++)
    total += chains->arriving[i];
  vec factor = vec_select(lanes, 1 / total, vec_splat(1));
  for (int64_t i = 0; i < chains->nodes; i++) {
    chains->arriving[i] *= factor;
    chains->departed[i] *= factor;
  }
  return total;
}

// --- A group ---

typedef struct {
  hmm_block *block;
  strip_group *group;
  lane_rows rows;
  vec *emissions, *alphas; // per step
  vec *entered;            // the chains' arrivals at the strips' starts
} group_run;

// Returns the plain form of the state that enters in a direction, in the block's work space.
static plain_state entering_state(const group_run *run, direction way, bool *fits) {
  const hmm_block *block = run->block;
  plain_state state = plain_in_work(block);
  *fits =
      plain_from_wide(block->model, chain_open(block->model, run->group->entering[way]), &state);
  return state;
}

// Brings the chains to their strips' starts. It uses the space of the alphas.
INLINE void enter(const group_run *run, lane_chains *chains, direction way) {
  const strip_group *group = run->group;
  const hmm_graph *graph = &run->block->model->graphs[way];
  const vmask entered = lanes_in(group->is_entered[way]), all = lanes_in(~0U);
  for (int64_t i = 0; i < chains->nodes; i++)
    chains->arriving[i] = chains->departed[i] = vec_splat(i < run->block->model->emitting);
  if (group->warm_up > 0) {
    lane_rows early = {.shortest = group->warm_up, .longest = group->warm_up};
    for (int lane = 0; lane < LANES; lane++) {
      int64_t start =
          run->rows.start[lane] + (way == FORWARD ? -group->warm_up : run->rows.length[lane]);
      early.start[lane] = group->is_entered[way] >> lane & 1 ? run->rows.start[lane] : start;
      early.length[lane] = group->warm_up;
    }
    vec *emissions = way == FORWARD ? run->alphas : run->emissions;
    gather_emissions(chains->nodes, run->block->emissions.plain, run->block->offset, &early,
                     emissions);
    for (int64_t t = 0; t < group->warm_up; t++)
      step(chains, graph, emissions + row_at_step(group->warm_up, way, t) * chains->nodes,
           (moving_lanes){.all = true}, t);
    normalise(chains, all);
  }
  bool fits;
  plain_state state = entering_state(run, way, &fits);
  for (int64_t i = 0; i < chains->nodes; i++) {
    chains->arriving[i] =
        vec_select(entered, vec_splat(((double *)state.arriving)[i]), chains->arriving[i]);
    chains->departed[i] =
        vec_select(entered, vec_splat(((double *)state.departed)[i]), chains->departed[i]);
  }
  chains->exponent = vec_select(entered, vec_splat(state.exponent), vec_splat(0));
  chains->unsafe = fits ? lanes_in(0) : entered;
  chains->unsafe_signs = (ivec){0};
}

// Compares what each strip ends in with what the next one guessed, and reports the group's ends.
// The chains must sum to 1. Returns whether all agree.
INLINE bool check_guesses(const group_run *run, const lane_chains *chains, const vec *guesses,
                          direction way) {
  const strip_group *group = run->group;
  int first = way == FORWARD ? 0 : LANES - 1, last = LANES - 1 - first,
      onward = way == FORWARD ? 1 : -1;
  vec *ends = run->entered + 2 * chains->nodes;
  for (int64_t i = 0; i < chains->nodes; i++) {
    ends[i] = chains->arriving[i];
    group->before[way][i] = guesses[i][first];
    group->after[way][i] = ends[i][last];
  }
  bool agree = true;
  for (int lane = first; lane != last; lane += onward)
    agree &= states_agree((double *)ends + lane, (const double *)guesses + lane + onward, LANES,
                          chains->nodes);
  return agree;
}

INLINE void note_likelihoods(const group_run *run, lane_chains *chains) {
  strip_group *group = run->group;
  const hmm_block *block = run->block;
  const vmask ends = lanes_in(group->is_entered[BACKWARD]);
  bool fits;
  plain_state rest = entering_state(run, BACKWARD, &fits);
  vec total = {0};
  for (int64_t i = 0; i < chains->nodes; i++)
    total += chains->departed[i] * ((double *)rest.arriving)[i];
  total = vec_select(ends, total, normalise(chains, (vmask)~ends));
  chains->unsafe |= vec_less(total, vec_splat(PLAIN_SAFE));
  vec logs =
      wide_log((wide){vec_max(total, vec_splat(PLAIN_SAFE)),
                      chains->exponent + vec_select(ends, vec_splat(rest.exponent), vec_splat(0))});
  for (int lane = 0; lane < group->rows.count; lane++) {
    double log_scale = 0;
    for (direction way = FORWARD; way <= BACKWARD; way++)
      log_scale += group->is_entered[way] >> lane & 1
                       ? *chain_open(block->model, group->entering[way]).log_scale
                       : 0;
    group->log_likelihood[lane] =
        logs[lane] + (log_scale + strip_log_scale(block, &run->rows, lane));
  }
}

// Runs beta back through the strips, and writes the rows that `join` would.
INLINE void run_backward(const group_run *run, lane_chains *chains, vec *joint, record_mode mode) {
  const hmm_block *block = run->block;
  const hmm_graph graph = block->model->graphs[BACKWARD];
  const lane_rows rows = run->rows;
  const int64_t nodes = chains->nodes, padded = nodes <= SLICE ? SLICE : nodes,
                stride = nodes <= SLICE ? SLICE : block->stride;
  double *posteriors = block->posteriors, *leaving = block->leaving;
  double *last_departed = block->passes[BACKWARD].departed + (block->count - 1) * stride;
  for (int64_t t = rows.longest - 1; t >= 0; t--) {
    const vec *emissions = run->emissions + t * nodes;
    vec *alpha = run->alphas + t * nodes, total = {0};
    vmask active = vec_less(vec_splat((double)t), rows.lengths);
    for (int64_t i = 0; i < nodes; i++) {
      joint[i] = alpha[i] * chains->arriving[i];
      joint[i] = vec_select(vec_less(joint[i], vec_splat(PLAIN_NOISE)), vec_splat(0), joint[i]);
      total += joint[i];
    }
    chains->unsafe |= vec_less(total, vec_splat(PLAIN_SAFE)) & active;
    vec inverse = 1 / total;
    for (int64_t i = 0; i < nodes; i++)
      joint[i] *= inverse;
    scatter_rows(nodes, padded, joint, &rows, t, posteriors, stride);
    if (mode == RECORD_COUNTS) {
      for (int64_t i = 0; i < nodes; i++)
        joint[i] = alpha[i] * inverse;
      scatter_rows(nodes, padded, joint, &rows, t, leaving, stride);
      scatter_rows(nodes, padded, chains->departed, &rows, t, last_departed, -stride);
    }
    step_strips(chains, &graph, emissions, &rows, t);
  }
}

INLINE unsigned run_nodes(int64_t nodes, bool small, hmm_block *block, strip_group *group,
                          record_mode mode, vec *scratch) {
  const unsigned every_strip = ~0U;
  const bool guesses = group->warm_up > 0;
  group_run run = {block, group, rows_of(&group->rows)};
  vec own[5][SLICE]; // for a small model, these stay in registers
  run.entered = scratch;
  run.emissions = scratch + (small ? 3 : 8) * nodes;
  run.alphas = run.emissions + run.rows.longest * nodes;
  lane_chains alpha = {nodes, small ? own[0] : scratch + 3 * nodes,
                       small ? own[1] : scratch + 4 * nodes};
  lane_chains beta = {nodes, small ? own[2] : scratch + 5 * nodes,
                      small ? own[3] : scratch + 6 * nodes};
  if (mode != RECORD_NOTHING)
    enter(&run, &beta, BACKWARD);
  enter(&run, &alpha, FORWARD);
  for (int64_t i = 0; guesses && i < nodes; i++) {
    run.entered[i] = alpha.arriving[i];
    if (mode != RECORD_NOTHING)
      run.entered[nodes + i] = beta.arriving[i];
  }

  const hmm_graph graph = block->model->graphs[FORWARD];
  gather_emissions(nodes, block->emissions.plain, block->offset, &run.rows, run.emissions);
  for (int64_t t = 0; t < run.rows.longest; t++) {
    for (int64_t i = 0; mode != RECORD_NOTHING && i < nodes; i++)
      run.alphas[t * nodes + i] = alpha.arriving[i] * run.emissions[t * nodes + i];
    step_strips(&alpha, &graph, run.emissions + t * nodes, &run.rows, t);
  }
  note_likelihoods(&run, &alpha);
  if (guesses && (unsafe_lanes(&alpha) || !check_guesses(&run, &alpha, run.entered, FORWARD)))
    return every_strip;
  if (mode == RECORD_NOTHING)
    return unsafe_lanes(&alpha);

  block->passes[FORWARD].wide = false;
  run_backward(&run, &beta, small ? own[4] : scratch + 7 * nodes, mode);
  normalise(&beta, lanes_in(every_strip));
  if (guesses && !check_guesses(&run, &beta, run.entered + nodes, BACKWARD))
    return every_strip;
  return unsafe_lanes(&alpha) | unsafe_lanes(&beta);
}

static unsigned run(hmm_block *block, strip_group *group, record_mode mode, double *scratch) {
  THIS_EMISSIONS.need(block, FORM_PLAIN);
  switch (graph_shape(block->model)) {
  case 2:
    return run_nodes(2, true, block, group, mode, (vec *)scratch);
  case 4:
    return run_nodes(4, true, block, group, mode, (vec *)scratch);
  case SLICE:
    return run_nodes(SLICE, true, block, group, mode, (vec *)scratch);
  default:
    return run_nodes(block->model->padded, false, block, group, mode, (vec *)scratch);
  }
}

const hmm_lanes_kernel FOR_THIS_ISA(tofro_hmm_lanes) = {LANES, run};
