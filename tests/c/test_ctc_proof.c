// The chain of proof for CTC: enumerated paths check the reference, which checks every kernel.
#include "ctc_reference.h"

#include <float.h>

static double value_at(const void *values, tofro_dtype dtype, int64_t i) {
  return dtype == TOFRO_FLOAT32 ? ((const float *)values)[i] : ((const double *)values)[i];
}

static void check_kernel(ctc_problem problem, ctc_answer want, tofro_dtype dtype,
                         const tofro_options *options, double float32_tolerance) {
  bool single = dtype == TOFRO_FLOAT32;
  int64_t count = problem.frames * problem.classes;
  tofro_ctc_batch batch = ctc_batch_of(problem, dtype);
  double loss;
  tofro_ctc_item_status status;
  tofro_ctc_results results = {&loss, &status, scratch(count, tofro_dtype_size(dtype)),
                               batch.strides, NULL};
  for (tofro_ctc_goal goal = TOFRO_CTC_LOSS; goal <= TOFRO_CTC_POSTERIORS; goal++) {
    memset(results.values, 0xff, (size_t)count * tofro_dtype_size(dtype));
    assert_ok(tofro_ctc_compute(&batch, goal, &results, NULL, options, &error));
    assert_int_equal(status, isinf(want.loss) ? TOFRO_CTC_ITEM_INFEASIBLE : TOFRO_CTC_ITEM_OK);
    // Unnormalised scores can cancel, and then float32 leaves a few units of its last place.
    double cancelling = problem.input == TOFRO_CTC_LOGITS && problem.frames > 30 ? 0 : 1e-6;
    assert_near(loss, want.loss,
                single ? 1e-6 * fabsl(want.loss) + 1e-8 * (double)problem.frames + cancelling
                       : 1e-10 * fabsl(want.loss) + 1e-15 * (double)problem.frames);
    for (int64_t i = 0; goal != TOFRO_CTC_LOSS && i < count; i++) {
      double value = goal == TOFRO_CTC_GRADIENT ? want.gradient[i] : want.posteriors[i];
      assert_near(value_at(results.values, dtype, i), value,
                  (single ? float32_tolerance : 1e-10) * fmax(1, fabs(value)));
    }
  }
}

static void check_within(ctc_problem problem, double float32_tolerance) {
  ctc_answer want = ctc_reference(problem);
  FOR_EACH_ISA (options) {
    check_kernel(problem, want, TOFRO_FLOAT32, &options, float32_tolerance);
    check_kernel(problem, want, TOFRO_FLOAT64, &options, float32_tolerance);
  }
  free_scratch(NULL);
}

static void check(ctc_problem problem) { check_within(problem, 1e-5); }

static void mask_some(ctc_problem problem, uint64_t *random, double share) {
  static const double masks[] = {-INFINITY, -1e30F, -FLT_MAX};
  for (int64_t i = 0; i < problem.frames * problem.classes; i++)
    if (random_uniform(random) < share)
      problem.scores[i] = problem.input == TOFRO_CTC_PROBS ? 0 : masks[random_below(random, 3)];
}

static ctc_problem tiny_problem(uint64_t *random, int round) {
  int64_t frames = random_below(random, 7), classes = 2 + random_below(random, 3);
  ctc_problem problem =
      ctc_random_problem(random, frames, classes, random_below(random, 4), round % 3, 2);
  mask_some(problem, random, round % 2 ? 0.15 : 0);
  return problem;
}

static void reference_equals_enumeration(void **state) {
  uint64_t random = 1;
  for (int round = 0; round < 200; round++) {
    ctc_problem problem = tiny_problem(&random, round);
    ctc_answer got = ctc_reference(problem), want = ctc_enumerate(problem);
    assert_near(got.loss, want.loss, 1e-14);
    for (int64_t i = 0; i < problem.frames * problem.classes; i++)
      assert_near(got.posteriors[i], want.posteriors[i], 1e-13);
    free_scratch(state);
  }
}

static void reference_gradient_equals_finite_differences(void **state) {
  uint64_t random = 2;
  for (int round = 0; round < 30; round++) {
    ctc_problem problem = ctc_random_problem(&random, 7, 4, 3, round % 3, 1);
    if (problem.input == TOFRO_CTC_PROBS)
      problem.scores[random_below(&random, 28)] = 0;
    ctc_answer answer = ctc_reference(problem);
    for (int64_t i = 0; i < 28; i++) {
      double score = problem.scores[i], step = 0x1p-27;
      problem.scores[i] = score + step;
      assert_near(answer.gradient[i], (ctc_reference(problem).loss - answer.loss) / step, 1e-5);
      problem.scores[i] = score;
    }
    free_scratch(state);
  }
}

static void kernels_on_tiny_problems(void **state) {
  (void)state;
  uint64_t random = 3;
  for (int round = 0; round < 300; round++)
    check(tiny_problem(&random, round));
}

static void kernels_on_random_shapes(void **state) {
  (void)state;
  static const int64_t classes[] = {2, 5, 15, 16, 17, 32, 33, 70, 129, 300, 1100, 4200};
  uint64_t random = 4;
  for (int round = 0; round < (is_quick() ? 22 : 144); round++) {
    int64_t count = classes[round % COUNT_OF(classes)];
    int64_t frames = 1 + random_below(&random, is_quick() || count > 1000 ? 80 : 450);
    ctc_problem problem =
        ctc_random_problem(&random, frames, count, random_below(&random, frames * 2 / 3 + 1),
                           (tofro_ctc_input)random_below(&random, 3), 2);
    mask_some(problem, &random, round % 5 == 0 ? 0.03 : 0);
    check(problem);
  }
}

static void target_lengths_around_every_lane_count(void **state) {
  (void)state;
  static const int64_t lengths[] = {1,  2,  3,  4,  5,   7,   8,   9,   15,  16,  17,  31,  32,
                                    33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 640, 1025};
  uint64_t random = 5;
  for (int64_t i = 0; i < COUNT_OF(lengths) && (lengths[i] < 100 || !is_quick()); i++)
    check(ctc_random_problem(&random, lengths[i] * 3 / 2 + 4, 30, lengths[i], TOFRO_CTC_LOGITS, 1));
}

static void five_thousand_labels(void **state) {
  (void)state;
  skip_if_quick();
  uint64_t random = 6;
  ctc_problem problem = ctc_random_problem(&random, 5200, 200, 5000, TOFRO_CTC_LOGITS, 1);
  check(problem);
}

static void raise_class(ctc_problem problem, int64_t frame, int64_t class_, double amount) {
  double *score = &problem.scores[frame * problem.classes + class_];
  *score = (float)(*score + amount);
}

static int64_t long_frames(void) { return is_quick() ? 150 : 10000; }

static void blank_far_above_the_labels(void **state) {
  (void)state;
  static const double raises[] = {8, 10000, 1e5};
  uint64_t random = 7;
  for (int64_t i = 0; i < COUNT_OF(raises); i++) {
    int64_t frames = i == 0 ? long_frames() : long_frames() / 10 + 100;
    ctc_problem problem =
        ctc_random_problem(&random, frames, 32, min64(frames / 4, 250), TOFRO_CTC_LOGITS, 1);
    for (int64_t t = 0; t < frames; t++)
      raise_class(problem, t, problem.blank, raises[i]);
    check(problem);
  }
}

static void confidently_wrong(void **state) {
  (void)state;
  uint64_t random = 8;
  check(ctc_random_problem(&random, long_frames(), 32, long_frames() / 40, TOFRO_CTC_LOGITS, 12));
  check(ctc_random_problem(&random, long_frames(), 32, long_frames() / 40, TOFRO_CTC_LOGITS, 100));
  check(ctc_random_problem(&random, 100, 32, 30, TOFRO_CTC_LOG_PROBS, 1e4));
}

static void barely_feasible(void **state) {
  (void)state;
  uint64_t random = 9;
  for (int64_t spare = -1; spare <= 1; spare++) {
    ctc_problem problem =
        ctc_random_problem(&random, 700, 4, is_quick() ? 60 : 400, TOFRO_CTC_LOGITS, 3);
    problem.frames = problem.labels + spare;
    for (int64_t u = 1; u < problem.labels; u++)
      problem.frames += problem.target[u] == problem.target[u - 1];
    check(problem);
  }
}

// The loss is then made of terms at the rounding level of a float.
static void confident_and_right(void **state) {
  (void)state;
  static const double margins[] = {20, 18, 17, 16, 15, 14, 13, 12, 10, 8};
  uint64_t random = 10;
  for (int64_t i = 0; i < COUNT_OF(margins); i++) {
    int64_t frames = i == 0 ? long_frames() : is_quick() ? 240 : 600, run = i == 0 ? 50 : 3;
    ctc_problem problem =
        ctc_random_problem(&random, frames, 32, frames / run, TOFRO_CTC_LOGITS, 0);
    for (int64_t t = 0; t < frames; t++)
      raise_class(problem, t, t % run == 1 ? problem.target[t / run] : problem.blank, margins[i]);
    check(problem);
  }
}

static void constant_rows(void **state) {
  (void)state;
  uint64_t random = 11;
  ctc_problem problem =
      ctc_random_problem(&random, long_frames(), 32, long_frames() / 50, TOFRO_CTC_LOGITS, 1);
  for (int64_t i = problem.classes; i < problem.frames * problem.classes; i++)
    problem.scores[i] = problem.scores[i % problem.classes];
  check_within(problem, 1e-4);
}

static void probabilities_down_to_subnormals(void **state) {
  (void)state;
  uint64_t random = 12;
  ctc_problem problem = ctc_random_problem(&random, 90, 6, 20, TOFRO_CTC_PROBS, 6);
  for (int64_t t = 0; t < problem.frames; t += 7)
    problem.scores[t * problem.classes + random_below(&random, 6)] = 1e-41F;
  check(problem);
}

static void check_trellis(ctc_problem problem, ctc_answer want, const tofro_options *options) {
  int64_t states = 2 * problem.labels + 1, count = problem.frames * states;
  tofro_ctc_batch batch = ctc_batch_of(problem, TOFRO_FLOAT32);
  tofro_ctc_tables tables = {NEW(double, count), NEW(double, count), NEW(double, count), 0, 0};
  assert_ok(tofro_ctc_trellis(&batch, 0, &tables, options, &error));
  assert_near(tables.loss, want.loss, 1e-10);
  for (int64_t t = 0; t < problem.frames; t++) {
    long double total = -INFINITY;
    for (int64_t i = t * states; i < (t + 1) * states; i++) {
      assert_near(tables.log_alpha[i], want.log_alpha[i], 1e-10);
      assert_near(tables.log_beta[i], want.log_beta[i], 1e-10);
      long double joint = want.log_alpha[i] + want.log_beta[i];
      assert_near(tables.posteriors[i], isinf(want.loss) ? 0 : expl(joint + want.loss), 1e-10);
      total = log_add(total, tables.log_alpha[i] + tables.log_beta[i]);
    }
    assert_near(total, -want.loss, 1e-10); // the sum of alpha * beta is the same at every frame
  }
}

static void trellis_equals_reference(void **state) {
  uint64_t random = 13;
  for (int round = 0; round < 45; round++) {
    ctc_problem problem = ctc_random_problem(&random, round, 3 + round, round / 3, round % 3, 3);
    mask_some(problem, &random, round % 4 == 0 ? 0.1 : 0);
    ctc_answer want = ctc_reference(problem);
    FOR_EACH_ISA (options)
      check_trellis(problem, want, &options);
    free_scratch(state);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(reference_equals_enumeration),
      TEST(reference_gradient_equals_finite_differences),
      TEST(kernels_on_tiny_problems),
      TEST(kernels_on_random_shapes),
      TEST(target_lengths_around_every_lane_count),
      TEST(five_thousand_labels),
      TEST(blank_far_above_the_labels),
      TEST(confidently_wrong),
      TEST(barely_feasible),
      TEST(confident_and_right),
      TEST(constant_rows),
      TEST(probabilities_down_to_subnormals),
      TEST(trellis_equals_reference),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
