#include "hmm_reference.h"

static double random_weight(uint64_t *random, double tiny) {
  return random_uniform(random) < tiny ? pow(10, -300 * random_uniform(random))
                                       : 0.05 + random_uniform(random);
}

// Makes the values sum to 1 - share, and returns the share that `extra` then has.
static double normalise(double *values, int64_t count, double extra) {
  double total = extra;
  for (int64_t i = 0; i < count; i++)
    total += values[i];
  for (int64_t i = 0; i < count; i++)
    values[i] /= total;
  return extra / total;
}

// Edges between silent states lead to lower numbers, so there is no cycle, and the model's order is
// not the topological one. State 0 emits.
static void random_topology(uint64_t *random, hmm_recipe recipe, tofro_hmm_spec *spec) {
  int64_t n = recipe.states;
  bool *silent = NEW(bool, n);
  double *start = NEW(double, n), *end = NEW(double, n), *matrix = NEW(double, n *n);
  for (int64_t i = 0; i < n; i++) {
    silent[i] = i > 0 && random_uniform(random) < recipe.silent;
    start[i] =
        i == 0 || random_uniform(random) < 0.5 ? random_weight(random, i ? recipe.tiny : 0) : 0;
  }
  normalise(start, n, 0);
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = 0; j < n; j++) {
      bool exists =
          recipe.density > 0 ? random_uniform(random) < recipe.density : j >= i - 1 && j <= i + 1;
      if (recipe.reach)
        exists = j >= i && j <= i + recipe.reach;
      if (exists && !(silent[i] && silent[j] && j >= i))
        matrix[i * n + j] = random_weight(random, recipe.tiny);
    }
    matrix[i * n + (silent[i] ? 0 : i)] += 0.5;
    bool ends = recipe.has_end && (i == 0 || random_uniform(random) < 0.5);
    end[i] = normalise(matrix + i * n, n, ends ? random_weight(random, recipe.tiny) / 4 : 0);
  }
  *spec = (tofro_hmm_spec){.states = n,
                           .silent = silent,
                           .start = start,
                           .end = recipe.has_end ? end : NULL,
                           .matrix = matrix};
}

hmm_problem hmm_random_problem(uint64_t *random, hmm_recipe recipe, int64_t rows) {
  enum { SYMBOLS = 4 };
  hmm_problem problem = {.log_emissions = NEW(long double, rows *recipe.states)};
  random_topology(random, recipe, &problem.spec);
  int64_t emitting = 0;
  for (int64_t k = 0; k < recipe.states; k++)
    emitting += !problem.spec.silent[k];

  double *table = NEW(double, emitting *SYMBOLS), *scores = NEW(double, rows *emitting);
  int32_t *symbols = NEW(int32_t, rows);
  for (int64_t i = 0; i < emitting * SYMBOLS; i++) {
    bool absent = i >= SYMBOLS && i % SYMBOLS > 0 && random_uniform(random) < 0.2;
    table[i] = absent ? 0 : random_weight(random, recipe.tiny);
    if (i % SYMBOLS == SYMBOLS - 1)
      normalise(table + i + 1 - SYMBOLS, SYMBOLS, 0);
  }
  for (int64_t t = 0; t < rows; t++) {
    symbols[t] = (int32_t)random_below(random, SYMBOLS);
    for (int64_t k = 0, node = 0; k < recipe.states; k++) {
      if (problem.spec.silent[k])
        continue;
      double *score = &scores[t * emitting + node];
      *score = k > 0 && random_uniform(random) < 0.02 ? -INFINITY
                                                      : recipe.spread * random_normal(random);
      problem.log_emissions[t * recipe.states + k] =
          recipe.categorical ? logl(table[node * SYMBOLS + symbols[t]]) : *score;
      node++;
    }
  }
  tofro_emission *emission = NEW(tofro_emission, 1);
  *emission = recipe.categorical ? (tofro_emission){.family = "categorical",
                                                    .columns = 1,
                                                    .symbols = SYMBOLS,
                                                    .parameters = table}
                                 : (tofro_emission){.family = "scores", .columns = emitting};
  problem.spec.emissions = emission;
  problem.spec.emission_count = 1;
  problem.data = (tofro_hmm_data){.values = recipe.categorical ? (void *)symbols : scores,
                                  .dtype = recipe.categorical ? TOFRO_INT32 : TOFRO_FLOAT64,
                                  .rows = rows,
                                  .columns = emission->columns};
  return problem;
}

static long double log_end(const tofro_hmm_spec *spec, int64_t k) {
  return spec->end ? logl(spec->end[k]) : spec->silent[k] ? -INFINITY : 0;
}

static long double *log_matrix(const tofro_hmm_spec *spec) {
  long double *logs = NEW(long double, spec->states * spec->states);
  for (int64_t i = 0; i < spec->states * spec->states; i++)
    logs[i] = logl(spec->matrix[i]);
  return logs;
}

typedef long double combiner(long double, long double);

// Returns the total. Unless NULL, `path` confines the emitting states.
static long double run_forward(const hmm_problem *problem, combiner *combine, const int32_t *path,
                               long double *table) {
  const tofro_hmm_spec *spec = &problem->spec;
  int64_t n = spec->states, rows = problem->data.rows;
  const long double *edges = log_matrix(spec);
  for (int64_t i = 0; i < (rows + 1) * n; i++)
    table[i] = -INFINITY;
  for (int64_t t = 0; t <= rows; t++)
    for (int64_t i = 2 * n - 1; i >= 0; i--) { // the emitting states, then the silent ones falling
      int64_t k = i % n, from = spec->silent[k] ? t : t - 1;
      if (spec->silent[k] != (i < n) || from < 0 || (path && !spec->silent[k] && path[t - 1] != k))
        continue;
      long double sum = from == 0 ? logl(spec->start[k]) : -INFINITY;
      for (int64_t j = 0; j < n; j++)
        if (spec->matrix[j * n + k] > 0)
          sum = combine(sum, table[from * n + j] + edges[j * n + k]);
      table[t * n + k] = sum + (spec->silent[k] ? 0 : problem->log_emissions[from * n + k]);
    }
  long double total = rows == 0 && !spec->end ? 0 : -INFINITY;
  for (int64_t k = 0; k < n; k++)
    total = combine(total, table[rows * n + k] + log_end(spec, k));
  return total;
}

// The weight of all that follows an edge into state k, taken after position t.
static long double beyond(const hmm_problem *problem, const long double *backward, int64_t t,
                          int64_t k) {
  int64_t n = problem->spec.states;
  if (problem->spec.silent[k])
    return backward[t * n + k];
  return t == problem->data.rows ? -INFINITY
                                 : backward[(t + 1) * n + k] + problem->log_emissions[t * n + k];
}

static void run_backward(const hmm_problem *problem, const long double *edges, long double *table) {
  const tofro_hmm_spec *spec = &problem->spec;
  int64_t n = spec->states, rows = problem->data.rows;
  for (int64_t t = rows; t >= 0; t--)
    for (int64_t i = 0; i < 2 * n; i++) { // the silent states rising, then the emitting ones
      int64_t k = i % n;
      if (spec->silent[k] != (i < n))
        continue;
      long double sum = t == rows ? log_end(spec, k) : -INFINITY;
      for (int64_t j = 0; j < n; j++)
        if (spec->matrix[k * n + j] > 0)
          sum = log_add(sum, edges[k * n + j] + beyond(problem, table, t, j));
      table[t * n + k] = sum;
    }
}

static hmm_answer empty_answer(const hmm_problem *problem) {
  int64_t n = problem->spec.states, cells = (problem->data.rows + 1) * n;
  return (hmm_answer){
      -INFINITY,          -INFINITY,      NEW(long double, cells), NEW(long double, cells),
      NEW(double, cells), NEW(double, n), NEW(double, n),          NEW(double, n *n)};
}

static double share(long double log_value) { return log_value > -60 ? exp((double)log_value) : 0; }

hmm_answer hmm_reference(const hmm_problem *problem) {
  const tofro_hmm_spec *spec = &problem->spec;
  int64_t n = spec->states, rows = problem->data.rows;
  const long double *edges = log_matrix(spec);
  hmm_answer answer = empty_answer(problem);
  answer.best = run_forward(problem, fmaxl, NULL, answer.forward);
  long double total = answer.log_likelihood = run_forward(problem, log_add, NULL, answer.forward);
  run_backward(problem, edges, answer.backward);
  for (int64_t k = 0; total > -INFINITY && k < n; k++) {
    answer.starts[k] = share(logl(spec->start[k]) + beyond(problem, answer.backward, 0, k) - total);
    answer.ends[k] = share(answer.forward[rows * n + k] + log_end(spec, k) - total);
    for (int64_t t = 0; t <= rows; t++) {
      long double so_far = answer.forward[t * n + k] - total;
      answer.posteriors[t * n + k] =
          spec->silent[k] ? 0 : share(so_far + answer.backward[t * n + k]);
      for (int64_t j = 0; j < n; j++)
        if (spec->matrix[k * n + j] > 0)
          answer.transitions[k * n + j] +=
              share(so_far + edges[k * n + j] + beyond(problem, answer.backward, t, j));
    }
  }
  return answer;
}

long double hmm_path_score(const hmm_problem *problem, const int32_t *path) {
  return run_forward(problem, fmaxl, path,
                     NEW(long double, (problem->data.rows + 1) * problem->spec.states));
}

// Adds a whole path, of `length` states of either kind, to sums that are not yet normalised.
static void add_path(const hmm_problem *problem, hmm_answer *answer, const int64_t *path,
                     int64_t length, long double log_weight, long double log_total) {
  int64_t n = problem->spec.states;
  answer->log_likelihood = log_add(answer->log_likelihood, log_weight);
  answer->best = fmaxl(answer->best, log_weight);
  double weight = log_weight > -INFINITY ? share(log_weight - log_total) : 0;
  answer->starts[path[0]] += weight;
  answer->ends[path[length - 1]] += weight;
  for (int64_t i = 0, t = 1; i < length; i++) {
    if (!problem->spec.silent[path[i]])
      answer->posteriors[t++ * n + path[i]] += weight;
    if (i > 0)
      answer->transitions[path[i - 1] * n + path[i]] += weight;
  }
}

static void extend(const hmm_problem *problem, hmm_answer *answer, int64_t *path, int64_t length,
                   int64_t emitted, long double log_weight, long double log_total) {
  const tofro_hmm_spec *spec = &problem->spec;
  if (length > 0 && emitted == problem->data.rows)
    add_path(problem, answer, path, length, log_weight + log_end(spec, path[length - 1]),
             log_total);
  for (int64_t k = 0; k < spec->states; k++) {
    double edge = length ? spec->matrix[path[length - 1] * spec->states + k] : spec->start[k];
    bool emits = !spec->silent[k];
    if (edge == 0 || (emits && emitted == problem->data.rows))
      continue;
    path[length] = k;
    extend(problem, answer, path, length + 1, emitted + emits,
           log_weight + logl(edge) +
               (emits ? problem->log_emissions[emitted * spec->states + k] : 0),
           log_total);
  }
}

hmm_answer hmm_enumerate(const hmm_problem *problem) {
  int64_t *path = NEW(int64_t, (problem->data.rows + 1) * problem->spec.states + 1);
  hmm_answer first = empty_answer(problem), answer = empty_answer(problem);
  extend(problem, &first, path, 0, 0, 0, 0);
  extend(problem, &answer, path, 0, 0, 0, first.log_likelihood);
  return answer;
}
