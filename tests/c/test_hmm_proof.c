// The chain of proof for HMMs: enumerated paths check the reference, which checks every kernel.
#include "hmm_reference.h"

static void assert_all_near(const double *got, const double *want, int64_t count,
                            double tolerance) {
  for (int64_t i = 0; i < count; i++)
    assert_near(got[i], want[i], tolerance * fmax(1, want[i]));
}

static void reference_equals_enumeration(void **state) {
  uint64_t random = 1;
  for (int round = 0; round < 150; round++) {
    hmm_recipe recipe = {
        1 + round % 4, 0.6, round % 7 == 0 ? 0.2 : 0, 0.4 * (round % 3 > 0), round % 2,
        round % 5 < 3, 2};
    int64_t n = recipe.states,
            rows = 1 + random_below(&random, 3) - (recipe.has_end && round % 11 == 0);
    hmm_problem problem = hmm_random_problem(&random, recipe, rows);
    hmm_answer got = hmm_reference(&problem), want = hmm_enumerate(&problem);
    assert_near(got.log_likelihood, want.log_likelihood, 1e-13);
    assert_near(got.best, want.best, 1e-13);
    assert_all_near(got.posteriors, want.posteriors, (rows + 1) * n, 1e-12);
    assert_all_near(got.starts, want.starts, n, 1e-12);
    assert_all_near(got.ends, want.ends, n, 1e-12);
    assert_all_near(got.transitions, want.transitions, n * n, 1e-12);
    free_scratch(state);
  }
}

typedef struct {
  hmm_problem problem;
  hmm_answer want;
  tofro_hmm *model;
  tofro_options options;
  int64_t n, rows;
  double cancelling; // the rounding of all the rows' scores, whose sum may be far smaller
} trial;

static long double log_tolerance(const trial *run, long double want) {
  return 1e-11 * fmaxl(1, fabsl(want)) + run->cancelling;
}

static double *table_of(const trial *run, tofro_hmm_table table) {
  table.values = NEW(double, (run->rows + table.all_states) * (run->n + 2 * table.all_states));
  assert_ok(tofro_hmm_tabulate(run->model, &run->problem.data, &table, &run->options, &error));
  return table.values;
}

static void check_log_tables(const trial *run) {
  int64_t n = run->n;
  for (tofro_hmm_table_kind kind = TOFRO_FORWARD; kind <= TOFRO_BACKWARD; kind++) {
    const long double *want = kind == TOFRO_FORWARD ? run->want.forward : run->want.backward;
    double *plain = table_of(run, (tofro_hmm_table){.kind = kind});
    double *all = table_of(run, (tofro_hmm_table){.kind = kind, .all_states = true});
    for (int64_t i = 0; i < (run->rows + 1) * n; i++) {
      assert_near(all[i / n * (n + 2) + i % n + 1], want[i], log_tolerance(run, want[i]));
      if (i >= n)
        assert_near(plain[i - n], want[i], log_tolerance(run, want[i]));
    }
    // The backward value of the begin state and the forward value of the end state are both P(x).
    assert_near(all[kind == TOFRO_BACKWARD ? 0 : (run->rows + 1) * (n + 2) - 1],
                run->want.log_likelihood, log_tolerance(run, run->want.log_likelihood));
  }
}

static void check_filter(const trial *run) {
  double *got = table_of(run, (tofro_hmm_table){.kind = TOFRO_FILTER});
  for (int64_t t = 0; t < run->rows; t++) {
    const long double *forward = run->want.forward + (t + 1) * run->n;
    long double total = -INFINITY;
    for (int64_t k = 0; k < run->n; k++)
      total = run->problem.spec.silent[k] ? total : log_add(total, forward[k]);
    for (int64_t k = 0; k < run->n; k++)
      assert_near(got[t * run->n + k],
                  run->problem.spec.silent[k] ? 0 : exp((double)(forward[k] - total)), 1e-9);
  }
}

static void check_counts(const trial *run) {
  tofro_hmm_statistics_layout layout = tofro_hmm_statistics(run->model);
  double *statistics = NEW(double, layout.size), *posteriors = NEW(double, run->rows * run->n);
  assert_ok(tofro_hmm_accumulate(run->model, &run->problem.data, statistics, posteriors,
                                 &run->options, &error));
  assert_near(statistics[layout.log_likelihood], run->want.log_likelihood,
              log_tolerance(run, run->want.log_likelihood));
  assert_all_near(posteriors, run->want.posteriors + run->n, run->rows * run->n, 1e-9);
  assert_all_near(statistics + layout.starts, run->want.starts, run->n, 1e-9);
  assert_all_near(statistics + layout.ends, run->want.ends, run->n, 1e-9);
  const tofro_hmm_spec *spec = tofro_hmm_describe(run->model);
  for (int64_t e = 0; e < spec->edge_count; e++)
    assert_all_near(statistics + layout.transitions + e,
                    run->want.transitions + spec->edges[e].from * run->n + spec->edges[e].to, 1,
                    1e-9);
  for (int64_t k = 0; k < run->n; k++) {
    double visits = 0;
    for (int64_t t = 1; t <= run->rows; t++)
      visits += run->want.posteriors[t * run->n + k];
    assert_all_near(statistics + layout.visits + k, &visits, 1, 1e-9);
  }
}

static void check_paths(const trial *run) {
  const tofro_hmm_data *data = &run->problem.data;
  int32_t *states = NEW(int32_t, run->rows);
  double score, plain_score = 0;
  tofro_hmm_path path = {states, TOFRO_INT32, &score};
  assert_ok(tofro_hmm_decode(run->model, data, TOFRO_VITERBI, &path, &run->options, &error));
  double grid = 0x1p-40 * (double)run->rows;
  assert_near(score, run->want.best, log_tolerance(run, run->want.best) + grid);
  assert_near(hmm_path_score(&run->problem, states), run->want.best,
              log_tolerance(run, run->want.best));

  for (tofro_hmm_decoder decoder = TOFRO_POSTERIOR_DECODING;
       decoder <= TOFRO_LEGAL_POSTERIOR_DECODING; decoder++) {
    assert_ok(tofro_hmm_decode(run->model, data, decoder, &path, &run->options, &error));
    double right = 0, most = 0;
    for (int64_t t = 1; t <= run->rows; t++) {
      const double *row = run->want.posteriors + t * run->n;
      double largest = 0;
      for (int64_t k = 0; k < run->n; k++)
        largest = fmax(largest, row[k]);
      right += row[states[t - 1]];
      most += largest;
    }
    assert_near(score, right, 1e-7);
    if (decoder == TOFRO_POSTERIOR_DECODING)
      assert_near(plain_score = score, most, 1e-7);
  }
  assert_true(score <= plain_score + 1e-7 && hmm_path_score(&run->problem, states) > -INFINITY);
  assert_ok(tofro_hmm_sample_paths(run->model, data, 1, 7, states, &run->options, &error));
  assert_true(hmm_path_score(&run->problem, states) > -INFINITY);
}

static void check(uint64_t *random, hmm_recipe recipe, int64_t rows) {
  trial run = {
      .problem = hmm_random_problem(random, recipe, rows), .n = recipe.states, .rows = rows};
  run.cancelling = recipe.categorical ? 0 : 1e-14 * recipe.spread * (double)rows;
  run.want = hmm_reference(&run.problem);
  assert_ok(tofro_hmm_create(&run.problem.spec, &run.model, &error));
  FOR_EACH_ISA (options) {
    run.options = options;
    double score;
    assert_ok(tofro_hmm_score(run.model, &run.problem.data, &score, &options, &error));
    assert_near(score, run.want.log_likelihood, log_tolerance(&run, run.want.log_likelihood));
    check_log_tables(&run);
    if (score == -INFINITY)
      continue;
    assert_all_near(table_of(&run, (tofro_hmm_table){.kind = TOFRO_POSTERIOR}),
                    run.want.posteriors + run.n, rows * run.n, 1e-9);
    check_filter(&run);
    check_counts(&run);
    check_paths(&run);
  }
  tofro_hmm_free(run.model);
  free_scratch(NULL);
}

static hmm_recipe random_recipe(uint64_t *random, int64_t states) {
  static const double densities[] = {1, 1, 0.5, 0.1, 0}, spreads[] = {1, 3, 40, 600};
  hmm_recipe recipe = {.states = states, .density = densities[random_below(random, 5)]};
  recipe.tiny = random_below(random, 3) == 0 ? 0.3 : 0;
  recipe.silent = random_below(random, 4) == 0 ? 0.3 : 0;
  recipe.has_end = random_below(random, 2);
  recipe.categorical = random_below(random, 2);
  recipe.spread = spreads[random_below(random, 4)];
  return recipe;
}

static void kernels_on_short_sequences(void **state) {
  (void)state;
  uint64_t random = 2;
  for (int round = 0; round < (is_quick() ? 80 : 600); round++)
    check(&random, random_recipe(&random, 1 + round % 20), random_below(&random, 12));
}

// These span several blocks, and are cut in the middle.
static void kernels_on_long_sequences(void **state) {
  (void)state;
  uint64_t random = 3;
  for (int round = 0; round < (is_quick() ? 5 : 63); round++)
    check(&random, random_recipe(&random, 1 + round % 9), 200 + random_below(&random, 4500));
}

static void kernels_on_left_to_right_models(void **state) {
  (void)state;
  uint64_t random = 6;
  for (int round = 0; round < (is_quick() ? 6 : 48); round++) {
    hmm_recipe recipe = random_recipe(&random, 3 + round % 8);
    recipe.reach = 1 + round % 3;
    recipe.silent = 0;
    check(&random, recipe, 257 + random_below(&random, 600));
  }
}

// A batch is sorted into lanes by length, which must not change a bit of any sequence's answer.
static void check_batch(const tofro_hmm *model, tofro_hmm_data data, const tofro_options *options) {
  int64_t states = tofro_hmm_describe(model)->states;
  double *scores = NEW(double, data.sequences), *best = NEW(double, data.sequences);
  double *posteriors = NEW(double, data.rows *states), *own_posteriors = NEW(double, 300 * states);
  int32_t *path = NEW(int32_t, data.rows), *own_path = NEW(int32_t, 300);
  double *statistics = NEW(double, tofro_hmm_statistics(model).size);
  double *own_statistics = NEW(double, tofro_hmm_statistics(model).size);
  assert_ok(tofro_hmm_score(model, &data, scores, options, &error));
  assert_ok(tofro_hmm_accumulate(model, &data, statistics, posteriors, options, &error));
  assert_ok(tofro_hmm_decode(model, &data, TOFRO_VITERBI,
                             &(tofro_hmm_path){path, TOFRO_INT32, best}, options, &error));
  for (int64_t s = 0, first = 0; s < data.sequences; first += data.lengths[s++]) {
    tofro_hmm_data own = data;
    own.values =
        (const char *)data.values + first * data.columns * (int64_t)tofro_dtype_size(data.dtype);
    own.rows = data.lengths[s];
    own.lengths = NULL;
    double score, own_best;
    assert_ok(tofro_hmm_score(model, &own, &score, options, &error));
    assert_ok(tofro_hmm_accumulate(model, &own, own_statistics, own_posteriors, options, &error));
    assert_ok(tofro_hmm_decode(model, &own, TOFRO_VITERBI,
                               &(tofro_hmm_path){own_path, TOFRO_INT32, &own_best}, options,
                               &error));
    assert_true(score == scores[s] && own_best == best[s]);
    assert_memory_equal(own_path, path + first, (size_t)own.rows * sizeof *path);
    assert_memory_equal(own_posteriors, posteriors + first * states,
                        (size_t)(own.rows * states) * sizeof *posteriors);
  }
  assert_all_near(statistics, own_statistics, tofro_hmm_statistics(model).size, 1e-9);
}

static void batches_equal_their_sequences(void **state) {
  (void)state;
  enum { SEQUENCES = 150 };
  uint64_t random = 7;
  for (int round = 0; round < (is_quick() ? 3 : 16); round++) {
    int64_t lengths[SEQUENCES], rows = 0;
    for (int s = 0; s < SEQUENCES; s++)
      rows += lengths[s] = random_below(&random, round % 3 ? 40 : 300);
    hmm_recipe recipe = random_recipe(&random, 1 + round % 8);
    recipe.silent = 0;
    recipe.has_end = false; // or some of the sequences would be impossible
    hmm_problem problem = hmm_random_problem(&random, recipe, rows);
    problem.data.lengths = lengths;
    problem.data.sequences = SEQUENCES;
    tofro_hmm *model;
    assert_ok(tofro_hmm_create(&problem.spec, &model, &error));
    FOR_EACH_ISA (options)
      check_batch(model, problem.data, &options);
    tofro_hmm_free(model);
    free_scratch(NULL);
  }
}

static void kernels_on_many_states(void **state) {
  (void)state;
  static const int64_t sizes[] = {9, 16, 17, 24, 33, 41, 64, 70};
  uint64_t random = 4;
  for (int round = 0; round < (is_quick() ? 5 : 48); round++)
    check(&random, random_recipe(&random, sizes[round % COUNT_OF(sizes)]),
          20 + random_below(&random, 300));
}

static void kernels_on_hundreds_of_states(void **state) {
  (void)state;
  skip_if_quick();
  uint64_t random = 5;
  check(&random, (hmm_recipe){.states = 270, .density = 1, .categorical = true}, 100);
  check(&random, (hmm_recipe){.states = 300, .density = 0.01, .spread = 2}, 400);
  check(&random, (hmm_recipe){.states = 300, .density = 0, .has_end = true, .spread = 2}, 400);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(reference_equals_enumeration),  TEST(kernels_on_short_sequences),
      TEST(kernels_on_long_sequences),     TEST(kernels_on_many_states),
      TEST(kernels_on_hundreds_of_states), TEST(kernels_on_left_to_right_models),
      TEST(batches_equal_their_sequences),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
