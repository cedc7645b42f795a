// Packs a model's edges for the kernels, choosing for each slice of states the cheapest way to
// fetch its sources. Work per step is then in proportion to the edges.
#include "hmm/kernel.h"

weight_forms tofro_weights_take(pool *memory, int64_t count) {
  weight_forms weights;
  weights.plain = POOL_ARRAY(memory, double, count);
  weights.mantissa = POOL_ARRAY(memory, double, count);
  weights.exponent = POOL_ARRAY(memory, double, count);
  weights.log = POOL_ARRAY(memory, double, count);
  for (int64_t i = 0; !memory->failed && i < count; i++) {
    weights.plain[i] = 0;
    weights.mantissa[i] = 1;
    weights.exponent[i] = DOUBLE_ZERO_EXPONENT;
    weights.log[i] = -INFINITY;
  }
  return weights;
}

static double on_viterbi_grid(double log_value) {
  return (log_value + VITERBI_GRID_SHIFT) - VITERBI_GRID_SHIFT;
}

void tofro_weights_set(weight_forms weights, int64_t index, double probability) {
  if (probability == 0)
    return;
  int exponent;
  weights.plain[index] = probability > PLAIN_FLOOR ? probability : PLAIN_FLOOR;
  weights.mantissa[index] = 2 * frexp(probability, &exponent);
  weights.exponent[index] = exponent - 1;
  weights.log[index] = on_viterbi_grid(log(probability));
}

static void set_log_score(weight_forms weights, int64_t index, double score) {
  if (score < -1e15) // a mask, as in CTC
    return;
  double exponent = floor(score * LOG2E);
  weights.plain[index] = fmax(exp(score), PLAIN_FLOOR);
  weights.mantissa[index] = exp(score - exponent * LN2);
  weights.exponent[index] = exponent;
  weights.log[index] = on_viterbi_grid(score);
}

// The edges of one direction, grouped by target node, with rising sources in each group.
typedef struct {
  int64_t *first; // per node
  int32_t *source;
  int64_t *edge;
} incoming_edges;

static bool edge_exists(const tofro_hmm *model, const tofro_edge *edge) {
  return model->spec.log_scores || edge->probability > 0;
}

static int32_t target_node(const tofro_hmm *model, const tofro_edge *edge, direction way) {
  return model->node_of[way == FORWARD ? edge->to : edge->from];
}

// Forwards, states are taken in the order of their nodes. Backwards, a state's emitting successors
// rise already, and its silent ones must be put in order behind them.
static void sort_sources(incoming_edges in, int64_t node) {
  for (int64_t i = in.first[node] + 1; i < in.first[node + 1]; i++) {
    int32_t source = in.source[i];
    int64_t edge = in.edge[i], at = i;
    for (; at > in.first[node] && in.source[at - 1] > source; at--) {
      in.source[at] = in.source[at - 1];
      in.edge[at] = in.edge[at - 1];
    }
    in.source[at] = source;
    in.edge[at] = edge;
  }
}

static incoming_edges list_incoming(const tofro_hmm *model, direction way, pool *scratch) {
  const tofro_hmm_spec *spec = &model->spec;
  incoming_edges in;
  in.first = POOL_ZEROS(scratch, int64_t, model->width + 2);
  in.source = POOL_ARRAY(scratch, int32_t, spec->edge_count);
  in.edge = POOL_ARRAY(scratch, int64_t, spec->edge_count);
  if (scratch->failed)
    return in;
  for (int64_t e = 0; e < spec->edge_count; e++)
    in.first[target_node(model, &spec->edges[e], way) + 2] += edge_exists(model, &spec->edges[e]);
  for (int64_t node = 0; node < model->width; node++)
    in.first[node + 2] += in.first[node + 1];
  for (int64_t node = 0; node < model->padded + model->silent; node++) {
    if (node >= model->emitting && node < model->padded)
      continue;
    int32_t state = model->state_of[node];
    for (int64_t e = model->first_edge[state]; e < model->first_edge[state + 1]; e++)
      if (edge_exists(model, &spec->edges[e])) {
        int64_t at = in.first[target_node(model, &spec->edges[e], way) + 1]++;
        in.source[at] = target_node(model, &spec->edges[e], way == FORWARD ? BACKWARD : FORWARD);
        in.edge[at] = e;
      }
  }
  for (int64_t node = 0; way == BACKWARD && model->silent && node < model->width; node++)
    sort_sources(in, node);
  return in;
}

// Goes through a slice's edges in rising order of source - slope * lane, and makes a term of each
// value. Returns how many there are. Unless NULL, `keys` receives them and `term_of` each edge's.
static int64_t merge_lanes(incoming_edges in, int64_t slice, int slope, int64_t *keys,
                           int64_t *term_of) {
  const int64_t *first = in.first + slice * SLICE;
  int64_t next[SLICE];
  memcpy(next, first, sizeof next);
  for (int64_t term = 0;; term++) {
    int64_t key = INT64_MAX;
    for (int lane = 0; lane < SLICE; lane++)
      if (next[lane] < first[lane + 1])
        key = min64(key, in.source[next[lane]] - slope * lane);
    if (key == INT64_MAX)
      return term;
    for (int lane = 0; lane < SLICE; lane++)
      if (next[lane] < first[lane + 1] && in.source[next[lane]] - slope * lane == key) {
        if (term_of)
          term_of[next[lane]] = term;
        next[lane]++;
      }
    if (keys)
      keys[term] = key;
  }
}

static bool has_loop(incoming_edges in, int64_t node) {
  for (int64_t i = in.first[node]; i < in.first[node + 1]; i++)
    if (in.source[i] == node)
      return true;
  return false;
}

static slice_terms choose_terms(incoming_edges in, int64_t slice, int64_t width) {
  enum { CONSECUTIVE_COST = 3, ONE_SOURCE_COST = 2, GATHER_COST = 5 };
  int64_t most = 0, most_others = 0;
  bool overhangs = false; // whether a diagonal would be read from outside the nodes
  for (int64_t lane = 0, node = slice * SLICE; lane < SLICE; lane++, node++) {
    int64_t first = in.first[node], end = in.first[node + 1];
    most = max64(most, end - first);
    most_others = max64(most_others, end - first - has_loop(in, node));
    overhangs |=
        first < end && (in.source[first] < lane || in.source[end - 1] - lane > width - SLICE);
  }
  int64_t sources = merge_lanes(in, slice, 0, NULL, NULL);
  int64_t diagonals = overhangs ? sources : merge_lanes(in, slice, 1, NULL, NULL);
  if (most * GATHER_COST < min64(sources * ONE_SOURCE_COST, diagonals * CONSECUTIVE_COST))
    return (slice_terms){.kind = TERMS_GATHERED, .loops_first = most_others < most, .count = most};
  if (diagonals * CONSECUTIVE_COST < sources * ONE_SOURCE_COST)
    return (slice_terms){.kind = TERMS_CONSECUTIVE, .count = diagonals};
  return (slice_terms){.kind = TERMS_ONE_SOURCE, .count = sources};
}

// The number of sources if the model is best taken as a dense matrix, else 0. Dense kernels take
// sources in pairs, and those for one slice take 2, 4 or 8.
static int64_t dense_sources(const tofro_hmm *model) {
  int64_t states = model->emitting;
  if (model->silent || (states > SLICE && model->spec.edge_count * 3 < states * states))
    return 0;
  return states > 4 && states < SLICE ? SLICE : round_up(states, 2);
}

static int rising_diagonals(const tofro_hmm *model) {
  if (model->silent || model->emitting <= 2 || model->emitting > SLICE)
    return 0;
  int diagonals = 2;
  for (int64_t e = 0; e < model->spec.edge_count; e++) {
    const tofro_edge *edge = &model->spec.edges[e];
    if (!edge_exists(model, edge))
      continue;
    if (edge->to < edge->from || edge->to - edge->from >= MOST_DIAGONALS)
      return 0;
    diagonals = (int)max64(diagonals, edge->to - edge->from + 1);
  }
  return diagonals;
}

static void place_weight(const tofro_hmm *model, hmm_graph *graph, int64_t edge, int64_t index) {
  double value = model->spec.edges[edge].probability;
  graph->edge_weights[edge] = index;
  if (model->spec.log_scores)
    set_log_score(graph->weights, index, value - model->log_transition_scale);
  else
    tofro_weights_set(graph->weights, index, value);
}

static void fill_dense(tofro_hmm *model, hmm_graph *graph, direction way) {
  int64_t *sources = POOL_ARRAY(&model->memory, int64_t, graph->dense_sources);
  if (!sources)
    return;
  for (int64_t i = 0; i < graph->dense_sources; i++)
    sources[i] = i;
  for (int64_t slice = 0; slice < model->padded / SLICE; slice++) {
    graph->slices[slice].sources = sources;
    graph->slices[slice].count = model->emitting; // the rest is padding
  }
  // Eight rows of edges at a time, so that each line of weights is written in one go.
  for (int64_t band = 0; band < model->emitting; band += SLICE) {
    int64_t rows = min64(SLICE, model->emitting - band), next[SLICE];
    memcpy(next, model->first_edge + band, (size_t)rows * sizeof *next);
    for (int64_t limit = SLICE; limit <= model->padded; limit += SLICE)
      for (int64_t row = 0; row < rows; row++)
        for (; next[row] < model->first_edge[band + row + 1] &&
               model->spec.edges[next[row]].to < limit;
             next[row]++) {
          const tofro_edge *edge = &model->spec.edges[next[row]];
          int64_t target = way == FORWARD ? edge->to : edge->from;
          int64_t source = way == FORWARD ? edge->from : edge->to;
          place_weight(model, graph, next[row],
                       (graph->slices[target / SLICE].first + source) * SLICE + target % SLICE);
        }
  }
}

static void order_gathered(incoming_edges in, int64_t slice, bool loops_first, int64_t *sources,
                           int64_t *term_of) {
  for (int64_t lane = 0, node = slice * SLICE; lane < SLICE; lane++, node++) {
    sources[lane] = node;
    for (int64_t i = in.first[node], next = loops_first; i < in.first[node + 1]; i++) {
      term_of[i] = loops_first && in.source[i] == node ? 0 : next++;
      sources[term_of[i] * SLICE + lane] = in.source[i];
    }
  }
}

static void fill_slice(tofro_hmm *model, hmm_graph *graph, incoming_edges in, int64_t slice,
                       int64_t *term_of) {
  slice_terms *terms = &graph->slices[slice];
  bool gathered = terms->kind == TERMS_GATHERED;
  int64_t *sources = POOL_ZEROS(&model->memory, int64_t, terms->count * (gathered ? SLICE : 1));
  if (!sources)
    return;
  terms->sources = sources;
  if (gathered)
    order_gathered(in, slice, terms->loops_first, sources, term_of);
  else
    merge_lanes(in, slice, terms->kind == TERMS_CONSECUTIVE, sources, term_of);
  for (int64_t lane = 0, node = slice * SLICE; lane < SLICE; lane++, node++)
    for (int64_t i = in.first[node]; i < in.first[node + 1]; i++)
      place_weight(model, graph, in.edge[i], (terms->first + term_of[i]) * SLICE + lane);
}

static void fill_silent(tofro_hmm *model, hmm_graph *graph, incoming_edges in, direction way) {
  int64_t count = in.first[model->width] - in.first[model->padded];
  graph->silent_order = POOL_ARRAY(&model->memory, int64_t, model->silent);
  graph->silent_edges = POOL_ZEROS(&model->memory, int64_t, model->silent + 1);
  graph->silent_sources = POOL_ARRAY(&model->memory, int64_t, count);
  for (int64_t s = 0, at = 0; !model->memory.failed && s < model->silent; s++) {
    int64_t node = model->padded + (way == FORWARD ? s : model->silent - 1 - s);
    graph->silent_order[s] = node;
    for (int64_t i = in.first[node]; i < in.first[node + 1]; i++, at++) {
      graph->silent_sources[at] = in.source[i];
      place_weight(model, graph, in.edge[i], graph->first_silent_weight + at);
    }
    graph->silent_edges[s + 1] = at;
  }
}

static void fill_entry_weights(const tofro_hmm *model, hmm_graph *graph, direction way) {
  const double *given = way == FORWARD ? model->spec.start : model->spec.end;
  for (int64_t state = 0; state < model->spec.states; state++) {
    int64_t index = graph->first_entry_weight + model->node_of[state];
    if (given && model->spec.log_scores)
      set_log_score(graph->weights, index, given[state]);
    else
      tofro_weights_set(graph->weights, index, given ? given[state] : !model->spec.silent[state]);
  }
}

static void build_graph(tofro_hmm *model, direction way, pool *scratch) {
  hmm_graph *graph = &model->graphs[way];
  pool *memory = &model->memory;
  int64_t slices = model->padded / SLICE, edges = model->spec.edge_count;
  graph->dense_sources = dense_sources(model);
  graph->slices = POOL_ARRAY(memory, slice_terms, slices);
  graph->edge_weights = POOL_ARRAY(memory, int64_t, edges);
  incoming_edges in = {0};
  int64_t *term_of = NULL;
  if (!graph->dense_sources) {
    in = list_incoming(model, way, scratch);
    term_of = POOL_ARRAY(scratch, int64_t, edges);
  }
  if (memory->failed || scratch->failed)
    return;
  memset(graph->edge_weights, -1, (size_t)edges * sizeof *graph->edge_weights);

  for (int64_t slice = 0; slice < slices; slice++) {
    graph->slices[slice] = in.first ? choose_terms(in, slice, model->width)
                                    : (slice_terms){.count = graph->dense_sources};
    graph->slices[slice].first = graph->term_count;
    graph->gathers |= graph->slices[slice].kind == TERMS_GATHERED;
    graph->term_count += graph->slices[slice].count;
  }
  int64_t into_silent = in.first ? in.first[model->width] - in.first[model->padded] : 0;
  graph->first_silent_weight = graph->term_count * SLICE;
  graph->first_entry_weight = graph->first_silent_weight + round_up(into_silent, SLICE);
  graph->weight_count = graph->first_entry_weight + model->width;
  graph->weights = tofro_weights_take(memory, graph->weight_count);
  graph->entry = POOL_ARRAY(memory, double, chain_size(model));
  graph->best_entry = POOL_ARRAY(memory, double, model->padded);
  if (memory->failed)
    return;

  fill_entry_weights(model, graph, way);
  if (!in.first) {
    fill_dense(model, graph, way);
    return;
  }
  for (int64_t slice = 0; slice < slices; slice++)
    fill_slice(model, graph, in, slice, term_of);
  fill_silent(model, graph, in, way);
}

tofro_status tofro_hmm_build_graphs(tofro_hmm *model, tofro_error *error) {
  pool scratch = {0};
  model->rising_diagonals = rising_diagonals(model);
  build_graph(model, FORWARD, &scratch);
  build_graph(model, BACKWARD, &scratch);
  double *work = POOL_ARRAY(&scratch, double, chain_size(model));
  bool failed = scratch.failed || model->memory.failed;
  for (direction way = FORWARD; !failed && way <= BACKWARD; way++) {
    hmm_graph *graph = &model->graphs[way];
    tofro_hmm_sums_baseline.enter(model, way, graph->entry, work);
    double through = tofro_hmm_viterbi_baseline.enter(model, way, graph->best_entry, work);
    model->best_empty_path = model->spec.end ? through : 0; // the same either way
  }
  tofro_pool_free(&scratch);
  return failed ? FAIL_NO_MEMORY(error) : TOFRO_OK;
}
