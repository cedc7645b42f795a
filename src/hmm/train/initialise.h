// Starting models, seeded from a summary of the data.
#ifndef TOFRO_HMM_TRAIN_INITIALISE_H
#define TOFRO_HMM_TRAIN_INITIALISE_H

#include "hmm/call.h"
#include "hmm/train/kmeans.h"

typedef struct {
  pool memory;
  const tofro_hmm_spec *shape;
  tofro_hmm *pooled;       // one state, fitted to all the data
  double *mean, *variance; // per column
  // A sample of the rows, in standard units. Missing values and symbols are 0.
  point_set points;
  int32_t *known_states; // per point, or NULL
} data_summary;

// Checks the data against the shape. Free the summary even if this fails.
tofro_status tofro_summary_make(data_summary *summary, const tofro_hmm_spec *shape,
                                const tofro_hmm_data *data, const tofro_options *options,
                                tofro_error *error);
void tofro_summary_free(data_summary *summary);

// The first restart clusters with care, and later ones are more random.
tofro_status tofro_summary_seed(const data_summary *summary, uint64_t seed, int64_t restart,
                                tofro_hmm **model, tofro_error *error);

// A copy of a model that grew from such a seed, with its states in rising order of their first
// column's mean. The names stay where they were.
tofro_status tofro_hmm_sort_states(const tofro_hmm *model, tofro_hmm **sorted, tofro_error *error);

#endif
