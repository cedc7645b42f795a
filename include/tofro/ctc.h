// Connectionist temporal classification (Graves et al. 2006): loss, gradient, posteriors,
// forced alignment and decoding.
//
//   tofro_ctc_batch batch = {
//       .scores = logits, .items = B, .frames = T, .classes = V,
//       .strides = {.item = T * V, .frame = V, .class_ = 1},
//       .targets = {labels, TOFRO_INT32}, .target_capacity = U};
//   tofro_ctc_results results = {.loss = loss, .values = gradient, .strides = batch.strides};
//   tofro_error error;
//   if (tofro_ctc_compute(&batch, TOFRO_CTC_GRADIENT, &results, NULL, NULL, &error))
//     puts(error.message);
#ifndef TOFRO_CTC_H
#define TOFRO_CTC_H

#include <tofro/base.h>

#ifdef __cplusplus
extern "C" {
#endif

// What the scores are. The gradient is the true one for that input; g is the class posterior.
//
// A logit or log-probability masks its class if it is -1e29 or less, is its type's lowest value,
// or lies more than 1e15 below the largest of its frame.
typedef enum tofro_ctc_input {
  TOFRO_CTC_LOGITS = 0, // the softmax is fused; gradient softmax - g
  TOFRO_CTC_LOG_PROBS,  // or any unnormalised log-scores; gradient -g
  TOFRO_CTC_PROBS,      // gradient -g / probability, which is finite at probability 0
} tofro_ctc_input;

// Distances in elements, of any sign. Calls are fastest when class_ is 1.
typedef struct tofro_ctc_strides {
  int64_t item, frame, class_;
} tofro_ctc_strides;

typedef struct tofro_ctc_batch {
  const void *scores; // items x frames x classes, laid out as `strides` says
  tofro_dtype dtype;  // any floating type; the 16-bit ones are computed in float32
  tofro_ctc_input input;
  int64_t items, frames, classes;
  tofro_ctc_strides strides;
  int64_t blank;

  // Which frames count: the first frame_counts[item], less those where frame_mask (items x frames)
  // is 0. Either may be NULL. Frames that do not count are never read.
  tofro_integers frame_counts;
  const uint8_t *frame_mask;

  // The labels: items x target_capacity with padding, which is never read, or, if
  // targets_concatenated, one item after another in an array of target_capacity.
  tofro_integers targets;
  int64_t target_capacity;
  bool targets_concatenated;
  tofro_integers target_counts; // for padded targets, NULL means that every row is full
} tofro_ctc_batch;

typedef enum tofro_ctc_item_status {
  TOFRO_CTC_ITEM_OK = 0,
  // Too few frames for the target, or every path crosses a mask. Loss +inf, values 0.
  TOFRO_CTC_ITEM_INFEASIBLE,
  // NaN, +inf or a negative probability in a frame that counts. Loss NaN, values NaN.
  TOFRO_CTC_ITEM_NOT_A_NUMBER,
  // Only from cuda.h: a length or a label is out of range. Loss NaN, values NaN.
  TOFRO_CTC_ITEM_INVALID,
} tofro_ctc_item_status;

typedef enum tofro_ctc_goal {
  TOFRO_CTC_LOSS = 0,   // the loss alone
  TOFRO_CTC_GRADIENT,   // and d loss / d scores
  TOFRO_CTC_POSTERIORS, // and the probability of each class at each frame, given the target
} tofro_ctc_goal;

typedef struct tofro_ctc_results {
  double *loss;                  // per item: -ln p(target | scores)
  tofro_ctc_item_status *status; // per item; may be NULL
  // The gradient or the posteriors, in the scores' type and shape. It must not overlap the scores.
  // Every element is written, with 0 for frames that do not count.
  void *values;
  tofro_ctc_strides strides;
  const double *scale; // per item, multiplies its values; NULL means 1
} tofro_ctc_results;

// Scratch memory of any alignment and content. One call at a time may use it.
typedef struct tofro_workspace {
  void *data;
  size_t bytes;
} tofro_workspace;

// Checks the batch and gives the workspace that it needs under these options. That size also serves
// every batch of the same type and classes with no more items, frames or labels per item. Scores
// are not read.
TOFRO_API tofro_status tofro_ctc_workspace_bytes(const tofro_ctc_batch *batch,
                                                 const tofro_options *options, size_t *bytes,
                                                 tofro_error *error);

// Computes the loss of each item, and the values that `goal` names. With a NULL workspace the call
// allocates its own. An item without an answer is reported in its status and does not fail the
// call.
TOFRO_API tofro_status tofro_ctc_compute(const tofro_ctc_batch *batch, tofro_ctc_goal goal,
                                         const tofro_ctc_results *results,
                                         const tofro_workspace *workspace,
                                         const tofro_options *options, tofro_error *error);

// The whole trellis of one item. Each table has a row for every frame that counts and 2U + 1
// columns: blank, label 1, blank, ..., label U, blank. Any table may be NULL.
typedef struct tofro_ctc_tables {
  double *log_alpha;  // includes the frame's own emission
  double *log_beta;   // leaves it out, so that the sum of alpha * beta is p at every frame
  double *posteriors; // alpha * beta / p; 0 if the item is infeasible
  double loss;
  tofro_ctc_item_status status;
} tofro_ctc_tables;

TOFRO_API tofro_status tofro_ctc_trellis(const tofro_ctc_batch *batch, int64_t item,
                                         tofro_ctc_tables *tables, const tofro_options *options,
                                         tofro_error *error);

// --- Forced alignment ---

// A label for alignment only, which matches whatever is in its frames: a blank at the blank's own
// score, or anything else at 1 below the frame's best.
#define TOFRO_CTC_WILDCARD (-2)

typedef struct tofro_ctc_span {
  int64_t start, end; // frames; `end` is the first after it
  // The mean probability of the label over its frames: weighted by the forward-backward
  // posteriors, or else along the best path.
  double confidence;
} tofro_ctc_span;

typedef struct tofro_ctc_alignment {
  // Lets the frames before the first label, or after the last, hold anything, as a wildcard would.
  bool free_start, free_end;
  // Takes confidences from the posteriors for items of up to 2^25 frames x labels and frames x
  // classes that have no wildcard and no free end.
  bool use_posteriors;

  // Per item. One without a path has score -inf or NaN, only blanks, and empty spans.
  double *score;                 // the log-probability of the best path
  tofro_ctc_item_status *status; // this and all that follow may be NULL
  bool *used_posteriors;
  // Items x frames. Frames that do not count get the blank and 0.
  int32_t *path; // the class, or TOFRO_CTC_WILDCARD
  double *frame_scores;
  tofro_ctc_span *spans; // per label, laid out as the targets are
} tofro_ctc_alignment;

// Finds an exact best path for each item. Memory grows as (frames x labels)^(2/3).
TOFRO_API tofro_status tofro_ctc_align(const tofro_ctc_batch *batch,
                                       const tofro_ctc_alignment *alignment,
                                       const tofro_options *options, tofro_error *error);

// --- Decoding ---

// A language model. Given its state after a prefix (0 for the empty one), it returns the log-score
// of one more label, which must not be above 0, and the state after that. Threads may call it at
// once.
typedef double tofro_ctc_scorer(void *context, int64_t state, int32_t label, int64_t *next_state);

typedef struct tofro_ctc_decoding {
  int64_t beam;   // prefixes kept per frame; 0 or 1 takes the best class of each frame
  int64_t n_best; // results per item, at most the beam; 0 means 1
  // Once the beam has been full, prefixes whose log-probability is this far below the best one's
  // are dropped too, as long as n_best remain. 0 means 10; it may be infinite. Whatever it is, a
  // search for one result with no scorer then also drops those that end like the best and trail it.
  double margin;
  tofro_ctc_scorer *scorer; // may be NULL
  void *scorer_context;

  // Items x n_best, best first. Where there are fewer, the rest have length 0 and score -inf.
  double *scores; // greedy: of the path; else of all the paths found for those labels
  int64_t *lengths;
  int32_t *labels;               // items x n_best x frames
  tofro_ctc_item_status *status; // per item; may be NULL
} tofro_ctc_decoding;

// Greedy decoding or prefix beam search. The batch's targets are not used. For the times of the
// labels found, align them.
TOFRO_API tofro_status tofro_ctc_decode(const tofro_ctc_batch *batch,
                                        const tofro_ctc_decoding *decoding,
                                        const tofro_options *options, tofro_error *error);

#ifdef __cplusplus
}
#endif
#endif
