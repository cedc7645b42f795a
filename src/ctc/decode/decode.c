// The entry point for decoding: greedy, or by prefix beam search.
#include "base/error.h"
#include "base/parallel.h"
#include "base/pool.h"
#include "ctc/decode/beam.h"

#include <stdlib.h>

enum { FRAMES_AT_ONCE = 64, WIDEST_VECTOR = 16 };

typedef struct {
  tofro_ctc_decoding settings;
  const ctc_frames_kernel *kernel;
  ctc_item *items;
  progress_meter meter;
  atomic_bool out_of_memory;
} decode_job;

// One item in progress. Greedy decoding has no search, and writes its one result as it goes.
typedef struct {
  decode_job *job;
  const ctc_item *item;
  beam_search *search;
  void *scratch;
  double *relative;
  double *scores;
  int64_t *lengths;
  int32_t *labels;
  int64_t previous_class;
} item_decoder;

static bool take_frame(item_decoder *decoder, const frame_summary *frame) {
  if (decoder->search) {
    decoder->job->kernel->relative(decoder->item, frame, decoder->relative, decoder->scratch);
    return tofro_beam_step(decoder->search, decoder->relative, frame);
  }
  if (frame->best_class != decoder->item->batch->blank &&
      frame->best_class != decoder->previous_class)
    decoder->labels[(*decoder->lengths)++] = frame->best_class;
  decoder->previous_class = frame->best_class;
  *decoder->scores += frame->best;
  return true;
}

static int64_t frame_work(const decode_job *job, const ctc_item *item) {
  return item->shape.classes + 64 * min64(job->settings.beam, 1 << 20);
}

static tofro_ctc_item_status take_frames(item_decoder *decoder, int worker) {
  decode_job *job = decoder->job;
  const ctc_item *item = decoder->item;
  bool feasible = true;
  for (int64_t done = 0, index = -1; done < item->shape.frames; done += FRAMES_AT_ONCE) {
    frame_summary frames[FRAMES_AT_ONCE];
    int64_t count = min64(FRAMES_AT_ONCE, item->shape.frames - done);
    for (int64_t t = 0; t < count; t++)
      frames[t].index = index = item_next_frame(item, index);
    if (!job->kernel->summarise(item, frames, count, decoder->scratch))
      return TOFRO_CTC_ITEM_NOT_A_NUMBER;
    for (int64_t t = 0; t < count && feasible; t++) {
      feasible = frames[t].best > -INFINITY;
      if (feasible && !take_frame(decoder, &frames[t]))
        job->out_of_memory = true;
      feasible &= !job->out_of_memory;
    }
    if (!tofro_parallel_advance(&job->meter, worker, count * frame_work(job, item)))
      break;
  }
  return feasible ? TOFRO_CTC_ITEM_OK : TOFRO_CTC_ITEM_INFEASIBLE;
}

static void item_task(void *context, int64_t index, int worker) {
  decode_job *job = context;
  const tofro_ctc_decoding *settings = &job->settings;
  const ctc_item *item = &job->items[index];
  int64_t first = index * settings->n_best, frames = item->batch->frames,
          classes = item->shape.classes;
  pool memory = {0};
  item_decoder decoder = {.job = job,
                          .item = item,
                          .scores = settings->scores + first,
                          .lengths = settings->lengths + first,
                          .labels = settings->labels + first * frames,
                          .previous_class = -1};
  decoder.scratch = tofro_pool_take(&memory, 1, job->kernel->scratch_bytes(classes));
  decoder.relative = POOL_ARRAY(&memory, double, classes + WIDEST_VECTOR);
  if (settings->beam > 1)
    decoder.search = tofro_beam_create(settings, job->kernel, classes, item->batch->blank);
  *decoder.scores = 0;
  *decoder.lengths = 0;
  tofro_ctc_item_status status = TOFRO_CTC_ITEM_INFEASIBLE;
  if (memory.failed || (settings->beam > 1 && !decoder.search))
    job->out_of_memory = true;
  else
    status = take_frames(&decoder, worker);

  int64_t found = status == TOFRO_CTC_ITEM_OK;
  if (found && decoder.search)
    found =
        tofro_beam_finish(decoder.search, decoder.scores, decoder.lengths, decoder.labels, frames);
  for (int64_t i = found; i < settings->n_best; i++) {
    decoder.scores[i] = status == TOFRO_CTC_ITEM_NOT_A_NUMBER ? NAN : -INFINITY;
    decoder.lengths[i] = 0;
  }
  if (settings->status)
    settings->status[index] =
        status == TOFRO_CTC_ITEM_OK && !found ? TOFRO_CTC_ITEM_INFEASIBLE : status;
  tofro_beam_free(decoder.search);
  tofro_pool_free(&memory);
}

static tofro_status settle_settings(tofro_ctc_decoding *settings, tofro_error *error) {
  if (settings->beam < 0 || settings->beam > 1 << 26)
    return FAIL_INVALID(error, "the beam is %" PRId64 ", but it must be 1 to 2^26", settings->beam);
  settings->beam = max64(settings->beam, 1);
  if (settings->n_best < 0 || settings->n_best > settings->beam)
    return FAIL_INVALID(error, "%" PRId64 " results need a beam at least as wide, not %" PRId64,
                        settings->n_best, settings->beam);
  if (!(settings->margin >= 0))
    return FAIL_INVALID(error, "the margin is %g, but it must be positive", settings->margin);
  if (settings->scorer && settings->beam == 1)
    return FAIL_INVALID(error, "a scorer needs a beam of at least 2");
  if (!settings->scores || !settings->lengths || !settings->labels)
    return FAIL_INVALID(error, "there is nowhere to put the results");
  settings->n_best = max64(settings->n_best, 1);
  settings->margin = settings->margin > 0 ? settings->margin : 10;
  return TOFRO_OK;
}

tofro_status tofro_ctc_decode(const tofro_ctc_batch *batch, const tofro_ctc_decoding *decoding,
                              const tofro_options *options, tofro_error *error) {
  enum { WORK_WORTH_THREADS = 1 << 16 };
  decode_job job = {.settings = *decoding, .meter = {.options = options}};
  tofro_ctc_batch untargeted = *batch;
  untargeted.targets = untargeted.target_counts = (tofro_integers){0};
  untargeted.target_capacity = 0;
  untargeted.targets_concatenated = false;
  isa_level isa;
  ctc_shape largest;
  TRY(settle_settings(&job.settings, error));
  TRY(tofro_isa_choose(options, &isa, error));
  TRY(tofro_ctc_list_items(&untargeted, false, &job.items, &largest, error));
  job.kernel = frames_kernel_for(isa, batch->dtype);
  for (int64_t i = 0; i < batch->items; i++)
    job.meter.total += (double)job.items[i].shape.frames * (double)frame_work(&job, &job.items[i]);
  tofro_parallel_for(job.meter.total < WORK_WORTH_THREADS ? 1 : tofro_parallel_threads(options),
                     batch->items, item_task, &job);
  free(job.items);
  if (job.out_of_memory)
    return FAIL_NO_MEMORY(error);
  return job.meter.stopped ? FAIL_STOPPED(error) : TOFRO_OK;
}
