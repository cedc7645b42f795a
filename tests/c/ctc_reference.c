#include "ctc_reference.h"

ctc_problem ctc_random_problem(uint64_t *random, int64_t frames, int64_t classes, int64_t labels,
                               tofro_ctc_input input, double deviation) {
  ctc_problem problem = {frames,
                         classes,
                         labels,
                         random_below(random, classes),
                         input,
                         NEW(double, frames *classes),
                         NEW(int32_t, labels)};
  for (int64_t i = 0; i < frames * classes; i++) {
    double score = deviation * random_normal(random);
    problem.scores[i] = (float)(input == TOFRO_CTC_PROBS ? exp(score) : score);
  }
  for (int64_t u = 0; u < labels; u++)
    problem.target[u] =
        (int32_t)((problem.blank + 1 + random_below(random, classes - 1)) % classes);
  return problem;
}

static long double *log_emissions(ctc_problem problem) {
  long double *logs = NEW(long double, problem.frames *problem.classes);
  for (int64_t t = 0; t < problem.frames; t++) {
    long double *row = logs + t * problem.classes, peak = -INFINITY, total = -INFINITY;
    for (int64_t k = 0; k < problem.classes; k++) {
      double score = problem.scores[t * problem.classes + k];
      row[k] = problem.input == TOFRO_CTC_PROBS ? logl(score) : score <= -1e29 ? -INFINITY : score;
      peak = fmaxl(peak, row[k]);
    }
    if (problem.input != TOFRO_CTC_LOGITS || peak == -INFINITY)
      continue;
    for (int64_t k = 0; k < problem.classes; k++)
      total = log_add(total, row[k] - peak);
    for (int64_t k = 0; k < problem.classes; k++)
      row[k] = row[k] - peak - total;
  }
  return logs;
}

static int64_t class_of_state(ctc_problem problem, int64_t s) {
  return s % 2 ? problem.target[s / 2] : problem.blank;
}

static bool may_skip_to(ctc_problem problem, int64_t s) {
  return s >= 2 && s <= 2 * problem.labels &&
         class_of_state(problem, s) != class_of_state(problem, s - 2);
}

// Alpha before the frame's own emission.
static long double arriving(ctc_problem problem, const long double *alpha, int64_t t, int64_t s) {
  if (t == 0)
    return s < 2 ? 0 : -INFINITY;
  const long double *before = alpha + (t - 1) * (2 * problem.labels + 1);
  long double sum = log_add(before[s], s > 0 ? before[s - 1] : -INFINITY);
  return may_skip_to(problem, s) ? log_add(sum, before[s - 2]) : sum;
}

static long double departing(ctc_problem problem, const long double *beta, const long double *logs,
                             int64_t t, int64_t s) {
  int64_t states = 2 * problem.labels + 1;
  if (t == problem.frames - 1)
    return s >= states - 2 ? 0 : -INFINITY;
  long double sum = -INFINITY;
  for (int64_t to = s; to < states && to <= s + (may_skip_to(problem, s + 2) ? 2 : 1); to++)
    sum = log_add(sum, beta[(t + 1) * states + to] +
                           logs[(t + 1) * problem.classes + class_of_state(problem, to)]);
  return sum;
}

static ctc_answer empty_answer(ctc_problem problem) {
  return (ctc_answer){.gradient = NEW(double, problem.frames *problem.classes),
                      .posteriors = NEW(double, problem.frames *problem.classes)};
}

ctc_answer ctc_reference(ctc_problem problem) {
  int64_t states = 2 * problem.labels + 1, frames = problem.frames, classes = problem.classes;
  const long double *logs = log_emissions(problem);
  ctc_answer answer = empty_answer(problem);
  long double *alpha = answer.log_alpha = NEW(long double, frames *states);
  long double *beta = answer.log_beta = NEW(long double, frames *states);
  for (int64_t t = 0; t < frames; t++)
    for (int64_t s = 0; s < states; s++) {
      alpha[t * states + s] =
          arriving(problem, alpha, t, s) + logs[t * classes + class_of_state(problem, s)];
      beta[(frames - 1 - t) * states + s] = departing(problem, beta, logs, frames - 1 - t, s);
    }
  long double total = frames == 0 && problem.labels == 0 ? 0 : -INFINITY;
  for (int64_t s = 0; frames > 0 && s < states; s++)
    total = log_add(total, alpha[s] + beta[s]);
  answer.loss = -total;

  for (int64_t t = 0; total > -INFINITY && t < frames; t++) {
    double *gradient = answer.gradient + t * classes;
    for (int64_t s = 0; s < states; s++) {
      long double rest = beta[t * states + s] - total, joint = alpha[t * states + s] + rest;
      double posterior = joint > -100 ? (double)expl(joint) : 0;
      answer.posteriors[t * classes + class_of_state(problem, s)] += posterior;
      gradient[class_of_state(problem, s)] -=
          problem.input == TOFRO_CTC_PROBS ? (double)expl(arriving(problem, alpha, t, s) + rest)
                                           : posterior;
    }
    for (int64_t k = 0; problem.input == TOFRO_CTC_LOGITS && k < classes; k++)
      gradient[k] += (double)expl(logs[t * classes + k]);
  }
  return answer;
}

static bool collapses_to_target(ctc_problem problem, const int64_t *path) {
  int64_t u = 0;
  for (int64_t t = 0; t < problem.frames; t++)
    if (path[t] != problem.blank && (t == 0 || path[t] != path[t - 1]) &&
        (u == problem.labels || problem.target[u++] != path[t]))
      return false;
  return u == problem.labels;
}

ctc_answer ctc_enumerate(ctc_problem problem) {
  const long double *logs = log_emissions(problem);
  ctc_answer answer = empty_answer(problem);
  int64_t *path = NEW(int64_t, problem.frames + 1);
  long double total = 0;
  while (path[problem.frames] == 0) {
    long double weight = collapses_to_target(problem, path);
    for (int64_t t = 0; weight > 0 && t < problem.frames; t++)
      weight *= expl(logs[t * problem.classes + path[t]]);
    total += weight;
    for (int64_t t = 0; t < problem.frames; t++)
      answer.posteriors[t * problem.classes + path[t]] += (double)weight;
    for (int64_t t = 0; ++path[t] == problem.classes && t < problem.frames; t++)
      path[t] = 0;
  }
  for (int64_t i = 0; total > 0 && i < problem.frames * problem.classes; i++)
    answer.posteriors[i] /= (double)total;
  answer.loss = -logl(total);
  return answer;
}

tofro_ctc_batch ctc_batch_of(ctc_problem problem, tofro_dtype dtype) {
  int64_t count = problem.frames * problem.classes;
  tofro_ctc_batch batch = {.scores = problem.scores,
                           .dtype = dtype,
                           .input = problem.input,
                           .items = 1,
                           .frames = problem.frames,
                           .classes = problem.classes,
                           .strides = {count, problem.classes, 1},
                           .blank = problem.blank,
                           .targets = {problem.target, TOFRO_INT32},
                           .target_capacity = problem.labels};
  if (dtype == TOFRO_FLOAT32) {
    float *narrow = NEW(float, count);
    for (int64_t i = 0; i < count; i++)
      narrow[i] = (float)problem.scores[i];
    batch.scores = narrow;
  }
  return batch;
}
