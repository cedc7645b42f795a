// Viterbi's recursion over a block. Compiled per instruction set.
//
// Scores are logs on a grid of 2^-40, and the best is made 0 after each block. Their sums are exact
// down to -2^13, so equal paths tie whatever the order of their factors, and the lowest-numbered
// predecessor wins.
#include "hmm/kernels/plain_steps.h"
#include "hmm/kernels/viterbi_diagonals.h"
#include "hmm/kernels/viterbi_lanes.h"

// --- Few states, in registers ---

INLINE void run_small(int sources, const hmm_block *block, double *scores, uint8_t *pointers,
                      int64_t pointer_stride) {
  const double *weights = block->model->graphs[FORWARD].weights.log;
  const double *emissions = block->emissions.log;
  const int64_t *offset = block->offset, count = block->count;
  vec arriving[SLICE_VECTORS], departed[SLICE_VECTORS];
  UNROLL
  for (int v = 0; v * LANES < sources; v++)
    arriving[v] = vec_load(scores + v * LANES);
  for (int64_t t = 0; t < count; t++, pointers += pointer_stride) {
    UNROLL
    for (int v = 0; v * LANES < sources; v++)
      departed[v] = arriving[v] + vec_load(emissions + offset[t] + v * LANES);
    UNROLL
    for (int v = 0; v * LANES < sources; v++) {
      choice ways[SLICE];
      UNROLL
      for (int i = 0; i < sources; i++)
        ways[i] = (choice){lane_spread(departed, i) + vec_load(weights + i * SLICE + v * LANES),
                           (ivec){0} + i};
      choice best = best_of(ways, sources);
      arriving[v] = best.score;
      store_pointers(pointers, 1, v * LANES, best.source);
    }
  }
  UNROLL
  for (int v = 0; v * LANES < sources; v++)
    vec_store(scores + v * LANES, arriving[v]);
}

// --- Any graph ---

typedef struct {
  double *arriving, *departed;
  double *origin; // per node, the emitting node that its best path last was in
  void *pointers;
  int64_t pointer_bytes;
} viterbi_row;

INLINE void arrive_tile(int vectors, int64_t first, int64_t sources, const double *weights,
                        viterbi_row row) {
  const double *column[TILE_VECTORS];
  choice best[TILE_VECTORS];
  UNROLL
  for (int v = 0; v < vectors; v++) {
    column[v] = weights + dense_weights(sources, first + v);
    best[v] = no_choice();
  }
  ivec source = {0};
  for (int64_t i = 0; i < sources; i++, source += 1) {
    UNROLL
    for (int v = 0; v < vectors; v++)
      best[v] =
          better(best[v], (choice){row.departed[i] + vec_load(column[v] + i * SLICE), source});
  }
  UNROLL
  for (int v = 0; v < vectors; v++) {
    vec_store(row.arriving + (first + v) * LANES, best[v].score);
    store_pointers(row.pointers, row.pointer_bytes, (first + v) * LANES, best[v].source);
  }
}

INLINE void arrive_dense(int64_t vectors, int64_t sources, const double *weights, viterbi_row row) {
  int64_t v = 0;
  for (; v + TILE_VECTORS <= vectors; v += TILE_VECTORS)
    arrive_tile(TILE_VECTORS, v, sources, weights, row);
  for (; v + 2 <= vectors; v += 2)
    arrive_tile(2, v, sources, weights, row);
  if (v < vectors)
    arrive_tile(1, v, sources, weights, row);
}

static void close_silent(const tofro_hmm *model, const hmm_graph *graph, viterbi_row row,
                         bool entering) {
  const double *weights = graph->weights.log;
  for (int64_t s = 0; s < model->silent; s++) {
    int64_t node = graph->silent_order[s], best_source = 0;
    double best = entering ? weights[graph->first_entry_weight + node] : -INFINITY;
    for (int64_t i = graph->silent_edges[s]; i < graph->silent_edges[s + 1]; i++) {
      int64_t source = graph->silent_sources[i];
      double score = row.departed[source] + weights[graph->first_silent_weight + i];
      bool wins = score > best || (score == best && row.origin[source] < row.origin[best_source]);
      best_source = wins ? source : best_source;
      best = wins ? score : best;
    }
    row.departed[node] = best;
    row.origin[node] = row.origin[best_source];
  }
}

INLINE choice best_term(const hmm_graph *graph, const double *departed, int64_t node) {
  vector_terms terms = terms_into(graph, node);
  const double *weights = graph->weights.log + terms.weight;
  choice best = no_choice();
  for (int64_t k = terms.loops_first; k < terms.count; k++)
    best = better(best, (choice){terms_fetch(terms, k, departed) + vec_load(weights + k * SLICE),
                                 terms_nodes(terms, k)});
  if (!terms.loops_first)
    return best;
  return better_or_lower(
      best, (choice){vec_load(departed + node) + vec_load(weights), ivec_lane_numbers() + node});
}

// Ways through silent nodes tie by the emitting node that they come from.
INLINE choice best_origin(const hmm_graph *graph, viterbi_row row, int64_t node) {
  vector_terms terms = terms_into(graph, node);
  const double *weights = graph->weights.log + terms.weight;
  choice best = no_choice();
  for (int64_t k = 0; k < terms.count; k++)
    best = better_or_lower(
        best, (choice){terms_fetch(terms, k, row.departed) + vec_load(weights + k * SLICE),
                       __builtin_convertvector(terms_fetch(terms, k, row.origin), ivec)});
  return best;
}

INLINE void arrive_sparse(const tofro_hmm *model, const hmm_graph *graph, viterbi_row row) {
  const int64_t padded = model->padded, silent = model->silent;
  if (silent)
    close_silent(model, graph, row, false);
  for (int64_t node = 0; node < padded; node += LANES) {
    choice best = silent ? best_origin(graph, row, node) : best_term(graph, row.departed, node);
    vec_store(row.arriving + node, best.score);
    store_pointers(row.pointers, row.pointer_bytes, node, best.source);
  }
}

// Lays a row out in `work`. Its pointers go to a spare place there until the caller says otherwise.
static viterbi_row start_row(const tofro_hmm *model, double *scores, double *work) {
  viterbi_row row = {scores, work, work + model->width, work + 2 * model->width,
                     pointer_bytes(model)};
  for (int64_t node = 0; node < model->width; node++) {
    row.departed[node] = -INFINITY;
    row.origin[node] = (double)node;
  }
  return row;
}

static double enter(const tofro_hmm *model, direction way, double *scores, double *work) {
  const hmm_graph *graph = &model->graphs[way];
  viterbi_row row = start_row(model, scores, work);
  close_silent(model, graph, row, true);
  for (int64_t node = 0; node < model->padded; node += LANES) {
    vec best = vec_load(graph->weights.log + graph->first_entry_weight + node);
    if (model->silent)
      best = vec_max(best, best_term(graph, row.departed, node).score);
    vec_store(scores + node, best);
  }
  const hmm_graph *other = &model->graphs[way == FORWARD ? BACKWARD : FORWARD];
  double through = -INFINITY;
  for (int64_t node = model->padded; node < model->width; node++)
    through =
        fmax(through, row.departed[node] + other->weights.log[other->first_entry_weight + node]);
  return through;
}

static void run_any(const hmm_block *block, viterbi_row row, int64_t pointer_stride) {
  const tofro_hmm *model = block->model;
  const hmm_graph graph = model->graphs[FORWARD];
  const int64_t padded = model->padded;
  for (int64_t t = 0; t < block->count; t++) {
    const double *emission = block->emissions.log + block->offset[t];
    for (int64_t node = 0; node < padded; node += LANES)
      vec_store(row.departed + node, vec_load(row.arriving + node) + vec_load(emission + node));
    if (graph.dense_sources)
      arrive_dense(padded / LANES, graph.dense_sources, graph.weights.log, row);
    else
      arrive_sparse(model, &graph, row);
    row.pointers = (char *)row.pointers + pointer_stride;
  }
}

static double shift_best_to_zero(double *scores, int64_t padded) {
  vec best = vec_load(scores);
  for (int64_t node = LANES; node < padded; node += LANES)
    best = vec_max(best, vec_load(scores + node));
  double shift = vec_largest(best);
  for (int64_t node = 0; shift > -INFINITY && node < padded; node += LANES)
    vec_store(scores + node, vec_load(scores + node) - shift);
  return shift;
}

static double advance(hmm_block *block, double *scores, void *pointers) {
  const tofro_hmm *model = block->model;
  THIS_EMISSIONS.need(block, FORM_LOG);
  viterbi_row row = start_row(model, scores, block->work);
  int64_t pointer_stride = pointers ? model->padded * row.pointer_bytes : 0;
  if (pointers)
    row.pointers = pointers;
  if (model->rising_diagonals == 2)
    run_diagonals(2, block, scores, row.pointers, pointer_stride);
  else if (model->rising_diagonals == MOST_DIAGONALS)
    run_diagonals(MOST_DIAGONALS, block, scores, row.pointers, pointer_stride);
  else if (graph_shape(model) == 2)
    run_small(2, block, scores, row.pointers, pointer_stride);
  else if (graph_shape(model) == 4)
    run_small(4, block, scores, row.pointers, pointer_stride);
  else if (graph_shape(model) == SLICE)
    run_small(SLICE, block, scores, row.pointers, pointer_stride);
  else
    run_any(block, row, pointer_stride);
  return shift_best_to_zero(scores, model->padded) + block->log_scale;
}

static double finish(hmm_block *block, const double *scores, int32_t *node) {
  const tofro_hmm *model = block->model;
  THIS_EMISSIONS.need(block, FORM_LOG);
  const double *emission = block->emissions.log + block->offset[0];
  double best = -INFINITY;
  *node = 0;
  for (int32_t k = 0; k < model->emitting; k++) {
    double score = scores[k] + emission[k] + model->graphs[BACKWARD].best_entry[k];
    if (score > best) {
      best = score;
      *node = k;
    }
  }
  return best + block->log_scale;
}

const hmm_viterbi_kernel FOR_THIS_ISA(tofro_hmm_viterbi) = {enter, advance, finish, run_strips,
                                                            LANES};
