// Checking each item on the device, and finding its parts of the workspace. No other kernel reads
// the caller's lengths or labels.
#ifndef TOFRO_CUDA_ITEMS_CUH
#define TOFRO_CUDA_ITEMS_CUH

#include "cuda/threads.cuh"

// Where a step's row starts in the item's tables of arrivals.
INLINE int64_t trellis_row(const cuda_job &job, const cuda_item &item, int32_t step) {
  return item.first_position * job.batch.frames + (int64_t)step * (item.labels + 1);
}

INLINE int64_t emission_row(const cuda_job &job, const cuda_item &item, int64_t index,
                            int32_t step) {
  return job.emissions_by_class ? (index * job.batch.frames + step) * job.batch.classes
                                : trellis_row(job, item, step);
}

// The class at a position, with the blank after the labels.
INLINE int32_t class_at(const cuda_job &job, const cuda_item &item, int32_t position) {
  return position < item.labels ? job.labels[item.first_position + position]
                                : (int32_t)job.batch.blank;
}

INLINE int32_t emission_slots(const cuda_job &job, const cuda_item &item) {
  return job.emissions_by_class ? (int32_t)job.batch.classes : item.labels + 1;
}

INLINE int32_t emission_slot(const cuda_job &job, const cuda_item &item, int32_t position) {
  return job.emissions_by_class ? class_at(job, item, position) : position;
}

// -1 if the frame does not count.
INLINE int32_t step_of_frame(const cuda_job &job, const cuda_item &item, int64_t index,
                             int32_t frame) {
  if (frame >= item.frames)
    return -1;
  return job.batch.frame_mask ? job.step_of[index * job.batch.frames + frame] : frame;
}

// Where the item's labels start in the targets: infinite if a length before it is negative.
INLINE double find_first_label(const tofro_ctc_batch &batch, int64_t index) {
  if (!batch.targets_concatenated)
    return (double)(index * batch.target_capacity);
  double sum = 0;
  for (int64_t before = thread_number(); before < index; before += thread_count()) {
    int64_t count = integer_at(batch.target_counts, before);
    sum += count < 0 ? INFINITY : (double)count;
  }
  return sum_of_threads(sum);
}

// Only the first warp gets the answer.
INLINE int32_t number_steps(const cuda_job &job, int64_t index, int32_t frames) {
  if (!job.batch.frame_mask || warp_number() > 0)
    return frames;
  const int64_t row = index * job.batch.frames;
  int32_t steps = 0;
  for (int32_t frame = lane_number(); frame - lane_number() < frames; frame += LANES) {
    int32_t step = place_if_kept(frame < frames && job.batch.frame_mask[row + frame], &steps);
    if (frame < frames)
      job.step_of[row + frame] = step;
  }
  return steps;
}

// Returns the frames that the labels need, or infinity if one is bad. Keeps them if they may fit.
INLINE double take_labels(const cuda_job &job, int64_t first_label, int64_t count,
                          int64_t first_position) {
  const tofro_ctc_batch &batch = job.batch;
  double frames = 0;
  for (int64_t u = thread_number(); u < count; u += thread_count()) {
    int64_t label = integer_at(batch.targets, first_label + u);
    bool repeats = u > 0 && label == integer_at(batch.targets, first_label + u - 1);
    bool is_bad = label < 0 || label >= batch.classes || label == batch.blank;
    frames += is_bad ? INFINITY : repeats ? 2 : 1;
    if (count <= job.most_labels)
      job.labels[first_position + u] = (int32_t)label;
  }
  return sum_of_threads(frames);
}

INLINE cuda_item describe_item(const cuda_job &job, int64_t index) {
  const tofro_ctc_batch &batch = job.batch;
  cuda_item item = {TOFRO_CTC_ITEM_INVALID};
  const double first_label = find_first_label(batch, index);
  const double room =
      (double)batch.target_capacity - (batch.targets_concatenated ? first_label : 0);
  const int64_t frames =
      batch.frame_counts.data ? integer_at(batch.frame_counts, index) : batch.frames;
  const int64_t labels =
      batch.target_counts.data ? integer_at(batch.target_counts, index) : batch.target_capacity;
  if (frames < 0 || frames > batch.frames || labels < 0 || (double)labels > room)
    return item;
  item.first_position =
      index + (batch.targets_concatenated ? (int64_t)first_label : index * job.most_labels);
  const double frames_needed = take_labels(job, (int64_t)first_label, labels, item.first_position);
  if (frames_needed == INFINITY)
    return item;
  item.frames = (int32_t)frames;
  item.steps = number_steps(job, index, item.frames);
  item.status = frames_needed <= item.steps ? TOFRO_CTC_ITEM_OK : TOFRO_CTC_ITEM_INFEASIBLE;
  item.labels = item.status == TOFRO_CTC_ITEM_OK ? (int32_t)labels : 0;
  return item;
}

// A block per item.
static __global__ void describe(cuda_job job) {
  cuda_item item = describe_item(job, blockIdx.x);
  if (thread_number() == 0)
    job.items[blockIdx.x] = item;
}

// Lists the positions of each class, so that their posteriors can be summed in a fixed order, with
// no atomics. Counting ranks is quadratic, but it runs beside sweeps that take longer.
INLINE void group_labels(const cuda_job &job, const cuda_item &item, int64_t index) {
  const int32_t *labels = job.labels + item.first_position;
  int32_t *by_class = job.by_class + item.first_position;
  int32_t *starts = job.group_starts + item.first_position;
  for (int32_t u = thread_number(); u < item.labels; u += thread_count()) {
    int32_t rank = 0;
    for (int32_t other = 0, label = labels[u]; other < item.labels; other++)
      rank += labels[other] < label || (labels[other] == label && other < u);
    by_class[rank] = u;
  }
  __syncthreads();
  if (warp_number() > 0)
    return;
  int32_t groups = 0;
  for (int32_t i = lane_number(); i - lane_number() < item.labels; i += LANES) {
    bool is_new = i < item.labels && (i == 0 || labels[by_class[i]] != labels[by_class[i - 1]]);
    int32_t group = place_if_kept(is_new, &groups);
    if (is_new)
      starts[group] = i;
  }
  if (lane_number() == 0) {
    starts[groups] = item.labels;
    job.items[index].groups = groups;
  }
}

#endif
