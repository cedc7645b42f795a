// Each frame's best class and normaliser. Compiled per instruction set and type.
#include "ctc/emissions.h"
#include "ctc/frames.h"

typedef double doubles __attribute__((vector_size(LANES * sizeof(double))));

static size_t scratch_bytes(int64_t classes) { return (size_t)group_reals(classes) * sizeof(real); }

// The first class with that score, or 0 if there is none, as in a wholly masked frame.
INLINE int32_t find_class(const real *scores, int64_t classes, real score) {
  for (int64_t k = 0; k < classes; k += LANES) {
    vec some = vec_load_first(scores + k, min64(LANES, classes - k), vec_splat((real)NAN));
    unsigned found = mask_bits(vec_equal(some, vec_splat(score)));
    if (found)
      return (int32_t)(k + __builtin_ctz(found));
  }
  return 0;
}

static bool summarise(const ctc_item *item, frame_summary *frames, int64_t count, void *scratch) {
  const item_rows rows = score_rows(item);
  const tofro_ctc_input input = item->batch->input;
  int64_t step = group_rows(rows.classes);
  frame_totals totals = totals_start();
  frame_info scanned[LANES];
  frame_group group = {.classes = rows.classes, .frames = scanned};
  for (int64_t t = 0; t < count; t += step) {
    group.count = min64(step, count - t);
    for (int64_t i = 0; i < group.count; i++) {
      group.scores[i] = row_read(rows, frames[t + i].index, (real *)scratch + i * rows.classes);
      group.upcoming[i] = row_address(rows, frames[min64(t + i + step, count - 1)].index);
    }
    group_scan(&group, input, &totals);
    for (int64_t i = 0; i < group.count; i++) {
      frame_summary *frame = &frames[t + i];
      frame->best_class = find_class(group.scores[i], rows.classes, scanned[i].peak);
      frame->log_norm = input == TOFRO_CTC_LOGITS ? scanned[i].peak + log(scanned[i].sum) : 0;
      frame->best = frame_log_probability(item, frame, frame->best_class);
    }
  }
  return !totals.not_a_number;
}

static void relative(const ctc_item *item, const frame_summary *frame, double *out, void *scratch) {
  const real *scores = row_read(score_rows(item), frame->index, scratch);
  const int64_t classes = item->shape.classes;
  const real peak = scores[frame->best_class];
  const bool are_probabilities = item->batch->input == TOFRO_CTC_PROBS;
  for (int64_t k = 0; k < classes; k += LANES) {
    vec score = vec_load_first(scores + k, min64(LANES, classes - k),
                               vec_splat(are_probabilities ? 0 : -(real)INFINITY));
    doubles shares = are_probabilities ? __builtin_convertvector(score, doubles) / (double)peak
                                       : __builtin_convertvector(vec_exp(score - peak), doubles);
    memcpy(out + k, &shares, sizeof shares);
  }
}

static int64_t select_classes(const double *shares, int64_t classes, double bound,
                              int32_t *selected) {
  int64_t count = 0;
  for (int64_t k = 0; k < classes; k += LANES) {
    doubles some;
    memcpy(&some, shares + k, sizeof some);
    // Rounding both sides to `real` can only let more through.
    vec rounded = __builtin_convertvector(some, vec);
    unsigned found = mask_bits(vec_not_less(rounded, vec_splat((real)bound)));
    for (; found; found &= found - 1) {
      int64_t class_ = k + __builtin_ctz(found);
      selected[count] = (int32_t)class_;
      count += shares[class_] > 0;
    }
  }
  return count;
}

const ctc_frames_kernel BY_PRECISION(FOR_THIS_ISA(tofro_ctc_frames_f32),
                                     FOR_THIS_ISA(tofro_ctc_frames_f64)) = {
    scratch_bytes, summarise, relative, select_classes};
