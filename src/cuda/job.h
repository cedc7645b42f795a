// One call's arguments and workspace, as the host lays them out and every kernel receives them.
//
// The kernels run in this order:
// - describe checks each item's lengths and labels.
// - scan reads each row of scores once, for its emissions and the softmax's part of its values.
// - sweep, inwards, takes alpha from the start and beta from the end to the middle frame.
// - meet finds the likelihood there.
// - sweep, outwards, takes each through the other's frames, and leaves the labels' posteriors.
// - collect sums those by class, and mends the few values that they change.
//
// A "step" is a frame that counts, and a "position" is as in ctc/recursion.h.
#ifndef TOFRO_CUDA_JOB_H
#define TOFRO_CUDA_JOB_H

#include <tofro/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

// Aligned, so that it takes one load.
typedef struct __attribute__((aligned(16))) {
  double mantissa, exponent;
} stored_wide;

typedef struct {
  tofro_ctc_item_status status;
  int32_t frames; // that are not padding at the end
  int32_t steps, labels;
  int32_t groups;                            // the different classes among the labels
  int64_t first_position;                    // among those of the whole batch
  double inverse_mantissa, inverse_exponent; // of the likelihood
} cuda_item;

typedef struct {
  double peak; // the score that emissions are relative to; +inf if a score is no number
  double sum;  // for logits: of exp(score - peak)
} cuda_row;

typedef struct {
  tofro_ctc_batch batch;
  tofro_ctc_goal goal;
  tofro_cuda_ctc_results results;
  int64_t most_labels;      // that an item can have and still fit its frames
  bool emissions_by_class;  // else by position, with the blank's after the labels'
  bool divides_by_emission; // for the gradient of probabilities

  cuda_item *items;
  int32_t *step_of; // items x frames, if there is a mask: -1 for a frame that does not count
  cuda_row *rows;   // items x steps

  // Per position.
  int32_t *labels;
  int32_t *by_class;     // the positions in order of label
  int32_t *group_starts; // where each class starts in that, and then the number of labels
  stored_wide *middle_blanks[2],
      *middle_labels[2]; // where each direction stands between the sweeps

  stored_wide *emissions;      // per item: steps x classes or positions
  stored_wide *tile_edges[2];  // items x steps, per direction
  stored_wide *label_arrivals; // per item: steps x positions. Then posteriors, as the mantissas
  stored_wide *blank_arrivals; // the same, if it divides by the emission
} cuda_job;

// Queues the kernels, or else the one that rescales the values. Returns NULL, or CUDA's message.
const char *tofro_cuda_launch(const cuda_job *job, bool only_rescales, void *stream);

#ifdef __cplusplus
}
#endif
#endif
