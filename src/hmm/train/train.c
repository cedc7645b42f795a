// Baum-Welch to convergence, from a given model or from several seeded ones.
#include "hmm/train/initialise.h"

#include <stdlib.h>

// Progress through all the restarts, in units of the work of one row in one state.
typedef struct {
  const tofro_hmm_data *data;
  tofro_hmm_training training;
  tofro_options inner; // for each pass over the data
  progress_meter meter;
  double weighted_rows;
} fit_job;

typedef struct {
  fit_job *job;
  int worker;
} pass_watcher;

// Lets the caller stop a long pass.
static bool pass_goes_on(void *context, double fraction) {
  const pass_watcher *watcher = context;
  (void)fraction;
  return tofro_parallel_poll(&watcher->job->meter, watcher->worker);
}

static int64_t iteration_work(const fit_job *job, int64_t states) {
  return (job->data->rows + 1000) * (states + 64);
}

static tofro_status start_job(fit_job *job, const tofro_hmm_data *data,
                              const tofro_hmm_training *training, const tofro_options *options,
                              tofro_error *error) {
  *job = (fit_job){.data = data, .meter = {.options = options}};
  if (training)
    job->training = *training;
  if (options)
    job->inner = *options;
  tofro_hmm_training *own = &job->training;
  if (own->max_iterations < 0 || own->restarts < 0 || isnan(own->tolerance))
    return FAIL_INVALID(error,
                        "iterations and restarts must not be negative, nor the tolerance NaN");
  own->max_iterations = own->max_iterations ? own->max_iterations : 1000;
  own->restarts = own->restarts ? own->restarts : 10;
  own->tolerance = own->tolerance != 0 ? own->tolerance : 1e-9;
  for (int64_t s = 0; s < (data->lengths ? data->sequences : 1); s++) {
    double weight = data->weights ? data->weights[s] : 1;
    if (!(weight >= 0))
      return FAIL_INVALID(error, "sequence %" PRId64 " has weight %g", s + 1, weight);
    job->weighted_rows += weight * (double)(data->lengths ? data->lengths[s] : data->rows);
  }
  return job->weighted_rows > 0 ? TOFRO_OK : FAIL_INVALID(error, "there are no data to train on");
}

int64_t tofro_hmm_free_parameters(const tofro_hmm *model, unsigned frozen) {
  const tofro_hmm_spec *spec = &model->spec;
  int64_t starts = -1, exits = -spec->states, emissions = 0;
  for (int64_t k = 0; k < spec->states; k++) {
    starts += spec->start[k] > 0;
    exits += spec->end && spec->end[k] > 0;
  }
  for (int64_t e = 0; e < spec->edge_count; e++)
    exits += spec->edges[e].probability > 0;
  for (const hmm_factor *factor = model->factors; factor < model->factors + spec->emission_count;
       factor++)
    emissions += factor->free_parameters - (frozen & TOFRO_FREEZE_MEANS ? factor->free_means : 0) -
                 (frozen & TOFRO_FREEZE_COVARIANCES ? factor->free_covariances : 0) -
                 (frozen & TOFRO_FREEZE_WEIGHTS ? factor->free_weights : 0);
  return (frozen & TOFRO_FREEZE_START ? 0 : starts) +
         (frozen & TOFRO_FREEZE_TRANSITIONS ? 0 : exits) +
         (frozen & TOFRO_FREEZE_EMISSIONS ? 0 : emissions);
}

// Replaces *model with better ones. It stops at a model that it has scored, so the report is true.
static tofro_status iterate(fit_job *job, int worker, tofro_hmm **model, double *statistics,
                            tofro_hmm_report *report, tofro_error *error) {
  const tofro_hmm_training *training = &job->training;
  pass_watcher watcher = {job, worker};
  tofro_options options = job->inner;
  options.progress = pass_goes_on;
  options.progress_context = &watcher;
  int64_t work = iteration_work(job, (*model)->spec.states);
  for (double before = -INFINITY;; report->iterations++) {
    tofro_hmm *next;
    memset(statistics, 0, (size_t)(*model)->layout.size * sizeof *statistics);
    TRY(tofro_hmm_accumulate(*model, job->data, statistics, NULL, &options, error));
    TRY(tofro_hmm_update(*model, statistics, &training->rules, &next, &report->step, error));
    report->log_likelihood = statistics[(*model)->layout.log_likelihood];
    report->converged = training->tolerance > 0 &&
                        report->step.objective - before < training->tolerance * job->weighted_rows;
    before = report->step.objective;
    if (report->converged || report->iterations == training->max_iterations) {
      tofro_hmm_free(next);
      int64_t skipped = min64(training->max_iterations - report->iterations, INT32_MAX / 64);
      tofro_parallel_advance(&job->meter, worker,
                             (int64_t)fmin((double)work * (double)skipped, 1e17));
      return TOFRO_OK;
    }
    tofro_hmm_free(*model);
    *model = next;
    if (!tofro_parallel_advance(&job->meter, worker, work))
      return FAIL_STOPPED(error);
  }
}

// Trains *model in place, and on failure frees it.
static tofro_status improve(fit_job *job, int worker, tofro_hmm **model, tofro_hmm_report *report,
                            tofro_error *error) {
  // Edges that training brings to 0 were free too, so this is asked of the starting model.
  *report = (tofro_hmm_report){.free_parameters =
                                   tofro_hmm_free_parameters(*model, job->training.rules.frozen)};
  double *statistics = malloc((size_t)(*model)->layout.size * sizeof *statistics);
  tofro_status status =
      statistics ? iterate(job, worker, model, statistics, report, error) : FAIL_NO_MEMORY(error);
  free(statistics);
  report->aic = 2 * (double)report->free_parameters - 2 * report->log_likelihood;
  report->bic =
      log(job->weighted_rows) * (double)report->free_parameters - 2 * report->log_likelihood;
  if (status != TOFRO_OK) {
    tofro_hmm_free(*model);
    *model = NULL;
  }
  return status;
}

tofro_status tofro_hmm_train(const tofro_hmm *start, const tofro_hmm_data *data,
                             const tofro_hmm_training *training, tofro_hmm **trained,
                             tofro_hmm_report *report, const tofro_options *options,
                             tofro_error *error) {
  fit_job job;
  tofro_hmm_report unwanted;
  *trained = NULL;
  TRY(start_job(&job, data, training, options, error));
  job.meter.total =
      (double)job.training.max_iterations * (double)iteration_work(&job, start->spec.states);
  TRY(tofro_hmm_create(&start->spec, trained, error));
  return improve(&job, 0, trained, report ? report : &unwanted, error);
}

// --- Restarts ---

typedef struct {
  tofro_hmm *model;
  tofro_hmm_report report;
  int64_t restart;
  tofro_status status;
  tofro_error error;
} attempt;

typedef struct {
  fit_job job;
  data_summary summary;
  attempt *best; // per thread
} restarts_job;

// A failure comes first, so that it is reported. A variance at the floor is a state that has shrunk
// onto a few points, which buys likelihood and means nothing.
static bool comes_before(const attempt *a, const attempt *b) {
  if (a->status != TOFRO_OK || b->status != TOFRO_OK)
    return b->status == TOFRO_OK;
  if (!a->model || !b->model)
    return a->model;
  if (a->report.step.floored != b->report.step.floored)
    return b->report.step.floored;
  if (a->report.step.objective != b->report.step.objective)
    return a->report.step.objective > b->report.step.objective;
  return a->restart < b->restart;
}

static void keep_better(attempt *best, attempt *other) {
  bool replaces = comes_before(other, best);
  tofro_hmm_free(replaces ? best->model : other->model);
  if (replaces)
    *best = *other;
}

static void restart_task(void *context, int64_t restart, int worker) {
  restarts_job *work = context;
  if (work->best[worker].status != TOFRO_OK)
    return;
  attempt next = {.restart = restart};
  next.status = tofro_summary_seed(&work->summary, work->job.training.seed, restart, &next.model,
                                   &next.error);
  if (next.status == TOFRO_OK)
    next.status = improve(&work->job, worker, &next.model, &next.report, &next.error);
  keep_better(&work->best[worker], &next);
}

static tofro_status run_restarts(restarts_job *work, attempt *best, tofro_error *error) {
  fit_job *job = &work->job;
  int threads = tofro_parallel_threads(&job->inner);
  // Threads go to the restarts, unless that would leave some idle.
  if (job->training.restarts >= threads)
    job->inner.threads = 1;
  else
    threads = 1;
  job->meter.total = (double)job->training.restarts * (double)job->training.max_iterations *
                     (double)iteration_work(job, work->summary.shape->states);
  work->best = POOL_ZEROS(&work->summary.memory, attempt, threads);
  if (!work->best)
    return FAIL_NO_MEMORY(error);
  tofro_parallel_for(threads, job->training.restarts, restart_task, work);
  for (int i = 0; i < threads; i++)
    keep_better(best, &work->best[i]);
  if (best->status != TOFRO_OK && error)
    *error = best->error;
  return best->status;
}

tofro_status tofro_hmm_fit(const tofro_hmm_spec *shape, const tofro_hmm_data *data,
                           const tofro_hmm_training *training, tofro_hmm **trained,
                           tofro_hmm_report *report, const tofro_options *options,
                           tofro_error *error) {
  restarts_job work;
  attempt best = {0};
  *trained = NULL;
  TRY(start_job(&work.job, data, training, options, error));
  tofro_status status = tofro_summary_make(&work.summary, shape, data, options, error);
  if (status == TOFRO_OK)
    status = run_restarts(&work, &best, error);
  tofro_summary_free(&work.summary);
  if (status != TOFRO_OK)
    return status;
  if (report)
    *report = best.report;
  if (data->known_states) {
    *trained = best.model;
    return TOFRO_OK;
  }
  status = tofro_hmm_sort_states(best.model, trained, error);
  tofro_hmm_free(best.model);
  return status;
}
