// CTC written plainly, in logs and extended precision, and by enumerating every path.
#ifndef TOFRO_TESTS_CTC_REFERENCE_H
#define TOFRO_TESTS_CTC_REFERENCE_H

#include "support.h"

// One item, with scores that are exact in float32 too.
typedef struct {
  int64_t frames, classes, labels, blank;
  tofro_ctc_input input;
  double *scores;
  int32_t *target;
} ctc_problem;

typedef struct {
  long double loss;
  double *gradient, *posteriors;     // frames x classes
  long double *log_alpha, *log_beta; // frames x states
} ctc_answer;

// Normal scores of the given deviation, and a random target. Probabilities are their exps.
ctc_problem ctc_random_problem(uint64_t *random, int64_t frames, int64_t classes, int64_t labels,
                               tofro_ctc_input input, double deviation);

ctc_answer ctc_reference(ctc_problem problem);

// The loss and the posteriors only.
ctc_answer ctc_enumerate(ctc_problem problem);

// The problem as a batch of one, with its scores in the given type.
tofro_ctc_batch ctc_batch_of(ctc_problem problem, tofro_dtype dtype);

#endif
