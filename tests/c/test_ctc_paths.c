// Forced alignment against a plain table, and beam search against enumeration.
#include "ctc_reference.h"

typedef struct {
  double score;
  tofro_ctc_item_status status;
  int32_t *path;
  tofro_ctc_span *spans;
} aligned;

static aligned align(ctc_problem problem, tofro_dtype dtype, bool free_ends,
                     const tofro_options *options) {
  aligned got = {.path = NEW(int32_t, problem.frames),
                 .spans = NEW(tofro_ctc_span, problem.labels)};
  tofro_ctc_batch batch = ctc_batch_of(problem, dtype);
  tofro_ctc_alignment alignment = {
      free_ends, free_ends, true, &got.score, &got.status, .path = got.path, .spans = got.spans};
  assert_ok(tofro_ctc_align(&batch, &alignment, options, &error));
  return got;
}

static double score_of(ctc_problem problem, int64_t t, int64_t class_) {
  const double *row = problem.scores + t * problem.classes;
  double best = -INFINITY;
  for (int64_t k = 0; class_ == TOFRO_CTC_WILDCARD && k < problem.classes; k++)
    best = fmax(best, row[k] - (k != problem.blank));
  return class_ == TOFRO_CTC_WILDCARD ? best : row[class_];
}

// With free ends, the first and last blanks are wildcards.
static double best_score(ctc_problem problem, bool free_ends) {
  int64_t states = 2 * problem.labels + 1;
  double *row = NEW(double, states);
  for (int64_t s = 1; s < states; s++)
    row[s] = -INFINITY;
  for (int64_t t = 0; t < problem.frames; t++)
    for (int64_t s = states - 1; s >= 0; s--) {
      bool skips = s % 2 && s > 1 && problem.target[s / 2] != problem.target[s / 2 - 1];
      int64_t blank = free_ends && (s == 0 || s == states - 1) ? TOFRO_CTC_WILDCARD : problem.blank;
      row[s] = fmax(fmax(row[s], s > 0 ? row[s - 1] : -INFINITY), skips ? row[s - 2] : -INFINITY) +
               score_of(problem, t, s % 2 ? problem.target[s / 2] : blank);
    }
  return fmax(row[states - 1], states > 1 ? row[states - 2] : -INFINITY);
}

static void check_alignment(ctc_problem problem, aligned got, bool free_ends) {
  double sum = 0;
  for (int64_t t = 0; t < problem.frames; t++)
    sum += score_of(problem, t, got.path[t]);
  assert_near(sum, got.score, 0);
  int64_t t = free_ends && problem.labels ? got.spans[0].start : 0;
  for (int64_t u = 0; u < problem.labels; u++) {
    bool repeats = u > 0 && problem.target[u] == problem.target[u - 1];
    assert_true(got.spans[u].start >= t + repeats && got.spans[u].end > got.spans[u].start);
    for (; t < got.spans[u].end; t++)
      assert_int_equal(got.path[t], t < got.spans[u].start ? problem.blank : problem.target[u]);
  }
  for (; !free_ends && t < problem.frames; t++)
    assert_int_equal(got.path[t], problem.blank);
}

static void paths_are_best_on_scores_full_of_ties(void **state) {
  uint64_t random = 1;
  for (int round = 0; round < (is_quick() ? 90 : 600); round++) {
    int64_t frames = random_below(&random, round % 50 == 49 && !is_quick() ? 4000
                                           : round % 2                     ? 12
                                                                           : 300);
    ctc_problem problem =
        ctc_random_problem(&random, frames, 2 + random_below(&random, round % 7 ? 40 : 120),
                           random_below(&random, frames + 2), TOFRO_CTC_LOG_PROBS, 1);
    for (int64_t i = 0; i < frames * problem.classes; i++)
      problem.scores[i] =
          random_uniform(&random) < 0.002 ? -INFINITY : -floor(fabs(2 * problem.scores[i]));
    for (int64_t u = 1; round % 5 == 0 && u + 1 < problem.labels; u += 1 + random_below(&random, 9))
      problem.target[u] = TOFRO_CTC_WILDCARD;
    bool free_ends = round % 3 == 0;
    double want = best_score(problem, free_ends);
    FOR_EACH_ISA (options) {
      aligned got = align(problem, round % 4 ? TOFRO_FLOAT32 : TOFRO_FLOAT64, free_ends, &options);
      assert_near(got.score, want, 0);
      assert_int_equal(got.status,
                       want > -INFINITY ? TOFRO_CTC_ITEM_OK : TOFRO_CTC_ITEM_INFEASIBLE);
      if (want > -INFINITY)
        check_alignment(problem, got, free_ends);
    }
    free_scratch(state);
  }
}

static void a_tie_between_two_moves_takes_one_of_them(void **state) {
  (void)state;
  ctc_problem problem = {3,
                         3,
                         2,
                         0,
                         TOFRO_CTC_LOG_PROBS,
                         (double[]){-1, 0, -3, -1, -1, -2, -3, -3, 0},
                         (int32_t[]){1, 2}};
  assert_near(align(problem, TOFRO_FLOAT32, false, NULL).score, -1, 0);
}

// The planted path has the best class of every frame, and lies far from the diagonal.
static void a_trellis_of_over_two_billion_cells(void **state) {
  (void)state;
  skip_if_quick();
  enum { FRAMES = 70000, LABELS = 16000 };
  uint64_t random = 2;
  ctc_problem problem = ctc_random_problem(&random, FRAMES, 8, LABELS, TOFRO_CTC_LOGITS, 0.1);
  int64_t silence = FRAMES - 2 * LABELS;
  for (int64_t t = 0; t < FRAMES; t++)
    problem.scores[t * 8 +
                   (t >= silence && t % 2 ? problem.target[(t - silence) / 2] : problem.blank)] = 2;
  aligned got = align(problem, TOFRO_FLOAT32, false, NULL);
  for (int64_t u = 0; u < LABELS; u++)
    assert_true(got.spans[u].start == silence + 2 * u + 1 &&
                got.spans[u].end == silence + 2 * u + 2);
}

typedef struct {
  double *scores;
  int64_t *lengths;
  int32_t *labels;
} decoded;

static decoded decode(ctc_problem problem, tofro_ctc_decoding decoding,
                      const tofro_options *options) {
  int64_t count = max64(decoding.n_best, 1);
  decoded got = {NEW(double, count), NEW(int64_t, count), NEW(int32_t, count * problem.frames)};
  decoding.scores = got.scores;
  decoding.lengths = got.lengths;
  decoding.labels = got.labels;
  tofro_ctc_batch batch = ctc_batch_of(problem, TOFRO_FLOAT64);
  assert_ok(tofro_ctc_decode(&batch, &decoding, options, &error));
  return got;
}

static void beam_search_sums_paths_that_greedy_decoding_does_not(void **state) {
  (void)state;
  ctc_problem problem = {2, 2, 0, 0, TOFRO_CTC_PROBS, (double[]){.6, .4, .6, .4}, NULL};
  decoded greedy = decode(problem, (tofro_ctc_decoding){0}, NULL);
  assert_int_equal(*greedy.lengths, 0);
  assert_near(exp(*greedy.scores), .36, 1e-15);
  decoded best = decode(problem, (tofro_ctc_decoding){.beam = 2}, NULL);
  assert_true(*best.lengths == 1 && *best.labels == 1);
  assert_near(exp(*best.scores), .64, 1e-15);
}

// Each label costs 0.3 more than the last.
static double rising_penalty(void *context, int64_t length, int32_t label, int64_t *next_length) {
  (void)context;
  (void)label;
  *next_length = length + 1;
  return -0.3 * (double)length;
}

static void an_exhaustive_beam_equals_enumeration(void **state) {
  enum { BEAM = 400 };
  uint64_t random = 3;
  for (int round = 0; round < (is_quick() ? 4 : 24); round++) {
    ctc_problem problem =
        ctc_random_problem(&random, round % 6, 2 + round % 3, 0, TOFRO_CTC_LOGITS, 4);
    tofro_ctc_decoding decoding = {
        .beam = BEAM, .n_best = BEAM, .scorer = round % 2 ? rising_penalty : NULL};
    FOR_EACH_ISA (options) {
      decoded got = decode(problem, decoding, &options);
      double total = 0;
      for (int64_t i = 0; got.scores[i] > -INFINITY; i++) {
        problem.target = got.labels + i * problem.frames;
        problem.labels = got.lengths[i];
        double penalty =
            decoding.scorer ? 0.15 * (double)(problem.labels * (problem.labels - 1)) : 0;
        assert_near(got.scores[i] + penalty, -ctc_enumerate(problem).loss, 1e-9);
        assert_true(i == 0 || got.scores[i] <= got.scores[i - 1]);
        total += exp(got.scores[i] + penalty);
      }
      assert_near(total, 1, 1e-12); // so no labelling is missing or there twice
    }
    free_scratch(state);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(paths_are_best_on_scores_full_of_ties),
      TEST(a_tie_between_two_moves_takes_one_of_them),
      TEST(a_trellis_of_over_two_billion_cells),
      TEST(beam_search_sums_paths_that_greedy_decoding_does_not),
      TEST(an_exhaustive_beam_equals_enumeration),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
