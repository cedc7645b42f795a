// The inside of a model.
//
// Kernels number states as "nodes": first the emitting ones, in the model's order and padded to
// whole slices, then the silent ones in topological order. The layout is the same for every
// instruction set.
#ifndef TOFRO_HMM_MODEL_H
#define TOFRO_HMM_MODEL_H

#include "hmm/family.h"

enum { SLICE = 8 }; // the doubles in the widest vector
enum { MOST_DIAGONALS = 3 };

// The backward recursion is the forward one on the reversed graph, from the last row to the first.
typedef enum { FORWARD, BACKWARD } direction;

// Plain arithmetic raises nonzero factors to this, so that no product of three underflows.
#define PLAIN_FLOOR 0x1p-335
// Adding and subtracting this rounds a logarithm to a multiple of 2^-40.
#define VITERBI_GRID_SHIFT 0x1.8p12

// Probabilities in each form that a kernel computes with.
typedef struct {
  double *plain;
  double *mantissa, *exponent;
  double *log; // on Viterbi's grid
} weight_forms;

// The arrivals in one slice of emitting nodes are a sum of terms, each a slice of weights times a
// slice of source values. Slices differ in how those values are fetched.
typedef enum {
  TERMS_ONE_SOURCE,  // one node for all lanes, as in a dense matrix
  TERMS_CONSECUTIVE, // neighbouring nodes, as on a diagonal of a banded matrix
  TERMS_GATHERED,    // a node per lane
} terms_kind;

typedef struct {
  terms_kind kind;
  bool loops_first; // if gathered: the first term is the nodes themselves, and needs no gathering
  int64_t first, count;   // among the graph's terms; a lane's other sources rise from term to term
  const int64_t *sources; // one per term, or SLICE per term if gathered
} slice_terms;

// The edges as one direction follows them.
typedef struct {
  slice_terms *slices;
  int64_t term_count;
  bool gathers; // whether any slice does
  // If every slice has nodes 0 to dense_sources - 1 as its terms; else 0.
  int64_t dense_sources;
  // SLICE weights per term, then those of the edges into silent nodes, then one per node for
  // entering the model.
  weight_forms weights;
  int64_t first_silent_weight, first_entry_weight, weight_count;
  // The silent nodes in the order to visit them, with the edges into each.
  int64_t *silent_order, *silent_edges, *silent_sources;
  int64_t *edge_weights; // where each of the model's edges has its weight

  double *entry;      // the chain state before any row
  double *best_entry; // per emitting node, the log of the best way in, on Viterbi's grid
} hmm_graph;

struct tofro_hmm {
  pool memory;
  tofro_hmm_spec spec;
  int64_t emitting, silent;
  int64_t padded, width; // emitting nodes, and all nodes, in whole slices
  int32_t *node_of, *state_of;
  int64_t *first_edge; // per state, into spec.edges
  hmm_graph graphs[2];
  // For a small left-to-right model, whose edges lead at most 2 states on: 2, or 3 if any skips a
  // state. Else 0.
  int rising_diagonals;
  // Taken out of every transition of a model of log-scores, so that no row sums above 1.
  double log_transition_scale;
  double best_empty_path; // Viterbi's score for a sequence with no rows

  int64_t columns;
  hmm_factor *factors;
  // For a lone categorical emission of moderate size: a padded row per symbol code. Else NULL.
  weight_forms symbol_table;
  tofro_hmm_statistics_layout layout;
};

// A chain state is where a recursion stands between two rows, in wide numbers: what arrives in each
// emitting node before the next emission, and the values of all nodes that it came from.
typedef struct {
  double *arriving_mantissa, *arriving_exponent, *departed_mantissa, *departed_exponent;
  double *log_scale; // of the emissions so far, which the rest leaves out
  double *was_wide;  // 1 if plain arithmetic did not suffice for the last rows
} chain_parts;

static inline int64_t chain_size(const tofro_hmm *model) {
  return 2 * model->padded + 2 * model->width + SLICE;
}

static inline chain_parts chain_open(const tofro_hmm *model, const double *state) {
  double *arriving = (double *)state, *departed = arriving + 2 * model->padded;
  return (chain_parts){arriving,
                       arriving + model->padded,
                       departed,
                       departed + model->width,
                       departed + 2 * model->width,
                       departed + 2 * model->width + 1};
}

static inline void chain_copy(const tofro_hmm *model, double *to, const double *from) {
  if (to != from)
    memcpy(to, from, (size_t)chain_size(model) * sizeof *to);
}

// Builds both graphs of a model whose spec and node numbers are ready.
tofro_status tofro_hmm_build_graphs(tofro_hmm *model, tofro_error *error);

// Checks and copies the emissions, and derives what kernels need from them.
tofro_status tofro_hmm_build_emissions(tofro_hmm *model, const tofro_hmm_spec *spec,
                                       tofro_error *error);

// `count` weights, all zero.
weight_forms tofro_weights_take(pool *memory, int64_t count);
void tofro_weights_set(weight_forms weights, int64_t index, double probability);

#endif
