// Making a model from a spec: the rules for its states and transitions.
#include "hmm/model.h"

#include <stdlib.h>

static int compare_edges(const void *left, const void *right) {
  const tofro_edge *a = left, *b = right;
  return a->from != b->from ? (a->from > b->from) - (a->from < b->from)
                            : (a->to > b->to) - (a->to < b->to);
}

static tofro_status copy_states(tofro_hmm *model, const tofro_hmm_spec *given, tofro_error *error) {
  pool *memory = &model->memory;
  tofro_hmm_spec *spec = &model->spec;
  int64_t states = given->states;
  if (states < 1 || states > INT32_MAX / 2)
    return FAIL_INVALID(error, "a model must have 1 to 2^30 states, not %" PRId64, states);
  if (!given->start)
    return FAIL_INVALID(error, "the start probabilities are NULL");
  spec->states = states;
  spec->log_scores = given->log_scores;
  spec->names = tofro_names_copy(given->names, states, memory);
  const char **labels = POOL_COPY(memory, const char *, spec->names, states);
  spec->labels = labels;
  for (int64_t k = 0; given->labels && k < states && !memory->failed; k++)
    if (given->labels[k])
      labels[k] = tofro_pool_text(memory, given->labels[k]);
  spec->silent = POOL_COPY(memory, bool, given->silent, states);
  spec->start = POOL_COPY(memory, double, given->start, states);
  spec->end = given->end ? POOL_COPY(memory, double, given->end, states) : NULL;
  name_index index;
  const char *repeated =
      given->names ? tofro_names_index(&index, spec->names, states, memory) : NULL;
  if (memory->failed)
    return FAIL_NO_MEMORY(error);
  if (repeated)
    return FAIL_INVALID(error, "two states are named '%s'", repeated);

  for (int64_t k = 0; k < states; k++)
    model->silent += spec->silent[k];
  model->emitting = states - model->silent;
  if (model->emitting == 0)
    return FAIL_INVALID(error, "no state emits anything");
  if (model->silent && spec->log_scores)
    return FAIL_INVALID(error, "a model of log-scores cannot have silent states");
  model->padded = round_up(model->emitting, SLICE);
  model->width = model->padded + round_up(model->silent, SLICE);
  return TOFRO_OK;
}

static tofro_edge *edges_of_matrix(const tofro_hmm_spec *given, pool *memory, int64_t *count) {
  int64_t states = given->states;
  double absent = given->log_scores ? -INFINITY : 0;
  *count = 0;
  for (int64_t i = 0; i < states * states; i++)
    *count += given->matrix[i] != absent;
  tofro_edge *edges = POOL_ARRAY(memory, tofro_edge, *count), *next = edges;
  for (int32_t from = 0; edges && from < states; from++)
    for (int32_t to = 0; to < states; to++)
      if (given->matrix[from * states + to] != absent)
        *next++ = (tofro_edge){from, to, given->matrix[from * states + to]};
  return edges;
}

static tofro_status copy_edges(tofro_hmm *model, const tofro_hmm_spec *given, tofro_error *error) {
  tofro_hmm_spec *spec = &model->spec;
  int64_t count = given->edge_count;
  if (!given->matrix && (count < 0 || (count > 0 && !given->edges)))
    return FAIL_INVALID(error, "the transitions are NULL");
  tofro_edge *edges = given->matrix ? edges_of_matrix(given, &model->memory, &count)
                                    : POOL_COPY(&model->memory, tofro_edge, given->edges, count);
  model->first_edge = POOL_ZEROS(&model->memory, int64_t, spec->states + 1);
  if (model->memory.failed)
    return FAIL_NO_MEMORY(error);
  spec->edges = edges;
  spec->edge_count = count;

  bool sorted = true;
  for (int64_t e = 0; e < count; e++) {
    if (edges[e].from < 0 || edges[e].from >= spec->states || edges[e].to < 0 ||
        edges[e].to >= spec->states)
      return FAIL_INVALID(error, "an edge leads from %d to %d, but the states are 0 to %" PRId64,
                          edges[e].from, edges[e].to, spec->states - 1);
    sorted &= e == 0 || compare_edges(&edges[e - 1], &edges[e]) < 0;
  }
  if (!sorted)
    qsort(edges, (size_t)count, sizeof *edges, compare_edges);
  for (int64_t e = 1; !sorted && e < count; e++)
    if (compare_edges(&edges[e - 1], &edges[e]) == 0)
      return FAIL_INVALID(error, "there are two edges from '%s' to '%s'",
                          spec->names[edges[e].from], spec->names[edges[e].to]);
  for (int64_t k = 0, e = 0; k < spec->states; k++) {
    while (e < count && edges[e].from == k)
      e++;
    model->first_edge[k + 1] = e;
  }
  return TOFRO_OK;
}

static tofro_status check_exits(tofro_hmm *model, int64_t state, tofro_error *error) {
  const tofro_hmm_spec *spec = &model->spec;
  tofro_edge *first = (tofro_edge *)spec->edges + model->first_edge[state];
  tofro_edge *last = (tofro_edge *)spec->edges + model->first_edge[state + 1];
  double sum = spec->end ? spec->end[state] : 0, divisor;
  if (!(sum >= 0))
    return FAIL_INVALID(error, "the end probability is %g", sum);
  for (const tofro_edge *edge = first; edge < last; edge++) {
    if (!(edge->probability >= 0))
      return FAIL_INVALID(error, "the transition to '%s' has probability %g", spec->names[edge->to],
                          edge->probability);
    sum += edge->probability;
  }
  TRY(tofro_distribution_divisor(sum, spec->end ? "transitions and the end" : "transitions",
                                 &divisor, error));
  for (tofro_edge *edge = first; divisor != 1 && edge < last; edge++)
    edge->probability /= divisor;
  if (spec->end)
    ((double *)spec->end)[state] /= divisor;
  return TOFRO_OK;
}

static tofro_status check_probabilities(tofro_hmm *model, tofro_error *error) {
  const tofro_hmm_spec *spec = &model->spec;
  TRY(tofro_distribution_check((double *)spec->start, spec->states, "start probabilities",
                               spec->names, error));
  for (int64_t k = 0; k < spec->states; k++)
    if (check_exits(model, k, error) != TOFRO_OK) {
      tofro_error_prefix(error, "state '%s': ", spec->names[k]);
      return TOFRO_INVALID;
    }
  return TOFRO_OK;
}

static tofro_status check_log_scores(tofro_hmm *model, tofro_error *error) {
  const tofro_hmm_spec *spec = &model->spec;
  double largest = -INFINITY;
  for (int64_t k = 0; k < spec->states; k++) {
    bool valid = spec->start[k] < INFINITY && (!spec->end || spec->end[k] < INFINITY);
    for (int64_t e = model->first_edge[k]; e < model->first_edge[k + 1]; e++) {
      valid &= spec->edges[e].probability < INFINITY;
      largest = fmax(largest, spec->edges[e].probability);
    }
    if (!valid)
      return FAIL_INVALID(error, "state '%s': a start, transition or end score is NaN or +inf",
                          spec->names[k]);
  }
  model->log_transition_scale = isfinite(largest) ? largest + log((double)spec->states) : 0;
  return TOFRO_OK;
}

// Names the cycle that `state`, which is on the path or leads into it, closes.
static tofro_status report_cycle(const tofro_hmm *model, const int32_t *path, int64_t depth,
                                 int32_t state, tofro_error *error) {
  tofro_error_write(error, "%s", model->spec.names[state]);
  do
    tofro_error_prefix(error, "%s -> ", model->spec.names[path[--depth]]);
  while (path[depth] != state);
  tofro_error_prefix(error, "silent states form a cycle: ");
  return TOFRO_INVALID;
}

// A depth-first search, which finishes silent states in reverse topological order.
static tofro_status number_silent_nodes(tofro_hmm *model, pool *scratch, tofro_error *error) {
  enum { UNSEEN = -1, ON_PATH = -2 };
  const tofro_hmm_spec *spec = &model->spec;
  int32_t *path = POOL_ARRAY(scratch, int32_t, model->silent);
  int64_t *next_edge = POOL_COPY(scratch, int64_t, model->first_edge, spec->states);
  if (scratch->failed)
    return FAIL_NO_MEMORY(error);
  int32_t node = (int32_t)(model->padded + model->silent);
  for (int32_t root = 0; root < spec->states; root++) {
    int64_t depth = 0;
    if (model->node_of[root] == UNSEEN) {
      path[depth++] = root;
      model->node_of[root] = ON_PATH;
    }
    while (depth > 0) {
      int32_t state = path[depth - 1];
      if (next_edge[state] == model->first_edge[state + 1]) {
        model->node_of[state] = --node;
        model->state_of[node] = state;
        depth--;
        continue;
      }
      const tofro_edge *edge = &spec->edges[next_edge[state]++];
      if (edge->probability == 0)
        continue;
      if (model->node_of[edge->to] == ON_PATH)
        return report_cycle(model, path, depth, edge->to, error);
      if (model->node_of[edge->to] == UNSEEN) {
        path[depth++] = edge->to;
        model->node_of[edge->to] = ON_PATH;
      }
    }
  }
  return TOFRO_OK;
}

static tofro_status number_nodes(tofro_hmm *model, tofro_error *error) {
  model->node_of = POOL_ARRAY(&model->memory, int32_t, model->spec.states);
  model->state_of = POOL_ZEROS(&model->memory, int32_t, model->width);
  if (model->memory.failed)
    return FAIL_NO_MEMORY(error);
  for (int32_t state = 0, node = 0; state < model->spec.states; state++) {
    model->node_of[state] = model->spec.silent[state] ? -1 : node;
    if (!model->spec.silent[state])
      model->state_of[node++] = state;
  }
  pool scratch = {0};
  tofro_status status = model->silent ? number_silent_nodes(model, &scratch, error) : TOFRO_OK;
  tofro_pool_free(&scratch);
  return status;
}

static tofro_status build(tofro_hmm *model, const tofro_hmm_spec *spec, tofro_error *error) {
  TRY(copy_states(model, spec, error));
  TRY(copy_edges(model, spec, error));
  TRY(spec->log_scores ? check_log_scores(model, error) : check_probabilities(model, error));
  TRY(number_nodes(model, error));
  TRY(tofro_hmm_build_emissions(model, spec, error));
  return tofro_hmm_build_graphs(model, error);
}

tofro_status tofro_hmm_create(const tofro_hmm_spec *spec, tofro_hmm **model, tofro_error *error) {
  *model = NULL;
  tofro_hmm *made = calloc(1, sizeof *made);
  if (!made)
    return FAIL_NO_MEMORY(error);
  tofro_status status = build(made, spec, error);
  if (status == TOFRO_OK)
    *model = made;
  else
    tofro_hmm_free(made);
  return status;
}

void tofro_hmm_free(tofro_hmm *model) {
  if (model)
    tofro_pool_free(&model->memory);
  free(model);
}

const tofro_hmm_spec *tofro_hmm_describe(const tofro_hmm *model) { return &model->spec; }
