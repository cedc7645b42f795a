// The M-step: from a model and its statistics to the next model.
#include "hmm/model.h"

typedef struct {
  const tofro_hmm *model;
  const double *statistics;
  const tofro_hmm_rules *rules;
  pool memory;
  tofro_hmm_spec next;
  bool *unused;      // per emitting node
  double negligible; // a count that is as good as none
  tofro_hmm_step step;
} m_step;

// One distribution whose zeros stay zeros, gathered from wherever its entries are.
typedef struct {
  double **entries;
  double *probabilities, *counts, *prior;
  int64_t count;
} sparse_row;

static void row_add(sparse_row *row, double *entry, double count, double prior) {
  if (*entry == 0)
    return;
  row->entries[row->count] = entry;
  row->probabilities[row->count] = *entry;
  row->counts[row->count] = count;
  row->prior[row->count++] = prior;
}

static void row_update(m_step *work, sparse_row *row) {
  double total = 0;
  for (int64_t i = 0; i < row->count; i++)
    total += row->counts[i];
  work->step.objective +=
      tofro_distribution_update(row->probabilities, total > work->negligible ? row->counts : NULL,
                                row->count, row->prior, work->rules->pseudocount);
  for (int64_t i = 0; i < row->count; i++)
    *row->entries[i] = row->probabilities[i];
  row->count = 0;
}

static void update_topology(m_step *work) {
  const tofro_hmm *model = work->model;
  const tofro_hmm_spec *spec = &model->spec;
  const tofro_hmm_rules *rules = work->rules;
  const double *statistics = work->statistics;
  pool *memory = &work->memory;
  int64_t states = spec->states;
  double *start = POOL_COPY(memory, double, spec->start, states);
  double *end = spec->end ? POOL_COPY(memory, double, spec->end, states) : NULL;
  tofro_edge *edges = POOL_COPY(memory, tofro_edge, spec->edges, spec->edge_count);
  sparse_row row = {.entries = POOL_ARRAY(memory, double *, states + 1)};
  row.probabilities = POOL_ARRAY(memory, double, states + 1);
  row.counts = POOL_ARRAY(memory, double, states + 1);
  row.prior = POOL_ARRAY(memory, double, states + 1);
  if (memory->failed)
    return;
  work->next.start = start;
  work->next.end = end;
  work->next.edges = edges;

  for (int64_t k = 0; !(rules->frozen & TOFRO_FREEZE_START) && k < states; k++)
    row_add(&row, &start[k], statistics[model->layout.starts + k], prior_at(rules->start_prior, k));
  row_update(work, &row);
  for (int64_t k = 0; !(rules->frozen & TOFRO_FREEZE_TRANSITIONS) && k < states; k++) {
    for (int64_t e = model->first_edge[k]; e < model->first_edge[k + 1]; e++)
      row_add(&row, &edges[e].probability, statistics[model->layout.transitions + e],
              prior_at(rules->transition_prior, k * states + edges[e].to));
    if (end)
      row_add(&row, &end[k], statistics[model->layout.ends + k], 0);
    row_update(work, &row);
  }
}

static void update_emissions(m_step *work) {
  const tofro_hmm *model = work->model;
  const tofro_hmm_rules *rules = work->rules;
  tofro_emission *emissions =
      POOL_COPY(&work->memory, tofro_emission, model->spec.emissions, model->spec.emission_count);
  work->next.emissions = emissions;
  for (int64_t f = 0; !(rules->frozen & TOFRO_FREEZE_EMISSIONS) && f < model->spec.emission_count;
       f++) {
    const hmm_factor *factor = &model->factors[f];
    hmm_update update = {.statistics =
                             work->statistics + model->layout.emissions + factor->first_statistic,
                         .unused = work->unused,
                         .rules = rules,
                         .memory = &work->memory};
    if (rules->emission_priors)
      update.prior = rules->emission_priors[f];
    update.parameters = POOL_COPY(&work->memory, double, factor->spec.parameters,
                                  factor->states * factor->parameter_count);
    if (work->memory.failed || !family_of(factor)->update)
      continue;
    work->step.objective += family_of(factor)->update(factor, &update);
    work->step.floored |= update.floored;
    emissions[f].parameters = update.parameters;
  }
}

static void find_unused_states(m_step *work) {
  const tofro_hmm *model = work->model;
  const double *visits = work->statistics + model->layout.visits;
  double total = 0;
  for (int64_t k = 0; k < model->spec.states; k++)
    total += work->statistics[model->layout.starts + k];
  work->negligible = 1e-15 * total / (double)model->spec.states;
  work->unused = POOL_ARRAY(&work->memory, bool, model->emitting);
  for (int64_t node = 0; work->unused && node < model->emitting; node++) {
    work->unused[node] = !(visits[model->state_of[node]] > work->negligible);
    work->step.unused_states += work->unused[node];
  }
}

static tofro_status check_inputs(const tofro_hmm *model, const double *statistics,
                                 const tofro_hmm_rules *rules, tofro_error *error) {
  if (model->spec.log_scores)
    return FAIL_INVALID(error, "a model of log-scores cannot be trained");
  if (!isfinite(rules->pseudocount) || !(rules->variance_floor >= 0 && rules->variance_floor <= 1))
    return FAIL_INVALID(error, "the pseudocount must be finite, and the variance floor 0 to 1");
  for (int64_t i = 0; i < model->layout.size; i++)
    if (!isfinite(statistics[i]))
      return FAIL_INVALID(error, "the statistics hold %g at index %" PRId64, statistics[i], i);
  return TOFRO_OK;
}

tofro_status tofro_hmm_update(const tofro_hmm *model, const double *statistics,
                              const tofro_hmm_rules *rules, tofro_hmm **updated,
                              tofro_hmm_step *step, tofro_error *error) {
  static const tofro_hmm_rules default_rules = {0};
  m_step work = {.model = model,
                 .statistics = statistics,
                 .rules = rules ? rules : &default_rules,
                 .next = model->spec,
                 .step = {.objective = statistics[model->layout.log_likelihood]}};
  *updated = NULL;
  TRY(check_inputs(model, statistics, work.rules, error));
  find_unused_states(&work);
  update_topology(&work);
  update_emissions(&work);
  tofro_status status =
      work.memory.failed ? FAIL_NO_MEMORY(error) : tofro_hmm_create(&work.next, updated, error);
  tofro_pool_free(&work.memory);
  if (step)
    *step = work.step;
  return status;
}
