// HMMs through the C API: known answers, ties, threads, streams, very long input and bad input.
#include "hmm_reference.h"

static tofro_hmm *categorical(tofro_hmm_spec spec, int64_t symbols, const char *const *alphabet,
                              const double *probabilities) {
  tofro_emission emission = {.family = "categorical",
                             .columns = 1,
                             .symbols = symbols,
                             .alphabet = alphabet,
                             .parameters = probabilities};
  spec.emissions = &emission;
  spec.emission_count = 1;
  tofro_hmm *model;
  assert_ok(tofro_hmm_create(&spec, &model, &error));
  return model;
}

static tofro_hmm *taga(void) {
  tofro_hmm_spec spec = {.states = 4,
                         .start = (double[]){.5, .5, 0, 0},
                         .end = (double[]){0, 0, .6, .9},
                         .matrix =
                             (double[]){.2, 0, .8, 0, 0, .8, 0, .2, 0, 0, .4, 0, 0, 0, 0, .1}};
  return categorical(spec, 4, (const char *[]){"A", "C", "G", "T"},
                     (double[]){.4, .1, .2, .3, .4, .1, .1, .4, .2, .3, .3, .2, .1, .4, .4, .1});
}

static tofro_hmm *two_coins(const double *probabilities) {
  tofro_hmm_spec spec = {
      .states = 2, .start = (double[]){.5, .5}, .matrix = (double[]){1, 0, 0, 1}};
  return categorical(spec, 2, NULL, probabilities);
}

static tofro_hmm_data letters(const char *text) {
  return (tofro_hmm_data){text, TOFRO_UINT8, TOFRO_LETTERS, (int64_t)strlen(text), .columns = 1};
}

static double score_of(const tofro_hmm *model, const char *text) {
  tofro_hmm_data data = letters(text);
  double score;
  assert_ok(tofro_hmm_score(model, &data, &score, NULL, &error));
  return score;
}

static double *table_of(const tofro_hmm *model, tofro_hmm_data data, tofro_hmm_table_kind kind,
                        int threads) {
  tofro_hmm_table table = {.kind = kind,
                           .values = NEW(double, data.rows *tofro_hmm_describe(model)->states)};
  assert_ok(tofro_hmm_tabulate(model, &data, &table, &(tofro_options){.threads = threads}, &error));
  return table.values;
}

static uint8_t *path_of(const tofro_hmm *model, tofro_hmm_data data, tofro_hmm_decoder decoder,
                        int threads, double *scores) {
  tofro_hmm_path path = {NEW(uint8_t, data.rows), TOFRO_UINT8, scores};
  assert_ok(
      tofro_hmm_decode(model, &data, decoder, &path, &(tofro_options){.threads = threads}, &error));
  return path.states;
}

static void the_worked_example(void **state) {
  (void)state;
  static const double backward[] = {.0021504, .0006984, .0004608, .0000036, .01536, .00216,
                                    .00576,   .00036,   .096,     .018,     .048,   .009,
                                    0,        0,        .6,       .9};
  static const double posteriors[] = {.697819, .302181, 0,       0,       .398754, .299065,
                                      .299065, .003115, .099688, .199377, .598131, .102804,
                                      0,       0,       .697819, .302181};
  tofro_hmm *model = taga();
  assert_near(exp(score_of(model, "TAGA")), 0.00046224, 1e-17);
  const double *got_backward = table_of(model, letters("TAGA"), TOFRO_BACKWARD, 0);
  const double *got_posteriors = table_of(model, letters("TAGA"), TOFRO_POSTERIOR, 0);
  for (int i = 0; i < 16; i++) {
    assert_near(exp(got_backward[i]), backward[i], 1e-15);
    assert_near(got_posteriors[i], posteriors[i], 1e-6);
  }
  double score; // paths 1133 and 1333 tie, and the rule takes the lower state at position 2
  assert_memory_equal(path_of(model, letters("TAGA"), TOFRO_VITERBI, 0, &score),
                      ((uint8_t[]){0, 0, 2, 2}), 4);
  assert_near(exp(score), 0.00013824, 1e-14);
  tofro_hmm_free(model);
}

static void a_state_comes_back_from_far_below_the_range_of_doubles(void **state) {
  (void)state;
  tofro_hmm *model = two_coins((double[]){.9, .1, .1, .9});
  char *text = NEW(char, 1201);
  for (int t = 0; t < 1200; t++)
    text[t] = t < 400 ? '0' : '1';
  assert_near(score_of(model, text), -1006.0155969, 1e-7);
  assert_near(table_of(model, letters(text), TOFRO_POSTERIOR, 0)[1], 1, 1e-12);
  tofro_hmm_free(model);
}

static void an_impossible_sequence_has_no_answers(void **state) {
  (void)state;
  tofro_hmm *model = two_coins((double[]){1, 0, 0, 1});
  tofro_hmm_data data = letters("00010");
  assert_near(score_of(model, "00010"), -INFINITY, 0);
  const char *message = "position 4: the sequence is impossible";
  double values[10];
  for (tofro_hmm_table table = {TOFRO_POSTERIOR, .values = values}; table.kind <= TOFRO_FILTER;
       table.kind++)
    assert_fails(tofro_hmm_tabulate(model, &data, &table, NULL, &error), TOFRO_IMPOSSIBLE, message);
  tofro_hmm_path path = {values, TOFRO_INT64, NULL};
  for (tofro_hmm_decoder decoder = TOFRO_VITERBI; decoder <= TOFRO_LEGAL_POSTERIOR_DECODING;
       decoder++)
    assert_fails(tofro_hmm_decode(model, &data, decoder, &path, NULL, &error), TOFRO_IMPOSSIBLE,
                 message);
  assert_fails(tofro_hmm_sample_paths(model, &data, 1, 0, NEW(int32_t, 5), NULL, &error),
               TOFRO_IMPOSSIBLE, message);
  tofro_hmm_free(model);

  model = taga();
  data = letters("TAGAT");
  data.lengths = (int64_t[]){4, 1};
  data.sequences = 2;
  assert_fails(
      tofro_hmm_decode(model, &data, TOFRO_VITERBI, &path, NULL, &error), TOFRO_IMPOSSIBLE,
      "sequence 2, position 1: the sequence is impossible under the model: no path can end here");
  tofro_hmm_free(model);
}

static void one_observation(void **state) {
  (void)state;
  tofro_hmm *model = two_coins((double[]){.25, .75, .1, .9});
  const double *posteriors = table_of(model, letters("0"), TOFRO_POSTERIOR, 0);
  assert_near(posteriors[0], 5. / 7, 1e-15);
  assert_near(posteriors[1], 2. / 7, 1e-15);
  assert_int_equal(*path_of(model, letters("0"), TOFRO_VITERBI, 0, NULL), 0);
  tofro_hmm_free(model);
}

static void ambiguity_letters_sum_over_what_they_mean(void **state) {
  (void)state;
  tofro_hmm *model = taga();
  assert_near(score_of(model, "uAga"), score_of(model, "TAGA"), 0);
  assert_near(exp(score_of(model, "TrGA")),
              exp(score_of(model, "TAGA")) + exp(score_of(model, "TGGA")), 1e-17);
  assert_near(exp(score_of(model, "TNGA")),
              exp(score_of(model, "TRGA")) + exp(score_of(model, "TYGA")), 1e-17);
  tofro_hmm_data data = letters("TAXA");
  double score;
  assert_fails(tofro_hmm_score(model, &data, &score, NULL, &error), TOFRO_INVALID,
               "position 3: the symbol 'X' is not in the alphabet");
  data = (tofro_hmm_data){(int64_t[]){0, 4}, TOFRO_INT64, .rows = 2, .columns = 1};
  assert_fails(tofro_hmm_score(model, &data, &score, NULL, &error), TOFRO_INVALID,
               "position 2: the symbol 4 is not");
  tofro_hmm_free(model);

  model =
      categorical((tofro_hmm_spec){.states = 1, .start = (double[]){1}, .matrix = (double[]){1}}, 2,
                  (const char *[]){"a", "A"}, (double[]){.25, .75});
  assert_near(exp(score_of(model, "aAA")), .25 * .75 * .75, 1e-16);
  tofro_hmm_free(model);
}

static void bad_models_are_refused_by_name(void **state) {
  (void)state;
  double matrix[] = {.5, .5, 0, 0, 0, 1, .5, .5, 0};
  tofro_emission emission = {.family = "poisson", .columns = 1, .parameters = (double[]){1, 2, 3}};
  tofro_hmm_spec spec = {.states = 3,
                         .names = (const char *[]){"m", "d1", "d2"},
                         .silent = (bool[]){0, 1, 1},
                         .start = (double[]){1, 0, 0},
                         .matrix = matrix,
                         .emissions = &emission,
                         .emission_count = 1};
  tofro_hmm *model;
  assert_fails(tofro_hmm_create(&spec, &model, &error), TOFRO_INVALID,
               "silent states form a cycle: d1 -> d2 -> d1");
  spec.silent = NULL;
  matrix[5] = 0.9;
  assert_fails(tofro_hmm_create(&spec, &model, &error), TOFRO_INVALID,
               "state 'd1': the transitions sum to 0.9");
  matrix[5] = 0.99;
  matrix[0] += 1e-10;
  assert_ok(tofro_hmm_create(&spec, &model, &error));
  assert_near(tofro_hmm_describe(model)->edges[0].probability, matrix[0], 0);
  assert_near(tofro_hmm_describe(model)->edges[2].probability, 1, 0);
  tofro_hmm_free(model);
}

static void assert_same_on_threads(const tofro_hmm *model, tofro_hmm_data data, int threads) {
  size_t table_bytes = (size_t)(data.rows * tofro_hmm_describe(model)->states) * sizeof(double);
  for (tofro_hmm_table_kind kind = TOFRO_FORWARD; kind <= TOFRO_FILTER; kind++)
    assert_true(memcmp(table_of(model, data, kind, 1), table_of(model, data, kind, threads),
                       table_bytes) == 0);
  for (tofro_hmm_decoder decoder = TOFRO_VITERBI; decoder <= TOFRO_LEGAL_POSTERIOR_DECODING;
       decoder++) {
    double *one = NEW(double, data.sequences), *many = NEW(double, data.sequences);
    assert_true(memcmp(path_of(model, data, decoder, 1, one),
                       path_of(model, data, decoder, threads, many), (size_t)data.rows) == 0);
    assert_memory_equal(one, many, (size_t)data.sequences * sizeof *one);
  }
  int64_t size = tofro_hmm_statistics(model).size;
  double *one = NEW(double, size), *many = NEW(double, size);
  assert_ok(tofro_hmm_accumulate(model, &data, one, NULL, &(tofro_options){.threads = 1}, &error));
  assert_ok(
      tofro_hmm_accumulate(model, &data, many, NULL, &(tofro_options){.threads = threads}, &error));
  assert_memory_equal(one, many, (size_t)size * sizeof *one);
}

static void bits_depend_on_neither_threads_nor_neighbours(void **state) {
  static const hmm_recipe recipes[] = {{3, 1, .categorical = true},
                                       {5, 0.2, .spread = 2},
                                       {12, 0, .silent = 0.3, .spread = 2},
                                       {20, 1, .categorical = true}};
  static const int64_t lengths[] = {9000, 1, 50, 50, 4000, 300, 7, 700, 4500, 30, 30, 1332};
  uint64_t random = 1;
  for (int64_t i = 0; i < COUNT_OF(recipes); i++) {
    hmm_problem problem = hmm_random_problem(&random, recipes[i], 20000);
    tofro_hmm *model;
    assert_ok(tofro_hmm_create(&problem.spec, &model, &error));
    tofro_hmm_data data = problem.data, first = problem.data;
    data.lengths = lengths;
    data.sequences = COUNT_OF(lengths);
    assert_same_on_threads(model, data, 2 + (int)i);
    first.rows = lengths[0];
    assert_true(memcmp(table_of(model, first, TOFRO_POSTERIOR, 2),
                       table_of(model, data, TOFRO_POSTERIOR, 2),
                       (size_t)(first.rows * recipes[i].states) * sizeof(double)) == 0);
    tofro_hmm_free(model);
    free_scratch(state);
  }
}

typedef struct {
  const double *want;
  int64_t columns, rows_seen;
  double tolerance;
} comparing_sink;

static bool compare_rows(void *context, int64_t sequence, int64_t first_row, int64_t count,
                         const double *rows) {
  comparing_sink *sink = context;
  assert_int_equal(first_row, sink->rows_seen - (sequence > 0 ? 100 : 0));
  for (int64_t i = 0; i < count * sink->columns; i++)
    assert_near(rows[i], sink->want[sink->rows_seen * sink->columns + i], sink->tolerance);
  sink->rows_seen += count;
  return true;
}

static void streamed_tables_equal_whole_ones(void **state) {
  (void)state;
  skip_if_quick();
  uint64_t random = 2;
  enum { STATES = 40, ROWS = 120000 }; // over two windows
  hmm_problem problem =
      hmm_random_problem(&random, (hmm_recipe){STATES, 0.1, .categorical = true}, ROWS);
  problem.data.lengths = (int64_t[]){100, ROWS - 100};
  problem.data.sequences = 2;
  tofro_hmm *model;
  assert_ok(tofro_hmm_create(&problem.spec, &model, &error));
  const double *tables[4];
  for (tofro_hmm_table_kind kind = TOFRO_FORWARD; kind <= TOFRO_FILTER; kind++) {
    tables[kind] = table_of(model, problem.data, kind, 0);
    comparing_sink sink = {tables[kind], STATES, 0, kind == TOFRO_POSTERIOR ? 1e-12 : 0};
    tofro_hmm_table table = {kind, .sink = compare_rows, .sink_context = &sink};
    assert_ok(tofro_hmm_tabulate(model, &problem.data, &table, NULL, &error));
    assert_int_equal(sink.rows_seen, ROWS);
  }
  double scores[2], right = 0;
  assert_ok(tofro_hmm_score(model, &problem.data, scores, NULL, &error));
  for (int64_t i = 100 * STATES; i < ROWS * STATES; i += 97)
    assert_near(exp(tables[TOFRO_FORWARD][i] + tables[TOFRO_BACKWARD][i] - scores[1]),
                tables[TOFRO_POSTERIOR][i], 1e-8);
  const uint8_t *path = path_of(model, problem.data, TOFRO_LEGAL_POSTERIOR_DECODING, 0, scores);
  for (int64_t t = 100; t < ROWS; t++) {
    right += tables[TOFRO_POSTERIOR][t * STATES + path[t]];
    assert_true(t == 100 || problem.spec.matrix[path[t - 1] * STATES + path[t]] > 0);
  }
  assert_near(scores[1], right, 1e-6);
  tofro_hmm_free(model);
}

static void a_path_too_long_for_its_pointers_is_still_the_best(void **state) {
  (void)state;
  skip_if_quick();
  enum { ROWS = 35000000, RUN = 1000 };
  tofro_hmm_spec spec = {
      .states = 2, .start = (double[]){.5, .5}, .matrix = (double[]){.99, .01, .01, .99}};
  tofro_hmm *model = categorical(spec, 2, NULL, (double[]){.8, .2, .2, .8});
  uint8_t *symbols = NEW(uint8_t, ROWS);
  for (int64_t t = 0; t < ROWS; t++)
    symbols[t] = (t / RUN + (t % RUN == RUN / 2)) % 2; // runs with one flaw each
  double score, runs = (double)ROWS / RUN;
  const uint8_t *path =
      path_of(model, (tofro_hmm_data){symbols, TOFRO_UINT8, .rows = ROWS, .columns = 1},
              TOFRO_VITERBI, 0, &score);
  int64_t wrong = 0;
  for (int64_t t = 0; t < ROWS; t++)
    wrong += path[t] != t / RUN % 2;
  assert_int_equal(wrong, 0);
  assert_near(score,
              log(.5) + (ROWS - runs) * log(.8 * .99) + runs * log(.2) + (runs - 1) * log(.01),
              1e-4);
  tofro_hmm_free(model);
}

static bool stop_at_once(void *calls, double fraction) {
  assert_true(fraction > 0 && fraction < 1);
  ++*(int *)calls;
  return false;
}

static void the_caller_can_stop_long_work(void **state) {
  (void)state;
  skip_if_quick();
  tofro_hmm *model = two_coins((double[]){.5, .5, .5, .5});
  tofro_hmm_data data = {NEW(uint8_t, 20000000), TOFRO_UINT8, .rows = 20000000, .columns = 1};
  int calls = 0;
  double score;
  tofro_options options = {.progress = stop_at_once, .progress_context = &calls};
  assert_fails(tofro_hmm_score(model, &data, &score, &options, &error), TOFRO_STOPPED, "stopped");
  assert_int_equal(calls, 1);
  tofro_hmm_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_worked_example),
      TEST(a_state_comes_back_from_far_below_the_range_of_doubles),
      TEST(an_impossible_sequence_has_no_answers),
      TEST(one_observation),
      TEST(ambiguity_letters_sum_over_what_they_mean),
      TEST(bad_models_are_refused_by_name),
      TEST(bits_depend_on_neither_threads_nor_neighbours),
      TEST(streamed_tables_equal_whole_ones),
      TEST(a_path_too_long_for_its_pointers_is_still_the_best),
      TEST(the_caller_can_stop_long_work),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
