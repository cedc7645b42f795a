// The kernels that touch the caller's rows. The threads along x share one row. Memory sees the
// scores read once and the values written once: `scan` goes over a row again only while it is in
// cache, and `collect` mends only the classes of the target.
#ifndef TOFRO_CUDA_ROWS_CUH
#define TOFRO_CUDA_ROWS_CUH

#include "ctc/item.h"
#include "cuda/items.cuh"
#include "cuda/scores.cuh"

template <class Score> struct row_view {
  using number = decltype(read_score((const Score *)nullptr)); // what the softmax is computed in
  int64_t index;                                               // of its item
  cuda_item item;
  int32_t step;
  const Score *scores;
  Score *values;
  int64_t score_stride, value_stride;
  number scale;

  __device__ number score(int64_t k) const { return read_score(scores + k * score_stride); }
  __device__ void set(int64_t k, number value) const {
    write_value(values + k * value_stride, value);
  }
};

// Returns false for threads beyond the last row.
template <class Score> INLINE bool find_row(const cuda_job &job, row_view<Score> *row) {
  using number = typename row_view<Score>::number;
  const tofro_ctc_batch &batch = job.batch;
  const tofro_cuda_ctc_results &results = job.results;
  const uint32_t place = blockIdx.x * blockDim.y + threadIdx.y;
  const int64_t index = place / (uint32_t)batch.frames;
  const int32_t frame = (int32_t)(place % (uint32_t)batch.frames);
  if (index >= batch.items)
    return false;
  row->index = index;
  if (job.items) { // rescaling has no workspace
    row->item = job.items[index];
    row->step = step_of_frame(job, row->item, index, frame);
  }
  row->scores =
      (const Score *)batch.scores + index * batch.strides.item + frame * batch.strides.frame;
  row->score_stride = batch.strides.class_;
  if (job.goal == TOFRO_CTC_LOSS)
    return true;
  row->values =
      (Score *)results.values + index * results.strides.item + frame * results.strides.frame;
  row->value_stride = results.strides.class_;
  row->scale = results.scale ? ((const number *)results.scale)[index] : 1;
  return true;
}

template <class Score>
INLINE void fill_row(const cuda_job &job, const row_view<Score> &row, float value) {
  for (int64_t k = thread_number(); k < job.batch.classes; k += thread_count())
    row.set(k, value);
}

template <class Score>
INLINE cuda_row measure_row(const cuda_job &job, const row_view<Score> &row) {
  using number = typename row_view<Score>::number;
  const int64_t classes = job.batch.classes;
  const number lowest = job.batch.input == TOFRO_CTC_PROBS ? 0 : -INFINITY;
  number largest = lowest;
  for_each_in_row(row.scores, row.score_stride, classes, [&](int64_t, number score) {
    largest = !(score >= lowest) ? INFINITY : score > largest ? score : largest;
  });
  cuda_row measured = {max_of_threads(largest), 0};
  if (measured.peak <= (number)MASKED_SCORE)
    measured.peak = 0; // against which every emission of the frame is zero
  if (job.batch.input != TOFRO_CTC_LOGITS)
    return measured;
  // The sum is in double, or the peak's 1 would round away the loss of a confident frame.
  const number peak = (number)measured.peak;
  for_each_in_row(row.scores, row.score_stride, classes,
                  [&](int64_t, number score) { measured.sum += exponential(score - peak); });
  measured.sum = vec_max(sum_of_threads(measured.sum), 1);
  return measured;
}

INLINE bool has_softmax(const cuda_job &job) {
  return job.goal == TOFRO_CTC_GRADIENT && job.batch.input == TOFRO_CTC_LOGITS;
}

template <class Score> static __global__ void scan(cuda_job job) {
  using number = typename row_view<Score>::number;
  row_view<Score> row = {};
  if (!find_row(job, &row) || row.step < 0)
    return;
  const cuda_row measured = measure_row(job, row);
  if (thread_number() == 0)
    job.rows[row.index * job.batch.frames + row.step] = measured;
  if (row.item.status != TOFRO_CTC_ITEM_OK)
    return;

  const int64_t first_slot = emission_row(job, row.item, row.index, row.step);
  const int32_t slots = emission_slots(job, row.item);
  for (int32_t slot = thread_number(); slot < slots; slot += thread_count()) {
    double score = row.score(job.emissions_by_class ? slot : class_at(job, row.item, slot));
    wide_put(job.emissions, first_slot + slot,
             job.batch.input == TOFRO_CTC_PROBS ? wide_from_plain(score)
                                                : wide_exp(score, measured.peak));
  }

  if (has_softmax(job)) {
    const number peak = (number)measured.peak, weight = (number)(row.scale / measured.sum);
    for_each_in_row(row.scores, row.score_stride, job.batch.classes, [&](int64_t k, number score) {
      row.set(k, exponential(score - peak) * weight);
    });
  } else if (job.goal != TOFRO_CTC_LOSS) {
    fill_row(job, row, 0);
  }
}

// The softmax's part is found again, so that a 16-bit value is rounded only once.
template <class Score>
INLINE void set_class(const cuda_job &job, const row_view<Score> &row, int64_t k,
                      double posterior) {
  using number = typename row_view<Score>::number;
  double value = job.goal == TOFRO_CTC_GRADIENT ? -posterior : posterior;
  if (has_softmax(job)) {
    const cuda_row measured = job.rows[row.index * job.batch.frames + row.step];
    value += exponential(row.score(k) - (number)measured.peak) / measured.sum;
  }
  row.set(k, (number)(value * row.scale));
}

// The blank has what the labels leave of 1, unless the posteriors are divided by the emissions.
INLINE double blank_posterior(const cuda_job &job, const cuda_item &item, int64_t first,
                              double own_labels) {
  if (!job.divides_by_emission) {
    double rest = 1 - sum_of_threads(own_labels);
    return rest > 0x1p-40 ? rest : 0;
  }
  double sum = 0;
  for (int32_t u = thread_number(); u <= item.labels; u += thread_count())
    sum += job.blank_arrivals[first + u].mantissa;
  return sum_of_threads(sum);
}

template <class Score> static __global__ void collect(cuda_job job) {
  row_view<Score> row = {};
  if (!find_row(job, &row))
    return;
  const cuda_item &item = row.item;
  if (item.status != TOFRO_CTC_ITEM_OK || row.step < 0) {
    bool is_nan = item.status == TOFRO_CTC_ITEM_INVALID ||
                  (item.status == TOFRO_CTC_ITEM_NOT_A_NUMBER && row.step >= 0);
    fill_row(job, row, is_nan ? NAN : 0);
    return;
  }
  const int64_t first = trellis_row(job, item, row.step);
  const int32_t *by_class = job.by_class + item.first_position;
  const int32_t *starts = job.group_starts + item.first_position;
  double own_labels = 0;
  for (int32_t group = thread_number(); group < item.groups; group += thread_count()) {
    double posterior = 0;
#pragma unroll 4
    for (int32_t i = starts[group], end = starts[group + 1]; i < end; i++)
      posterior += job.label_arrivals[first + by_class[i]].mantissa;
    set_class(job, row, class_at(job, item, by_class[starts[group]]), posterior);
    own_labels += posterior;
  }
  const double blank = blank_posterior(job, item, first, own_labels);
  if (thread_number() == 0)
    set_class(job, row, job.batch.blank, blank);
}

template <class Score> static __global__ void rescale(cuda_job job) {
  using number = typename row_view<Score>::number;
  row_view<Score> row = {};
  if (find_row(job, &row) && row.scale != 1)
    for_each_in_row(row.values, row.value_stride, job.batch.classes,
                    [&](int64_t k, number value) { row.set(k, value * row.scale); });
}

#endif
