// CTC through the C API: known answers, batches, layouts, threads, workspaces and bad input.
#include "ctc_reference.h"

#include <float.h>

typedef struct {
  double *loss;
  tofro_ctc_item_status *status;
  float *gradient;
} outcome;

// For a float32 batch that fills its array.
static outcome run(const tofro_ctc_batch *batch, const tofro_options *options) {
  int64_t count = batch->items * batch->frames * batch->classes;
  outcome got = {NEW(double, batch->items), NEW(tofro_ctc_item_status, batch->items),
                 NEW(float, count)};
  memset(got.gradient, 0x7f, (size_t)count * sizeof(float));
  tofro_ctc_results results = {got.loss, got.status, got.gradient, batch->strides, NULL};
  assert_ok(tofro_ctc_compute(batch, TOFRO_CTC_GRADIENT, &results, NULL, options, &error));
  return got;
}

static outcome run_one(tofro_ctc_input input, int64_t frames, int64_t classes, const double *scores,
                       int64_t labels, const int32_t *target) {
  ctc_problem problem = {frames, classes, labels, 0, input, (double *)scores, (int32_t *)target};
  tofro_ctc_batch batch = ctc_batch_of(problem, TOFRO_FLOAT32);
  return run(&batch, NULL);
}

static void assert_gradient(outcome got, const double *want, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    assert_near(got.gradient[i], want[i], 1e-6);
}

static const int32_t one[] = {1};
static const double zeros[9];

static void log_probabilities_get_their_true_gradient(void **state) {
  (void)state;
  const double u = -log(3), uniform[] = {u, u, u, u, u, u, u, u, u};
  outcome got = run_one(TOFRO_CTC_LOG_PROBS, 3, 3, uniform, 1, one);
  assert_near(*got.loss, 1.504077, 1e-6);
  assert_gradient(got, (double[]){-.5, -.5, 0, -1. / 3, -2. / 3, 0, -.5, -.5, 0}, 9);
}

static void unnormalised_scores_are_not_clamped(void **state) {
  (void)state;
  assert_near(*run_one(TOFRO_CTC_LOG_PROBS, 3, 3, zeros, 1, one).loss, -log(6), 1e-6);
}

static void a_sure_answer_has_a_loss_just_above_zero(void **state) {
  (void)state;
  double loss = *run_one(TOFRO_CTC_LOGITS, 2, 2, (double[]){0, 17, 0, 17}, 1, one).loss;
  assert_true(loss >= 0 && loss < 1e-12);
}

static void masks_of_every_kind(void **state) {
  (void)state;
  outcome got = run_one(TOFRO_CTC_PROBS, 2, 3, (double[]){.6, .4, 0, .6, .4, 0}, 1, one);
  assert_near(*got.loss, 0.446287, 1e-6);
  assert_gradient(got, (double[]){-.625, -1.5625, 0, -.625, -1.5625, 0}, 6);
  const double masks[] = {-INFINITY, -1e30, -FLT_MAX};
  for (int i = 0; i < 6; i++) {
    double m = masks[i % 3], logs[] = {log(.6), log(.4), m, log(.6), log(.4), m};
    tofro_ctc_input input = i < 3 ? TOFRO_CTC_LOGITS : TOFRO_CTC_LOG_PROBS;
    assert_near(*run_one(input, 2, 3, logs, 1, one).loss, 0.446287, 1e-6);
    outcome blocked[] = {run_one(input, 2, 3, logs, 1, (int32_t[]){2}),
                         run_one(input, 2, 3, (double[]){0, 0, 0, m, m, m}, 1, one)};
    for (int k = 0; k < 2; k++) {
      assert_near(*blocked[k].loss, INFINITY, 0);
      assert_int_equal(*blocked[k].status, TOFRO_CTC_ITEM_INFEASIBLE);
      assert_gradient(blocked[k], zeros, 6);
    }
  }
}

static void empty_targets_and_no_frames(void **state) {
  (void)state;
  assert_near(*run_one(TOFRO_CTC_LOGITS, 2, 3, zeros, 0, NULL).loss, 2.197225, 1e-6);
  assert_near(*run_one(TOFRO_CTC_LOGITS, 0, 3, zeros, 0, NULL).loss, 0, 0);
  assert_near(*run_one(TOFRO_CTC_LOGITS, 0, 3, zeros, 1, one).loss, INFINITY, 0);
}

static void the_gradient_is_finite_at_probability_zero(void **state) {
  (void)state;
  outcome got = run_one(TOFRO_CTC_PROBS, 2, 2, (double[]){.6, .4, 1, 0}, 1, one);
  assert_near(*got.loss, 0.916291, 1e-6);
  assert_gradient(got, (double[]){0, -2.5, -1, -2.5}, 4);
}

enum { ITEMS = 11, FRAMES = 230, CLASSES = 37, LABELS = 50 };

// A ragged batch whose padding is poison. Item 1 has too few frames.
typedef struct {
  tofro_ctc_batch batch;
  float *scores;
  int64_t *targets, *frame_counts, *target_counts;
} ragged;

static float *score_at(const ragged *r, int64_t item, int64_t frame, int64_t class_) {
  tofro_ctc_strides s = r->batch.strides;
  return r->scores + item * s.item + frame * s.frame + class_ * s.class_;
}

static ragged make_ragged(tofro_ctc_strides strides) {
  uint64_t random = 1;
  ragged r = {.scores = NEW(float, ITEMS *FRAMES *CLASSES),
              .targets = NEW(int64_t, ITEMS * LABELS),
              .frame_counts = NEW(int64_t, ITEMS),
              .target_counts = NEW(int64_t, ITEMS)};
  r.batch = (tofro_ctc_batch){.scores = r.scores,
                              .items = ITEMS,
                              .frames = FRAMES,
                              .classes = CLASSES,
                              .strides = strides,
                              .frame_counts = {r.frame_counts, TOFRO_INT64},
                              .targets = {r.targets, TOFRO_INT64},
                              .target_capacity = LABELS,
                              .target_counts = {r.target_counts, TOFRO_INT64}};
  for (int64_t b = 0; b < ITEMS; b++) {
    r.frame_counts[b] = b == 1 ? 3 : FRAMES - random_below(&random, 120);
    r.target_counts[b] = 5 + random_below(&random, LABELS - 4);
    for (int64_t u = 0; u < LABELS; u++)
      r.targets[b * LABELS + u] =
          u < r.target_counts[b] ? 1 + random_below(&random, CLASSES - 1) : -100;
    for (int64_t i = 0; i < FRAMES * CLASSES; i++)
      *score_at(&r, b, i / CLASSES, i % CLASSES) =
          i / CLASSES < r.frame_counts[b] ? (float)random_normal(&random) : NAN;
  }
  return r;
}

static const tofro_ctc_strides batch_major = {FRAMES * CLASSES, CLASSES, 1};

static outcome run_alone(const ragged *r, int64_t item) {
  tofro_ctc_batch alone = {.scores = score_at(r, item, 0, 0),
                           .items = 1,
                           .frames = r->frame_counts[item],
                           .classes = CLASSES,
                           .strides = batch_major,
                           .targets = {r->targets + item * LABELS, TOFRO_INT64},
                           .target_capacity = r->target_counts[item]};
  return run(&alone, &(tofro_options){.threads = 1});
}

static void bits_depend_on_neither_layout_nor_threads_nor_neighbours(void **state) {
  (void)state;
  const tofro_ctc_strides layouts[] = {
      batch_major, {CLASSES, ITEMS * CLASSES, 1}, {FRAMES * CLASSES, 1, FRAMES}};
  ragged plain = make_ragged(batch_major);
  for (int round = 0; round < 12; round++) {
    ragged r = make_ragged(layouts[round % 3]);
    outcome got = run(&r.batch, &(tofro_options){.threads = 1 << round / 3});
    for (int64_t b = 0; b < ITEMS; b++) {
      outcome want = run_alone(&plain, b);
      assert_near(got.loss[b], *want.loss, 0);
      assert_int_equal(got.status[b], b == 1 ? TOFRO_CTC_ITEM_INFEASIBLE : TOFRO_CTC_ITEM_OK);
      for (int64_t i = 0; i < FRAMES * CLASSES; i++)
        assert_near(got.gradient[score_at(&r, b, i / CLASSES, i % CLASSES) - r.scores],
                    i / CLASSES < r.frame_counts[b] && b != 1 ? want.gradient[i] : 0, 0);
    }
  }
}

static void concatenated_targets_equal_padded_ones(void **state) {
  (void)state;
  ragged r = make_ragged(batch_major);
  outcome want = run(&r.batch, NULL);
  int32_t *joined = NEW(int32_t, ITEMS * LABELS), count = 0;
  for (int64_t i = 0; i < ITEMS * LABELS; i++)
    if (r.targets[i] >= 0)
      joined[count++] = (int32_t)r.targets[i];
  r.batch.targets = (tofro_integers){joined, TOFRO_INT32};
  r.batch.target_capacity = count;
  r.batch.targets_concatenated = true;
  assert_memory_equal(run(&r.batch, NULL).loss, want.loss, ITEMS * sizeof(double));
}

static void a_frame_mask_skips_frames_anywhere(void **state) {
  (void)state;
  ragged r = make_ragged(batch_major);
  r.frame_counts[0] = FRAMES / 2;
  outcome want = run_alone(&r, 0);
  uint8_t *mask = NEW(uint8_t, FRAMES);
  float *spread = NEW(float, FRAMES *CLASSES);
  for (int64_t i = 0; i < FRAMES * CLASSES; i++) {
    mask[i / CLASSES] = i / CLASSES % 2;
    spread[i] = mask[i / CLASSES] ? *score_at(&r, 0, i / CLASSES / 2, i % CLASSES) : NAN;
  }
  r.batch.items = 1;
  r.batch.scores = spread;
  r.batch.frame_counts.data = NULL;
  r.batch.frame_mask = mask;
  outcome got = run(&r.batch, NULL);
  assert_near(*got.loss, *want.loss, 0);
  for (int64_t i = 0; i < FRAMES * CLASSES; i++)
    assert_near(got.gradient[i],
                mask[i / CLASSES] ? want.gradient[i / CLASSES / 2 * CLASSES + i % CLASSES] : 0, 0);
}

static void nan_and_infinity_spoil_their_own_item_only(void **state) {
  (void)state;
  FOR_EACH_ISA (options)
    for (int round = 0; round < 6; round++) {
      ragged r = make_ragged(batch_major);
      r.batch.input = round % 3;
      for (int64_t i = 0; r.batch.input == TOFRO_CTC_PROBS && i < ITEMS * FRAMES * CLASSES; i++)
        r.scores[i] = fabsf(r.scores[i]);
      outcome clean = run(&r.batch, &options);
      *score_at(&r, 1, 2, 0) = *score_at(&r, 4, round * 20, CLASSES - 1 - round * 6) =
          round < 3 ? NAN : INFINITY;
      outcome got = run(&r.batch, &options);
      for (int64_t b = 0, at = 0; b < ITEMS; b++, at += FRAMES * CLASSES) {
        bool spoilt = b == 1 || b == 4;
        assert_int_equal(got.status[b], spoilt ? TOFRO_CTC_ITEM_NOT_A_NUMBER : TOFRO_CTC_ITEM_OK);
        assert_true(spoilt ? isnan(got.loss[b]) && isnan(got.gradient[at])
                           : got.loss[b] == clean.loss[b]);
        if (!spoilt)
          assert_memory_equal(got.gradient + at, clean.gradient + at,
                              FRAMES * CLASSES * sizeof(float));
      }
    }
}

static void assert_refused(const ragged *r, const char *message) {
  tofro_ctc_results results = {.loss = NEW(double, ITEMS)};
  assert_fails(tofro_ctc_compute(&r->batch, TOFRO_CTC_LOSS, &results, NULL, NULL, &error),
               TOFRO_INVALID, message);
}

static void errors_name_the_item_and_position(void **state) {
  (void)state;
  ragged r = make_ragged(batch_major);
  r.targets[3 * LABELS + 2] = 0;
  assert_refused(&r, "item 3, position 2: the target holds the blank");
  r.targets[3 * LABELS + 2] = -1;
  assert_refused(&r, "item 3, position 2: the target holds -1");
  r.targets[3 * LABELS + 2] = CLASSES;
  assert_refused(&r, "item 3, position 2: the target holds 37, but the classes are 0 to 36");
  r.target_counts[2] = LABELS + 1;
  assert_refused(&r, "item 2: the target length is 51");
  r.target_counts[2] = -1;
  assert_refused(&r, "item 2: the target length is -1");
  r.frame_counts[1] = FRAMES + 1;
  assert_refused(&r, "item 1: the input length is 231");
  r.frame_counts[0] = -4;
  assert_refused(&r, "item 0: the input length is -4");
  r.batch.blank = CLASSES;
  assert_refused(&r, "the blank is 37");
}

static void a_workspace_serves_every_smaller_batch(void **state) {
  (void)state;
  ragged r = make_ragged(batch_major);
  outcome want = run(&r.batch, NULL);
  tofro_workspace workspace;
  assert_ok(tofro_ctc_workspace_bytes(&r.batch, NULL, &workspace.bytes, &error));
  workspace.data = memset(scratch((int64_t)workspace.bytes + 1, 1), 0xff, workspace.bytes + 1);
  double scale[ITEMS] = {4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4};
  tofro_ctc_results results = {NEW(double, ITEMS), NULL, NEW(float, ITEMS *FRAMES *CLASSES),
                               batch_major, scale};
  for (; r.batch.items > 0; r.batch.items--) {
    assert_ok(tofro_ctc_compute(&r.batch, TOFRO_CTC_GRADIENT, &results, &workspace, NULL, &error));
    for (int64_t i = 0; i < r.batch.items * FRAMES * CLASSES; i++)
      assert_near(((float *)results.values)[i], 4 * want.gradient[i], 1e-30);
  }
  r.batch.items = 1;
  workspace.bytes = 100;
  assert_fails(tofro_ctc_compute(&r.batch, TOFRO_CTC_LOSS, &results, &workspace, NULL, &error),
               TOFRO_INVALID, "the workspace has 100 bytes");
}

static size_t workspace_for(int64_t frames, int64_t labels) {
  uint64_t random = 1;
  tofro_ctc_batch batch =
      ctc_batch_of(ctc_random_problem(&random, 1, 32, labels, TOFRO_CTC_LOGITS, 1), TOFRO_FLOAT32);
  batch.frames = frames;
  size_t bytes;
  assert_ok(tofro_ctc_workspace_bytes(&batch, &(tofro_options){.threads = 2}, &bytes, &error));
  return bytes;
}

static void the_workspace_never_shrinks_and_is_not_quadratic(void **state) {
  for (int64_t frames = 1; frames < 40000; frames += 1 + frames / 50) {
    assert_true(workspace_for(frames, 70) <= workspace_for(frames + 1 + frames / 50, 70));
    assert_true(workspace_for(300, frames / 50) <= workspace_for(300, frames / 50 + 1));
    free_scratch(state);
  }
  assert_true(workspace_for(80000, 20000) < 40 * workspace_for(8000, 2000));
}

static void half_precision_converts_exactly(void **state) {
  (void)state;
  assert_near(float16_to_float(0x3555), 0.333251953125, 0);
  assert_near(float16_to_float(0x8001), -0x1p-24, 0);
  assert_int_equal(float16_from_float(65519), 0x7bff);
  assert_int_equal(float16_from_float(65520), 0x7c00);
  assert_true(isnan(float16_to_float(float16_from_float(NAN))));
  assert_true(isnan(bfloat16_to_float(bfloat16_from_float(NAN))));
  for (uint16_t bits = 0; bits < 0x7bff; bits++) { // midpoints go to the even neighbour
    float low = float16_to_float(bits), middle = (low + float16_to_float(bits + 1)) / 2;
    assert_int_equal(float16_from_float(-low), bits | 0x8000);
    assert_int_equal(float16_from_float(middle), bits + bits % 2);
    assert_int_equal(bfloat16_from_float(float_from_bits((uint32_t)bits << 16 | 0x8000)),
                     bits + bits % 2);
  }
}

static void an_unknown_instruction_set_is_an_error(void **state) {
  (void)state;
  ragged r = make_ragged(batch_major);
  size_t bytes;
  assert_fails(tofro_ctc_workspace_bytes(&r.batch, &(tofro_options){.isa = "mmx"}, &bytes, &error),
               TOFRO_INVALID, "unknown instruction set 'mmx'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(log_probabilities_get_their_true_gradient),
      TEST(unnormalised_scores_are_not_clamped),
      TEST(a_sure_answer_has_a_loss_just_above_zero),
      TEST(masks_of_every_kind),
      TEST(empty_targets_and_no_frames),
      TEST(the_gradient_is_finite_at_probability_zero),
      TEST(bits_depend_on_neither_layout_nor_threads_nor_neighbours),
      TEST(concatenated_targets_equal_padded_ones),
      TEST(a_frame_mask_skips_frames_anywhere),
      TEST(nan_and_infinity_spoil_their_own_item_only),
      TEST(errors_name_the_item_and_position),
      TEST(a_workspace_serves_every_smaller_batch),
      TEST(the_workspace_never_shrinks_and_is_not_quadratic),
      TEST(half_precision_converts_exactly),
      TEST(an_unknown_instruction_set_is_an_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
