// Frames as alignment and decoding read them.
#ifndef TOFRO_CTC_FRAMES_H
#define TOFRO_CTC_FRAMES_H

#include "base/isa.h"
#include "ctc/item.h"

// One frame of scores, summed up. A log-probability is score - log_norm, or the log of a
// probability.
typedef struct {
  int64_t index; // in the caller's tensor
  int32_t best_class;
  double log_norm;
  double best; // the log-probability of that class
} frame_summary;

typedef struct {
  size_t (*scratch_bytes)(int64_t classes);
  // Fills in frames whose indices are set. Returns false if any has NaN or the like.
  bool (*summarise)(const ctc_item *item, frame_summary *frames, int64_t count, void *scratch);
  // Every class's probability over the best one's. `relative` has room for whole vectors.
  void (*relative)(const ctc_item *item, const frame_summary *frame, double *relative,
                   void *scratch);
  // Lists the classes whose relative probability is at least `bound`. Returns how many.
  int64_t (*select)(const double *relative, int64_t classes, double bound, int32_t *selected);
} ctc_frames_kernel;

DECLARE_PER_ISA(ctc_frames_kernel, tofro_ctc_frames_f32);
DECLARE_PER_ISA(ctc_frames_kernel, tofro_ctc_frames_f64);

static inline const ctc_frames_kernel *frames_kernel_for(isa_level isa, tofro_dtype dtype) {
  static const ctc_frames_kernel *const float32[ISA_COUNT] = PER_ISA(tofro_ctc_frames_f32);
  static const ctc_frames_kernel *const float64[ISA_COUNT] = PER_ISA(tofro_ctc_frames_f64);
  return dtype == TOFRO_FLOAT64 ? float64[isa] : float32[isa];
}

// One element of a row of any floating type.
static inline double row_element(const void *row, tofro_dtype dtype, int64_t index) {
  if (dtype == TOFRO_FLOAT32)
    return ((const float *)row)[index];
  if (dtype == TOFRO_FLOAT64)
    return ((const double *)row)[index];
  uint16_t bits = ((const uint16_t *)row)[index];
  return dtype == TOFRO_FLOAT16 ? float16_to_float(float16_unmask(bits)) : bfloat16_to_float(bits);
}

static inline const void *frame_row(const ctc_item *item, const frame_summary *frame) {
  return (const char *)item->batch->scores +
         item_row_offset(item, item->batch->strides, frame->index);
}

// The log-probability of a class; -inf if it is masked.
static inline double frame_log_probability(const ctc_item *item, const frame_summary *frame,
                                           int64_t class_) {
  const tofro_ctc_batch *batch = item->batch;
  double score = row_element(frame_row(item, frame), batch->dtype, class_ * batch->strides.class_);
  if (batch->input == TOFRO_CTC_PROBS)
    return log(score);
  return score > MASKED_SCORE ? score - frame->log_norm : -INFINITY;
}

#endif
