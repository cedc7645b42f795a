// Training hidden Markov models by Baum-Welch. Every step ends in a valid model.
#ifndef TOFRO_TRAIN_H
#define TOFRO_TRAIN_H

#include <tofro/hmm.h>

#ifdef __cplusplus
extern "C" {
#endif

// --- One step: accumulate, merge, update ---

// Statistics are an array of doubles that starts as zeros. They belong to one model. This says
// where the parts that all families share begin.
typedef struct tofro_hmm_statistics_layout {
  int64_t log_likelihood; // one value, weighted
  int64_t starts, ends;   // expected counts per state
  int64_t visits;         // expected rows emitted per state
  int64_t transitions;    // expected counts per edge, in the order of tofro_hmm_describe
  int64_t emissions;
  int64_t size;
} tofro_hmm_statistics_layout;

TOFRO_API tofro_hmm_statistics_layout tofro_hmm_statistics(const tofro_hmm *model);

// Adds the data's statistics. Unless NULL, `posteriors` receives the table of TOFRO_POSTERIOR.
TOFRO_API tofro_status tofro_hmm_accumulate(const tofro_hmm *model, const tofro_hmm_data *data,
                                            double *statistics, double *posteriors,
                                            const tofro_options *options, tofro_error *error);

// Adds statistics that were gathered elsewhere with the same model.
TOFRO_API void tofro_hmm_merge(const tofro_hmm *model, double *statistics, const double *other);

enum tofro_frozen {
  TOFRO_FREEZE_START = 1,
  TOFRO_FREEZE_TRANSITIONS = 2, // and end probabilities
  TOFRO_FREEZE_EMISSIONS = 4,   // all of them; the next three freeze parts of Gaussians
  TOFRO_FREEZE_MEANS = 8,
  TOFRO_FREEZE_COVARIANCES = 16,
  TOFRO_FREEZE_WEIGHTS = 32,
};

// A conjugate prior, as two arrays shaped like an emission's parameters. NULL means zeros.
// With n the expected number of rows, a parameter becomes:
//
//   probabilities that sum to 1    value + count, clipped at 0 and normalised
//   a rate, or a Bernoulli's p     (value + sum) / (weight + n)
//   a mean m                       (weight * value + sum) / (weight + n)
//   a covariance                   (value + scatter + w (m - v)(m - v)') / (weight + n),
//                                  with w and v the mean's weight and value
//
// A spherical covariance sums both scatter and n over the columns. Tied ones sum over their group
// and take the prior of its first member.
typedef struct tofro_emission_prior {
  const double *value, *weight;
} tofro_emission_prior;

// Zero means the default in every field. Starts and edges of probability 0 stay so, and a state
// that gets no data keeps its parameters.
typedef struct tofro_hmm_rules {
  unsigned frozen;
  double pseudocount;             // added to every count of a start, edge, end or symbol
  const double *start_prior;      // more pseudocounts, per state
  const double *transition_prior; // more pseudocounts, states x states
  const tofro_emission_prior *emission_priors; // per emission
  // No variance, in any direction, falls below this share of the data's own. Default 1e-10.
  double variance_floor;
  // Takes a mixture's scatter about the means from before the step, as hmmlearn's GMMHMM does.
  // The fixed points are the same.
  bool scatter_about_old_means;
} tofro_hmm_rules;

typedef struct tofro_hmm_step {
  double objective;      // of the model given: its log-likelihood plus its log-prior
  int64_t unused_states; // those that got no data
  bool floored;          // whether a variance stands at the floor
} tofro_hmm_step;

// Makes the next model. `rules` and `step` may be NULL.
TOFRO_API tofro_status tofro_hmm_update(const tofro_hmm *model, const double *statistics,
                                        const tofro_hmm_rules *rules, tofro_hmm **updated,
                                        tofro_hmm_step *step, tofro_error *error);

// --- Whole fits ---

typedef struct tofro_hmm_training {
  tofro_hmm_rules rules;
  int64_t max_iterations; // default 1000
  // Converged means that a step gained less than this per row of data. Default 1e-9. A negative
  // value runs every iteration.
  double tolerance;
  int64_t restarts; // tofro_hmm_fit; default 10
  uint64_t seed;    // tofro_hmm_fit
} tofro_hmm_training;

typedef struct tofro_hmm_report {
  bool converged; // otherwise the iteration limit was reached
  int64_t iterations;
  double log_likelihood; // of the model returned, as are all that follow
  tofro_hmm_step step;
  int64_t free_parameters;
  double aic, bic;
} tofro_hmm_report;

// The parameters that training under these freezes may choose. Starts and edges of probability 0
// are not among them.
TOFRO_API int64_t tofro_hmm_free_parameters(const tofro_hmm *model, unsigned frozen);

// Trains from a given model. `training` and `report` may be NULL.
TOFRO_API tofro_status tofro_hmm_train(const tofro_hmm *start, const tofro_hmm_data *data,
                                       const tofro_hmm_training *training, tofro_hmm **trained,
                                       tofro_hmm_report *report, const tofro_options *options,
                                       tofro_error *error);

// The alphabet to fit to an ASCII text, as a string of up to TOFRO_MOST_LETTERS: its letters in
// upper case or, if they are nucleotides, the four bases, which the ambiguity codes then stand for.
#define TOFRO_MOST_LETTERS 94
TOFRO_API void tofro_hmm_find_letters(const char *text, int64_t length, char *letters);

// A fully connected model of the shape given, with parameters seeded from the data by k-means. Of
// `shape` it reads states, names and emissions, but not their parameters.
TOFRO_API tofro_status tofro_hmm_initialise(const tofro_hmm_spec *shape, const tofro_hmm_data *data,
                                            uint64_t seed, tofro_hmm **model,
                                            const tofro_options *options, tofro_error *error);

// Trains from several such starts and keeps the best, preferring fits with no variance at the
// floor. Unless some states are known, they come in rising order of the first column's mean (for
// symbols, the mean of their index).
TOFRO_API tofro_status tofro_hmm_fit(const tofro_hmm_spec *shape, const tofro_hmm_data *data,
                                     const tofro_hmm_training *training, tofro_hmm **trained,
                                     tofro_hmm_report *report, const tofro_options *options,
                                     tofro_error *error);

#ifdef __cplusplus
}
#endif
#endif
