// Drawing sequences from a model, and paths from the posterior.
#include "base/random.h"
#include "hmm/call.h"

enum { ENDED = -1 };

// --- From the model ---

static int32_t draw_successor(const tofro_hmm *model, int32_t state, uint64_t *random) {
  const tofro_edge *edges = model->spec.edges + model->first_edge[state];
  int64_t count = model->first_edge[state + 1] - model->first_edge[state], chosen = 0;
  double sum = model->spec.end ? model->spec.end[state] : 0, target = random_uniform(random);
  if (target < sum)
    return ENDED;
  for (int64_t e = 0; e < count - 1; e++) {
    sum += edges[e].probability;
    chosen += sum < target;
  }
  while (chosen > 0 && edges[chosen].probability == 0)
    chosen--;
  return count > 0 && edges[chosen].probability > 0 ? edges[chosen].to : ENDED;
}

static int32_t skip_silent(const tofro_hmm *model, int32_t state, uint64_t *random) {
  while (state != ENDED && model->spec.silent[state])
    state = draw_successor(model, state, random);
  return state;
}

tofro_status tofro_hmm_sample(const tofro_hmm *model, tofro_hmm_sampler *sampler, int64_t capacity,
                              double *values, int32_t *states, int64_t *rows, tofro_error *error) {
  const tofro_hmm_spec *spec = &model->spec;
  *rows = 0;
  for (int64_t f = 0; f < spec->emission_count; f++)
    if (spec->log_scores || !family_of(&model->factors[f])->sample)
      return FAIL_INVALID(error, "a model of scores cannot be sampled");
  if (sampler->begun && (sampler->next_state < 0 || sampler->next_state >= spec->states))
    return FAIL_INVALID(error, "there is no state %d to go on from", sampler->next_state);
  uint64_t *random = &sampler->seed;
  int32_t state = sampler->begun ? sampler->next_state
                                 : (int32_t)random_choice(random, spec->start, spec->states, 1);
  int64_t row = 0;
  for (state = skip_silent(model, state, random); state != ENDED && row < capacity; row++) {
    states[row] = state;
    for (const hmm_factor *factor = model->factors; factor < model->factors + spec->emission_count;
         factor++)
      family_of(factor)->sample(factor, model->node_of[state], sampler,
                                values + row * model->columns + factor->first_column);
    state = skip_silent(model, draw_successor(model, state, random), random);
  }
  *rows = row;
  sampler->begun = state != ENDED;
  sampler->next_state = state;
  return TOFRO_OK;
}

// --- From the posterior ---
//
// A path goes forwards. It leaves a state by each edge in proportion to the edge's weight times the
// backward value of where it leads.

typedef struct {
  hmm_call *call;
  hmm_block block;
  int64_t spacing;
  double *checkpoints, *state;
  int64_t count;
  int32_t *paths;
  uint64_t *random; // per path
  double *shares;   // per thread, one per state
  int64_t sequence;
} path_sampler;

// 2^power for a whole power <= 0, or 0 below the range of doubles.
static inline double power_of_two(double power) {
  uint64_t bits = (uint64_t)(int64_t)((power > -1023 ? power : -1023) + 1023) << 52;
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// The ways on from a state are its edges, and those from the begin state, here ENDED, the states.
static inline int32_t way_target(const tofro_hmm *model, int32_t state, int64_t way) {
  return state == ENDED ? (int32_t)way : model->spec.edges[model->first_edge[state] + way].to;
}

static int32_t draw_given_rest(const tofro_hmm *model, int32_t state, chain_parts rest,
                               double *shares, uint64_t *random) {
  const hmm_graph *graph = &model->graphs[FORWARD];
  int64_t first = state == ENDED ? 0 : model->first_edge[state];
  int64_t count = state == ENDED ? model->spec.states : model->first_edge[state + 1] - first;
  double *exponents = shares + count, largest = -INFINITY, total = 0;
  for (int64_t way = 0; way < count; way++) {
    int64_t node = model->node_of[way_target(model, state, way)];
    int64_t weight =
        state == ENDED ? graph->first_entry_weight + node : graph->edge_weights[first + way];
    shares[way] = weight < 0 ? 0 : graph->weights.mantissa[weight] * rest.departed_mantissa[node];
    exponents[way] = weight < 0 ? DOUBLE_ZERO_EXPONENT
                                : graph->weights.exponent[weight] + rest.departed_exponent[node];
    largest = exponents[way] > largest ? exponents[way] : largest;
  }
  for (int64_t way = 0; way < count; way++)
    total += shares[way] *= power_of_two(exponents[way] - largest);
  return way_target(model, state, random_choice(random, shares, count, total));
}

static int64_t shares_stride(const tofro_hmm *model) { return 2 * model->width + SLICE; }

static void extend_path_task(void *context, int64_t task, int worker) {
  path_sampler *sampler = context;
  const hmm_call *call = sampler->call;
  const tofro_hmm *model = call->model;
  const hmm_block *block = &sampler->block;
  int32_t *path = sampler->paths + task * call->data->rows + block->first;
  int32_t state = block->first == call->starts[sampler->sequence] ? ENDED : path[-1];
  uint64_t random = sampler->random[task];
  for (int64_t t = 0; t < block->count; t++) {
    chain_parts rest =
        chain_open(model, block->passes[BACKWARD].rows + (block->count - t) * chain_size(model));
    do
      state = draw_given_rest(model, state, rest, sampler->shares + worker * shares_stride(model),
                              &random);
    while (model->spec.silent[state]);
    path[t] = state;
  }
  sampler->random[task] = random;
}

static tofro_status sample_sequence(path_sampler *sampler, int64_t sequence) {
  hmm_call *call = sampler->call;
  const tofro_hmm *model = call->model;
  hmm_block *block = &sampler->block;
  int64_t first = call->starts[sequence], length = sequence_length(call, sequence);
  if (length == 0)
    return empty_log_likelihood(call) > -INFINITY ? TOFRO_OK : tofro_call_diagnose(call, sequence);
  int64_t blocks = divide_up(length, sampler->spacing), size = chain_size(model);
  sampler->sequence = sequence;
  chain_copy(model, sampler->checkpoints + (blocks - 1) * size, model->graphs[BACKWARD].entry);
  tofro_call_checkpoints(call, block, BACKWARD, first, length, sampler->spacing,
                         sampler->checkpoints, RECORD_NOTHING, 0);
  for (int64_t b = 0, done = 0; b < blocks; b++, done += sampler->spacing) {
    TRY(tofro_call_health(call));
    call->emissions->load(block, first + done, min64(sampler->spacing, length - done));
    call->sums->advance(block, BACKWARD, sampler->checkpoints + b * size, sampler->state,
                        RECORD_WIDE);
    if (b == 0 && (block->invalid_row >= 0 ||
                   call->sums->log_exit(model, BACKWARD, sampler->state) == -INFINITY))
      return tofro_call_diagnose(call, sequence);
    tofro_parallel_for(call->threads, sampler->count, extend_path_task, sampler);
    count_rows(call, 0, block->count * sampler->count);
  }
  return TOFRO_OK;
}

static tofro_status sample_all(hmm_call *call, int64_t count, uint64_t seed, int32_t *paths) {
  path_sampler sampler = {.call = call, .count = count, .paths = paths};
  call->meter.total *= (double)count + 1;
  if ((double)count * (double)call->data->rows > 4096)
    call->threads = tofro_parallel_threads(call->meter.options);
  sampler.spacing =
      round_up((int64_t)sqrt((double)call->longest) / 4 + 1, tofro_block_rows(call->model));
  block_take(&sampler.block, call, min64(sampler.spacing, call->longest), true);
  sampler.checkpoints = take_chains(call, call->longest / sampler.spacing + 1);
  sampler.state = take_chains(call, 1);
  sampler.random = POOL_ARRAY(&call->memory, uint64_t, count);
  sampler.shares = POOL_ARRAY(&call->memory, double, call->threads *shares_stride(call->model));
  TRY(tofro_call_health(call));
  for (int64_t p = 0; p < count; p++)
    sampler.random[p] = random_branch(seed, (uint64_t)p);
  for (int64_t s = 0; s < call->sequences; s++)
    TRY(sample_sequence(&sampler, s));
  return tofro_call_health(call);
}

tofro_status tofro_hmm_sample_paths(const tofro_hmm *model, const tofro_hmm_data *data,
                                    int64_t count, uint64_t seed, int32_t *paths,
                                    const tofro_options *options, tofro_error *error) {
  if (count < 0)
    return FAIL_INVALID(error, "cannot draw %" PRId64 " paths", count);
  hmm_call call;
  tofro_status status = tofro_call_open(&call, model, data, 1, options, error);
  if (status == TOFRO_OK)
    status = sample_all(&call, count, seed, paths);
  return tofro_call_close(&call, status);
}
