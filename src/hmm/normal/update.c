// The M-step for normal components.
//
// Variances are maximised subject to a floor, which the old ones satisfy, so the objective cannot
// fall. The floor follows the data's own variance in each column.
#include "hmm/normal/matrix.h"
#include "hmm/normal/normal.h"

#define DEFAULT_VARIANCE_FLOOR 1e-10

// Components are numbered across all states here.
typedef struct {
  const hmm_factor *factor;
  hmm_update *step;
  int64_t n, components;
  double *floor;            // per column
  double *scatter, *counts; // of the group in hand, shaped like a covariance
  double *work;             // two covariances, or a count per component
} normal_update;

typedef struct {
  normal_component old;
  normal_statistics statistics;
  int64_t mean_at, covariance_at; // in the parameters and the priors
  bool unused;
} member;

static member member_at(const normal_update *update, int64_t index) {
  const hmm_factor *factor = update->factor;
  int64_t state = index / component_count(factor), k = index % component_count(factor);
  const double *statistics = update->step->statistics + state * factor->statistic_count;
  double state_weight = 0;
  for (int64_t other = 0; other < component_count(factor); other++)
    state_weight += *statistics_in(factor, statistics, other).weight;
  normal_statistics own = statistics_in(factor, statistics, k);
  return (member){component_of(factor, state, k), own,
                  state * factor->parameter_count + mean_offset(factor, k),
                  state * factor->parameter_count + covariance_offset(factor, k),
                  update->step->unused[state] || !(*own.weight > 1e-15 * state_weight)};
}

static int64_t diagonal_at(const normal_update *update, int64_t column) {
  return has_matrix(update->factor) ? column * update->n + column : column;
}

// The variance of a whole column follows from its components' statistics.
static double column_scale(const normal_update *update, int64_t c) {
  double count = 0, sum = 0, own_squares = 0, squares = 0;
  for (int64_t i = 0; i < update->components; i++) {
    member one = member_at(update, i);
    count += one.statistics.present[c];
    sum += one.statistics.present[c] * one.old.mean[c] + one.statistics.sum[c];
  }
  if (!(count > 0))
    return 1;
  for (int64_t i = 0; i < update->components; i++) {
    member one = member_at(update, i);
    double apart = one.old.mean[c] - sum / count;
    own_squares += one.statistics.squares[diagonal_at(update, c)];
    squares += apart * (2 * one.statistics.sum[c] + one.statistics.present[c] * apart);
  }
  return tofro_variance_scale((own_squares + squares) / count, sum / count, own_squares / count);
}

static double mean_weight(const normal_update *update, member one, int64_t c) {
  return prior_at(update->step->prior.weight, one.mean_at + (has_matrix(update->factor) ? 0 : c));
}

static double from_prior_mean(const normal_update *update, member one, const double *mean,
                              int64_t c) {
  return mean[c] - prior_at(update->step->prior.value, one.mean_at + c);
}

static void update_mean(const normal_update *update, member one) {
  for (int64_t c = 0; c < update->n; c++) {
    double weight = mean_weight(update, one, c), count = one.statistics.present[c] + weight;
    if (count > 0)
      update->step->parameters[one.mean_at + c] +=
          (one.statistics.sum[c] - weight * from_prior_mean(update, one, one.old.mean, c)) / count;
  }
}

// The prior's share of entry (i, j) of the scatter, for a given mean.
static double prior_scatter(const normal_update *update, member one, const double *mean, int64_t i,
                            int64_t j) {
  return mean_weight(update, one, i) * from_prior_mean(update, one, mean, i) *
         from_prior_mean(update, one, mean, j);
}

// Where entry (i, j), with j <= i, is in a covariance. Without a matrix, j is i.
static int64_t entry_at(const normal_update *update, int64_t i, int64_t j) {
  return has_matrix(update->factor) ? i * update->n + j : i % covariance_size(update->factor);
}

static void add_scatter(const normal_update *update, member one) {
  const double *mean = update->step->parameters + one.mean_at, *sum = one.statistics.sum;
  bool moved = !(is_mixture(update->factor) && update->step->rules->scatter_about_old_means);
  bool matrix = has_matrix(update->factor);
  for (int64_t i = 0; i < update->n; i++)
    for (int64_t j = matrix ? 0 : i; j <= i; j++) {
      double shift_i = moved ? mean[i] - one.old.mean[i] : 0, count = one.statistics.present[i];
      double shift_j = moved ? mean[j] - one.old.mean[j] : 0;
      update->scatter[entry_at(update, i, j)] +=
          one.statistics.squares[matrix ? i * update->n + j : i] - shift_i * sum[j] -
          shift_j * (sum[i] - count * shift_i) + prior_scatter(update, one, mean, i, j);
      update->counts[entry_at(update, i, j)] += count;
    }
}

static void set_variances(const normal_update *update, const double *old, double *variances) {
  int64_t size = covariance_size(update->factor);
  for (int64_t i = 0; i < size; i++) {
    double floor = update->floor[i], variance = update->scatter[i] / update->counts[i];
    for (int64_t c = 1; size == 1 && c < update->n; c++)
      floor = fmin(floor, update->floor[c]);
    floor = fmin(floor, old[i]);
    if (update->counts[i] > 0 && isfinite(variance)) {
      update->step->floored |= variance < floor;
      variances[i] = fmax(variance, floor);
    }
  }
}

// Whether matrix - share * floor is positive definite.
static bool clears_floor(const normal_update *update, const double *matrix, double share) {
  int64_t n = update->n;
  memcpy(update->work, matrix, (size_t)(n * n) * sizeof *matrix);
  for (int64_t c = 0; c < n; c++)
    update->work[c * n + c] -= share * update->floor[c];
  return tofro_matrix_cholesky(update->work, n, update->work);
}

static void scale_matrix(const normal_update *update, double *matrix, double share, bool up) {
  for (int64_t i = 0; i < update->n; i++)
    for (int64_t j = 0; j < update->n; j++) {
      double unit = share * (sqrt(update->floor[i]) * sqrt(update->floor[j]));
      matrix[i * update->n + j] *= up ? unit : 1 / unit;
    }
}

static void set_matrix(const normal_update *update, const double *old, double *covariance) {
  int64_t n = update->n;
  double *matrix = update->scatter, share = 1;
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j <= i; j++)
      matrix[j * n + i] = matrix[i * n + j] /= update->counts[i * n + j];
  if (!(update->counts[0] > 0))
    return;
  if (!clears_floor(update, matrix, 1)) {
    while (share > 1e-100 && !clears_floor(update, old, 0.99 * share))
      share /= 4;
    scale_matrix(update, matrix, share, false);
    tofro_matrix_raise_eigenvalues(matrix, n, update->work);
    scale_matrix(update, matrix, share, true);
    update->step->floored = true;
  }
  if (clears_floor(update, matrix, 0))
    memcpy(covariance, matrix, (size_t)(n * n) * sizeof *matrix);
}

// Members first to end - 1 share a covariance.
static void update_covariance(const normal_update *update, int64_t first, int64_t end) {
  int64_t size = covariance_size(update->factor);
  member head = member_at(update, first);
  for (int64_t i = 0; i < size; i++) {
    update->scatter[i] = prior_at(update->step->prior.value, head.covariance_at + i);
    update->counts[i] = prior_at(update->step->prior.weight,
                                 head.covariance_at + (has_matrix(update->factor) ? 0 : i));
  }
  bool used = false;
  for (int64_t i = first; i < end; i++) {
    used |= !member_at(update, i).unused;
    add_scatter(update, member_at(update, i));
  }
  double *covariance = update->step->parameters + head.covariance_at;
  if (used && has_matrix(update->factor))
    set_matrix(update, head.old.covariance, covariance);
  else if (used)
    set_variances(update, head.old.covariance, covariance);
  for (int64_t i = first + 1; i < end; i++)
    memcpy(update->step->parameters + member_at(update, i).covariance_at, covariance,
           (size_t)size * sizeof *covariance);
}

// Entry (i, j), with j <= i, of the inverse of a component's covariance.
static double precision_at(const normal_update *update, normal_component component, int64_t i,
                           int64_t j) {
  const double *whitening = component.constants.whitening;
  if (!has_matrix(update->factor))
    return whitening[i] * whitening[i];
  double sum = 0;
  for (int64_t k = i; k < update->n; k++)
    sum += whitening[k * update->n + i] * whitening[k * update->n + j];
  return sum;
}

// -(weight ln|covariance| + trace(scatter / covariance)) / 2, with the prior's scatter.
static double log_prior_of(const normal_update *update, member one, bool is_head) {
  const tofro_emission_prior prior = update->step->prior;
  bool matrix = has_matrix(update->factor);
  double sum = 0;
  for (int64_t i = 0; (prior.value || prior.weight) && i < update->n; i++) {
    // A spherical covariance has one entry for all the columns.
    bool own_entry = is_head && i < covariance_size(update->factor);
    if (own_entry)
      sum += prior_at(prior.weight, one.covariance_at + (matrix ? 0 : i)) * 2 *
             log(one.old.constants.root[diagonal_at(update, i)]);
    for (int64_t j = matrix ? 0 : i; j <= i; j++) {
      double scatter = prior_scatter(update, one, one.old.mean, i, j);
      if (own_entry)
        scatter += prior_at(prior.value, one.covariance_at + entry_at(update, i, j));
      sum += (j == i ? 1 : 2) * scatter * precision_at(update, one.old, i, j);
    }
  }
  return -sum / 2;
}

static double update_weights(const normal_update *update, double *counts) {
  const hmm_factor *factor = update->factor;
  double log_prior = 0;
  for (int64_t state = 0; state < factor->states; state++) {
    int64_t at = state * factor->parameter_count, components = factor->spec.components;
    for (int64_t k = 0; k < components; k++)
      counts[k] = *member_at(update, state * components + k).statistics.weight;
    log_prior += tofro_distribution_update(update->step->parameters + at,
                                           update->step->unused[state] ? NULL : counts, components,
                                           prior_from(update->step->prior.value, at), 0);
  }
  return log_prior;
}

double tofro_normal_update(const hmm_factor *factor, hmm_update *step) {
  int64_t size = covariance_size(factor);
  normal_update update = {.factor = factor,
                          .step = step,
                          .n = factor->spec.columns,
                          .components = factor->states * component_count(factor)};
  update.floor = POOL_ARRAY(step->memory, double, update.n);
  update.scatter = POOL_ARRAY(step->memory, double, size);
  update.counts = POOL_ARRAY(step->memory, double, size);
  update.work = POOL_ARRAY(step->memory, double, 2 * size + factor->spec.components);
  if (step->memory->failed)
    return 0;
  double share =
      step->rules->variance_floor > 0 ? step->rules->variance_floor : DEFAULT_VARIANCE_FLOOR;
  for (int64_t c = 0; c < update.n; c++)
    update.floor[c] = share * column_scale(&update, c);

  unsigned frozen = step->rules->frozen;
  int64_t group = 1;
  if (factor->spec.covariance == TOFRO_TIED)
    group = is_mixture(factor) ? factor->spec.components : factor->states;
  double log_prior = 0;
  for (int64_t i = 0; i < update.components; i++) {
    member one = member_at(&update, i);
    log_prior += log_prior_of(&update, one, i % group == 0);
    if (!(frozen & TOFRO_FREEZE_MEANS) && !one.unused)
      update_mean(&update, one);
  }
  for (int64_t i = 0; !(frozen & TOFRO_FREEZE_COVARIANCES) && i < update.components; i += group)
    update_covariance(&update, i, i + group);
  if (is_mixture(factor) && !(frozen & TOFRO_FREEZE_WEIGHTS))
    log_prior += update_weights(&update, update.work);
  return log_prior;
}
