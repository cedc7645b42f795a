// Viterbi with a short sequence in each lane, for dense models of one slice.
//
// The way forward keeps scores but no pointers. The way back works out the one pointer per row that
// the path needs, which is an eighth of them.
#ifndef TOFRO_HMM_KERNELS_VITERBI_LANES_H
#define TOFRO_HMM_KERNELS_VITERBI_LANES_H

#include "hmm/kernels/choice.h"
#include "hmm/kernels/lane_rows.h"

// Turns each step's emissions into the scores of departing from its nodes.
INLINE void score_strips(int nodes, const hmm_graph *graph, int64_t steps, vec *scores) {
  const double *weights = graph->weights.log;
  vec arriving[SLICE];
  UNROLL
  for (int j = 0; j < nodes; j++)
    arriving[j] = vec_splat(graph->best_entry[j]);
  for (int64_t t = 0; t < steps; t++, scores += nodes) {
    vec departed[SLICE];
    UNROLL
    for (int i = 0; i < nodes; i++)
      scores[i] = departed[i] = arriving[i] + scores[i];
    UNROLL
    for (int i = 0; i < nodes; i++) {
      UNROLL
      for (int j = 0; j < nodes; j++) {
        vec way = vec_add_aside(departed[i], vec_splat(weights[i * SLICE + j]));
        arriving[j] = i == 0 ? way : vec_max(arriving[j], way);
      }
    }
  }
}

// Fills `path` with each step's nodes, and returns the paths' scores.
INLINE vec trace_strips(int nodes, const tofro_hmm *model, const lane_rows *rows, const vec *scores,
                        ivec *path) {
  const vec *weights = (const vec *)model->graphs[FORWARD].weights.log;
  const double *exits = model->graphs[BACKWARD].best_entry;
  vec total = {0};
  ivec next = {0};
  for (int64_t t = rows->longest - 1, shortest = rows->shortest; t >= 0; t--) {
    bool any_ends = t + 1 >= shortest;
    vmask ends = vec_equal(vec_splat((double)(t + 1)), rows->lengths);
    choice ways[SLICE];
    UNROLL
    for (int i = 0; i < nodes; i++) {
      vec onward = vec_lookup(weights + i * SLICE_VECTORS, SLICE_VECTORS, (const lane_int *)&next);
      if (any_ends)
        onward = vec_select(ends, vec_splat(exits[i]), onward);
      ways[i] = (choice){scores[t * nodes + i] + onward, (ivec){0} + i};
    }
    choice best = best_of(ways, nodes);
    total = vec_select(ends, best.score, total);
    path[t] = next = best.source;
  }
  return total;
}

INLINE vec decode_strips(int nodes, const hmm_block *block, const lane_rows *rows, vec *scores,
                         ivec *path) {
  gather_emissions(nodes, block->emissions.log, block->offset, rows, scores);
  score_strips(nodes, &block->model->graphs[FORWARD], rows->longest, scores);
  return trace_strips(nodes, block->model, rows, scores, path);
}

static void run_strips(hmm_block *block, const strip_rows *strips, double *scores, uint8_t *nodes,
                       double *scratch) {
  THIS_EMISSIONS.need(block, FORM_LOG);
  const lane_rows rows = rows_of(strips);
  const int64_t sources = block->model->graphs[FORWARD].dense_sources;
  ivec *path = (ivec *)scratch;
  vec *departed = (vec *)scratch + rows.longest;
  vec total = sources == 2   ? decode_strips(2, block, &rows, departed, path)
              : sources == 4 ? decode_strips(4, block, &rows, departed, path)
                             : decode_strips(SLICE, block, &rows, departed, path);
  for (int lane = 0; lane < strips->count; lane++) {
    scores[lane] = total[lane] + strip_log_scale(block, &rows, lane);
    const lane_int *own = (const lane_int *)path + lane;
    uint8_t *restrict to = nodes + rows.start[lane];
    for (int64_t t = 0, length = rows.length[lane]; t < length; t++)
      to[t] = (uint8_t)own[t * LANES];
  }
}

#endif
