// From a frame of the caller's scores to the wide emissions of the classes that an item uses.
//
// Those classes are numbered by "slot", so that a large vocabulary costs the recursion nothing.
// Emissions are taken relative to the frame's largest score. What that leaves out of the loss,
// the softmax's denominator included, is summed in double beside the recursion.
#ifndef TOFRO_CTC_EMISSIONS_H
#define TOFRO_CTC_EMISSIONS_H

#include "base/arena.h"
#include "ctc/item.h"
#include "simd/convert.h"
#include "simd/wide.h"

typedef struct {
  int64_t count, vectors;
  int64_t blank;      // the blank's slot
  bool are_classes;   // slot k is class k, as for small vocabularies
  lane_int *class_of; // per slot, padded to whole vectors
} slot_map;

static inline int64_t most_slot_vectors(ctc_shape shape) {
  return divide_up(min64(shape.classes, shape.labels + 1), LANES);
}

// Numbers the item's classes, and leaves the slot of each of them in `slot_of`.
static inline void slots_assign(slot_map *slots, const ctc_item *item, lane_int *slot_of) {
  int64_t classes = item->shape.classes, count = 1;
  for (int64_t u = 0; u < item->shape.labels; u++)
    slot_of[item_label(item, u)] = 0;
  slots->class_of[0] = (lane_int)item->batch->blank;
  for (int64_t u = 0; u < item->shape.labels; u++) {
    int64_t label = item_label(item, u);
    if (slot_of[label] == 0) {
      slot_of[label] = (lane_int)count;
      slots->class_of[count++] = (lane_int)label;
    }
  }
  slots->vectors = divide_up(count, LANES);
  slots->are_classes = slots->vectors == divide_up(classes, LANES);
  slots->count = slots->are_classes ? classes : count;
  slots->blank = slots->are_classes ? item->batch->blank : 0;
  for (int64_t slot = count; slot < slots->vectors * LANES; slot++)
    slots->class_of[slot] = slots->class_of[0];
  if (slots->are_classes)
    for (int64_t k = 0; k < classes; k++)
      slot_of[k] = slots->class_of[k] = (lane_int)k;
}

// An item's rows in one of the caller's tensors.
typedef struct {
  char *start;
  int64_t frame_bytes, classes, class_stride;
  tofro_dtype dtype;
  bool are_reals; // contiguous and of this kernel's type, so usable in place
} item_rows;

static inline item_rows rows_of(const ctc_item *item, const void *tensor,
                                tofro_ctc_strides strides) {
  tofro_dtype dtype = item->batch->dtype;
  int64_t offset = item_row_offset(item, strides, 0);
  return (item_rows){.start = (char *)tensor + offset,
                     .frame_bytes = item_row_offset(item, strides, 1) - offset,
                     .classes = item->shape.classes,
                     .class_stride = strides.class_,
                     .dtype = dtype,
                     .are_reals = dtype == REAL_DTYPE && strides.class_ == 1};
}

static inline item_rows score_rows(const ctc_item *item) {
  return rows_of(item, item->batch->scores, item->batch->strides);
}

INLINE void *row_address(item_rows rows, int64_t frame) {
  return rows.start + frame * rows.frame_bytes;
}

// A row as contiguous reals: in place if it is so already, else in `buffer`.
INLINE const real *row_read(item_rows rows, int64_t frame, real *buffer) {
  if (rows.are_reals)
    return row_address(rows, frame);
  reals_read(buffer, row_address(rows, frame), rows.dtype, rows.class_stride, rows.classes);
  return buffer;
}

// Short rows are handled in groups, one pass over all before the next, because a pass over one
// short row is a single chain of dependent operations.
enum { GROUP_REALS = 2048 };

static inline int64_t group_rows(int64_t classes) {
  int64_t rows = LANES;
  while (rows > 1 && rows * classes > GROUP_REALS)
    rows /= 2;
  return rows;
}

// The reals in a buffer for a group of rows.
static inline int64_t group_reals(int64_t classes) {
  return max64(classes, min64(GROUP_REALS, LANES * classes));
}

typedef struct {
  int64_t index; // in the caller's tensor
  real peak;     // the score that emissions are relative to
  double sum;    // for logits: the sum of exp(score - peak)
} frame_info;

// What a run of frames adds to the loss besides the recursion, and what was wrong with them.
typedef struct {
  double log_scale, divisor; // true emissions are relative ones * exp(log_scale) / divisor
  double headroom;           // log2 of how far the relative emissions can lift a path above 1
  bool not_a_number;
} frame_totals;

static inline frame_totals totals_start(void) { return (frame_totals){.divisor = 1}; }

static inline double totals_log_scale(const frame_totals *totals) {
  return totals->log_scale - log(totals->divisor);
}

typedef struct {
  int64_t count, classes;
  frame_info *frames;
  // Each row of scores has another to fetch meanwhile: the rows of a time-major batch lie too far
  // apart for the processor to foresee.
  const real *scores[LANES], *upcoming[LANES];
} frame_group;

INLINE vmask is_invalid(vec score, tofro_ctc_input input) {
  vmask invalid = vec_not_less(score, vec_splat((real)INFINITY));
  return input == TOFRO_CTC_PROBS ? invalid | vec_less(score, vec_splat(0)) : invalid;
}

// The largest score of each frame, in its lane.
INLINE vec scan_for_peaks(const frame_group *group, tofro_ctc_input input, frame_totals *totals) {
  const vec lowest = vec_splat(input == TOFRO_CTC_PROBS ? 0 : -(real)INFINITY);
  const int64_t whole = (group->classes - 1) / LANES * LANES;
  vec peaks[LANES];
  vmask invalid = is_invalid(lowest, input);
  UNROLL
  for (int i = 0; i < LANES; i++)
    peaks[i] = lowest;
  for (int64_t i = 0; i < group->count; i++) {
    const real *scores = group->scores[i];
    vec peak = vec_load_first(scores + whole, group->classes - whole, lowest);
    invalid |= is_invalid(peak, input);
    for (int64_t k = 0; k < whole; k += LANES) {
      if (input != TOFRO_CTC_LOGITS) // logits have a slower pass to hide the fetch behind
        __builtin_prefetch(group->upcoming[i] + k);
      vec score = vec_load(scores + k);
      invalid |= is_invalid(score, input);
      peak = vec_max(peak, score);
    }
    peaks[i] = peak;
  }
  totals->not_a_number |= mask_bits(invalid) != 0;
  return vec_largest_each(peaks);
}

INLINE void add_softmax_terms(vec difference, vec *rest, int64_t *peak_count) {
  vmask is_peak = vec_equal(difference, vec_splat(0));
  *rest = vec_select(is_peak, *rest, *rest + vec_exp(difference));
  *peak_count += mask_count(is_peak);
}

// The sum of exp(score - peak) in two parts. Terms of exactly 1 are counted apart, or they would
// round away the others, which are the whole loss of a confident frame.
INLINE vec softmax_terms(const real *scores, int64_t classes, real peak, const real *upcoming,
                         int64_t *peak_count) {
  enum { RUN = 256 * LANES }; // one longer sum would lose too much in float
  vec sum = {0};
  int64_t k = 0, count = 0;
  while (k + LANES <= classes) {
    vec run = {0};
    for (int64_t end = min64(k + RUN, classes); k + LANES <= end; k += LANES) {
      __builtin_prefetch(upcoming + k);
      add_softmax_terms(vec_load(scores + k) - peak, &run, &count);
    }
    sum += run;
  }
  if (k < classes)
    add_softmax_terms(vec_load_first(scores + k, classes - k, vec_splat(-(real)INFINITY)) - peak,
                      &sum, &count);
  *peak_count = count;
  return sum;
}

INLINE void scan_probabilities(const frame_group *group, frame_totals *totals) {
  vec peaks = scan_for_peaks(group, TOFRO_CTC_PROBS, totals);
  for (int64_t i = 0; i < group->count; i++) {
    group->frames[i].peak = peaks[i];
    totals->headroom += peaks[i] > 1 ? log2(peaks[i]) : 0;
  }
}

// Against a peak of 0, every emission of a wholly masked frame is zero.
INLINE vec unmasked(vec peaks) {
  return vec_select(vec_less(vec_splat((real)MASKED_SCORE), peaks), peaks, vec_splat(0));
}

INLINE void scan_log_probabilities(const frame_group *group, frame_totals *totals) {
  vec peaks = unmasked(scan_for_peaks(group, TOFRO_CTC_LOG_PROBS, totals));
  for (int64_t i = 0; i < group->count; i++) {
    group->frames[i].peak = peaks[i];
    totals->log_scale += peaks[i];
  }
}

INLINE void scan_logits(const frame_group *group, frame_totals *totals) {
  vec peaks = unmasked(scan_for_peaks(group, TOFRO_CTC_LOGITS, totals)), terms[LANES];
  int64_t peak_counts[LANES];
  UNROLL
  for (int i = 0; i < LANES; i++)
    terms[i] = vec_splat(0);
  for (int64_t i = 0; i < group->count; i++)
    terms[i] = softmax_terms(group->scores[i], group->classes, peaks[i], group->upcoming[i],
                             &peak_counts[i]);
  vec rest = vec_sum_each(terms);
  for (int64_t i = 0; i < group->count; i++) {
    double sum = (double)max64(peak_counts[i], 1) + rest[i]; // a masked frame has no peak
    group->frames[i].peak = peaks[i];
    group->frames[i].sum = sum;
    totals->divisor *= sum;
  }
  if (totals->divisor > 1e100) {
    totals->log_scale = totals_log_scale(totals);
    totals->divisor = 1;
  }
}

// Fills in the group's frames and adds them to the totals.
INLINE void group_scan(const frame_group *group, tofro_ctc_input input, frame_totals *totals) {
  for (int64_t i = 0; i < group->count; i++) { // the ends of rows, which the loops leave out
    __builtin_prefetch(group->upcoming[i] + (group->classes - 1) / LANES * LANES);
    __builtin_prefetch(group->upcoming[i] + group->classes - 1);
  }
  if (input == TOFRO_CTC_PROBS)
    scan_probabilities(group, totals);
  else if (input == TOFRO_CTC_LOGITS)
    scan_logits(group, totals);
  else
    scan_log_probabilities(group, totals);
}

// A frame's emission table is 2 * slots.vectors vectors: the mantissas, then the exponents.
// Emissions from logs are multiplied by `factor`.
INLINE void table_fill(vec *table, const slot_map *slots, tofro_ctc_input input, const real *scores,
                       real peak, real factor) {
  for (int64_t v = 0; v < slots->vectors; v++) {
    vec score = slots->are_classes
                    ? vec_load_first(scores + v * LANES, min64(LANES, slots->count - v * LANES),
                                     vec_splat(0))
                    : vec_gather(scores, slots->class_of + v * LANES);
    wide emission =
        input == TOFRO_CTC_PROBS ? wide_from_plain(score) : wide_exp(score, vec_splat(peak));
    table[v] = input == TOFRO_CTC_PROBS ? emission.mantissa : emission.mantissa * factor;
    table[slots->vectors + v] = emission.exponent;
  }
}

// The emissions of the slots in `slot`, one per lane.
INLINE wide table_lookup(const vec *table, int64_t vectors, const lane_int *slot) {
  if (vectors <= LOOKUP_VECTORS)
    return (wide){vec_lookup(table, vectors, slot), vec_lookup(table + vectors, vectors, slot)};
  return (wide){vec_gather((const real *)table, slot),
                vec_gather((const real *)(table + vectors), slot)};
}

// One slot's emission, in every lane.
INLINE wide table_spread(const vec *table, int64_t vectors, int64_t slot) {
  const real *values = (const real *)table;
  return (wide){vec_splat(values[slot]), vec_splat(values[vectors * LANES + slot])};
}

#endif
