// Hidden Markov models written plainly, in logs and extended precision, and by enumerating paths.
#ifndef TOFRO_TESTS_HMM_REFERENCE_H
#define TOFRO_TESTS_HMM_REFERENCE_H

#include "support.h"

typedef struct {
  int64_t states;
  double density; // the share of edges that exist; 0 makes a band instead
  double tiny;    // the share of probabilities that are minute
  double silent;  // the share of silent states
  bool has_end;
  bool categorical; // else the data are scores, `spread` apart
  double spread;
  int reach; // if not 0, edges lead only forwards, and at most this far
} hmm_recipe;

typedef struct {
  tofro_hmm_spec spec; // with a matrix
  tofro_hmm_data data;
  long double *log_emissions; // rows x states
} hmm_problem;

// Tables have a row for position 0 too, and a column per state.
typedef struct {
  long double log_likelihood, best;
  long double *forward, *backward;
  double *posteriors;
  double *starts, *ends, *transitions; // expected counts; the last is states x states
} hmm_answer;

hmm_problem hmm_random_problem(uint64_t *random, hmm_recipe recipe, int64_t rows);
hmm_answer hmm_reference(const hmm_problem *problem);

// All but the forward and backward tables.
hmm_answer hmm_enumerate(const hmm_problem *problem);

// The log-probability of the best way to follow a path of emitting states.
long double hmm_path_score(const hmm_problem *problem, const int32_t *path);

#endif
