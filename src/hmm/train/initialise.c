#include "hmm/train/initialise.h"

#include "base/random.h"

#include <stdlib.h>

static double *filled(pool *memory, int64_t count, double value) {
  double *values = POOL_ARRAY(memory, double, count);
  for (int64_t i = 0; values && i < count; i++)
    values[i] = value;
  return values;
}

// --- The summary ---

// One state with arbitrary valid parameters.
static tofro_status make_neutral_model(const tofro_hmm_spec *shape, pool *memory, tofro_hmm **model,
                                       tofro_error *error) {
  static const double one = 1;
  if (shape->states < 1 || shape->states > 1 << 15 || shape->emission_count < 1)
    return FAIL_INVALID(error, "a model to seed needs an emission and 1 to 2^15 states");
  tofro_emission *emissions =
      POOL_COPY(memory, tofro_emission, shape->emissions, shape->emission_count);
  for (int64_t f = 0; emissions && f < shape->emission_count; f++) {
    hmm_factor factor;
    TRY(tofro_factor_shape(&factor, &emissions[f], 1, memory, error));
    if (!family_of(&factor)->initialise)
      return FAIL_INVALID(error, "a %s emission has nothing to train", factor.spec.family);
    uint64_t random = 0;
    const double *ones = filled(memory, max64(factor.spec.columns, factor.spec.symbols), 1);
    double *parameters = POOL_ARRAY(memory, double, factor.parameter_count);
    if (memory->failed)
      break;
    family_of(&factor)->initialise(&factor, (hmm_seed){ones, 0, ones, ones, ones, &random},
                                   parameters);
    emissions[f].parameters = parameters;
  }
  if (memory->failed)
    return FAIL_NO_MEMORY(error);
  tofro_hmm_spec spec = {.states = 1,
                         .start = &one,
                         .matrix = &one,
                         .emissions = emissions,
                         .emission_count = shape->emission_count};
  return tofro_hmm_create(&spec, model, error);
}

// Fitting one state checks every value, and gives the frequencies of symbols.
static tofro_status fit_pooled(data_summary *summary, const tofro_hmm_data *data,
                               const tofro_options *options, tofro_error *error) {
  tofro_hmm *neutral;
  TRY(make_neutral_model(summary->shape, &summary->memory, &neutral, error));
  tofro_hmm_data unlabelled = *data;
  unlabelled.known_states = NULL;
  unlabelled.weights = NULL;
  double *statistics = POOL_ZEROS(&summary->memory, double, neutral->layout.size);
  tofro_status status =
      statistics ? tofro_hmm_accumulate(neutral, &unlabelled, statistics, NULL, options, error)
                 : FAIL_NO_MEMORY(error);
  if (status == TOFRO_OK)
    status = tofro_hmm_update(neutral, statistics, &(tofro_hmm_rules){.pseudocount = 1},
                              &summary->pooled, NULL, error);
  tofro_hmm_free(neutral);
  return status;
}

typedef struct {
  double first_value;
  int64_t row;
} drawn_row;

static int compare_rows(const void *left, const void *right) {
  const drawn_row *a = left, *b = right;
  return a->first_value != b->first_value
             ? (a->first_value > b->first_value) - (a->first_value < b->first_value)
             : (a->row > b->row) - (a->row < b->row);
}

// One row from each of `count` equal stretches. They are sorted, so that the seed for a small data
// set does not depend on the order of its sequences.
static void draw_rows(const tofro_hmm_data *data, drawn_row *rows, int64_t count) {
  uint64_t random = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t first = data->rows * i / count;
    int64_t row = first + random_below(&random, data->rows * (i + 1) / count - first);
    double value = tofro_data_value(data, row, 0);
    rows[i] = (drawn_row){isnan(value) ? INFINITY : value, row};
  }
  qsort(rows, (size_t)count, sizeof *rows, compare_rows);
}

// The mean and variance are of the whole column, since a sample may miss all its rare values.
static void describe_column(data_summary *summary, const tofro_hmm_data *data, int64_t column,
                            const drawn_row *rows) {
  double origin = NAN, count = 0, sum = 0, squares = 0;
  for (int64_t row = 0; row < data->rows; row++) {
    double value = tofro_data_value(data, row, column);
    if (isnan(value))
      continue;
    origin = count++ == 0 ? value : origin;
    sum += value - origin;
    squares += (value - origin) * (value - origin);
  }
  if (count == 0)
    return;
  double mean = summary->mean[column] = origin + sum / count;
  summary->variance[column] =
      tofro_variance_scale((squares - sum * sum / count) / count, mean, squares / count);
  double deviation = sqrt(summary->variance[column]);
  for (int64_t i = 0; i < summary->points.count; i++) {
    double value = tofro_data_value(data, rows[i].row, column);
    summary->points.values[column * summary->points.count + i] =
        isnan(value) ? 0 : (value - mean) / deviation;
  }
}

tofro_status tofro_summary_make(data_summary *summary, const tofro_hmm_spec *shape,
                                const tofro_hmm_data *data, const tofro_options *options,
                                tofro_error *error) {
  enum { FEWEST_POINTS = 2048, POINTS_PER_STATE = 32 };
  *summary = (data_summary){.shape = shape};
  TRY(fit_pooled(summary, data, options, error));
  if (data->rows == 0)
    return FAIL_INVALID(error, "there are no data to train on");
  pool *memory = &summary->memory;
  int64_t count = min64(data->rows, FEWEST_POINTS + POINTS_PER_STATE * shape->states);
  summary->points =
      (point_set){POOL_ZEROS(memory, double, count * data->columns), count, data->columns};
  summary->mean = filled(memory, data->columns, 0);
  summary->variance = filled(memory, data->columns, 1);
  summary->known_states = data->known_states ? POOL_ARRAY(memory, int32_t, count) : NULL;
  drawn_row *rows = POOL_ARRAY(memory, drawn_row, count);
  if (memory->failed)
    return FAIL_NO_MEMORY(error);
  draw_rows(data, rows, count);
  for (int64_t i = 0; data->known_states && i < count; i++)
    summary->known_states[i] = data->known_states[rows[i].row];
  for (int64_t f = 0; f < shape->emission_count; f++) {
    const hmm_factor *factor = &summary->pooled->factors[f];
    for (int64_t c = 0; factor->spec.symbols == 0 && c < factor->spec.columns; c++)
      describe_column(summary, data, factor->first_column + c, rows);
  }
  return TOFRO_OK;
}

void tofro_summary_free(data_summary *summary) {
  tofro_hmm_free(summary->pooled);
  tofro_pool_free(&summary->memory);
}

// --- A model from it ---

typedef struct {
  const data_summary *summary;
  pool memory;
  uint64_t random;
  bool thorough;
  clustering states;
} seeding;

// A state's points: those known to be in it if there are any, else those of its cluster, else all.
static point_set points_of_state(seeding *work, int32_t state) {
  point_set all = work->summary->points;
  const int32_t *choices[] = {work->summary->known_states, work->states.nearest};
  for (int choice = 0; choice < 2; choice++) {
    point_set own = {.columns = all.columns};
    for (int64_t i = 0; choices[choice] && i < all.count; i++)
      own.count += choices[choice][i] == state;
    if (own.count == 0)
      continue;
    double *next = own.values = POOL_ARRAY(&work->memory, double, own.count *own.columns);
    for (int64_t i = 0; own.values && i < all.count * all.columns; i++)
      if (choices[choice][i % all.count] == state)
        *next++ = all.values[i];
    return own;
  }
  return all;
}

static void seed_state(seeding *work, point_set points, const hmm_factor *factor,
                       double *parameters) {
  const data_summary *summary = work->summary;
  int64_t first = factor->first_column, columns = factor->spec.columns;
  point_set own = {points.values + first * points.count, points.count, columns};
  int64_t components = max64(factor->spec.components, 1);
  clustering parts =
      tofro_kmeans(own, components, work->thorough && components > 1, &work->random, &work->memory);
  if (work->memory.failed)
    return;
  for (int64_t i = 0; i < components * columns; i++)
    parts.centres[i] = summary->mean[first + i % columns] +
                       parts.centres[i] * sqrt(summary->variance[first + i % columns]);
  hmm_seed seed = {parts.centres,           columns,
                   summary->mean + first,   summary->variance + first,
                   factor->spec.parameters, &work->random};
  family_of(factor)->initialise(factor, seed, parameters);
}

static const tofro_emission *seed_emissions(seeding *work) {
  const tofro_hmm *pooled = work->summary->pooled;
  int64_t states = work->summary->shape->states, factors = pooled->spec.emission_count;
  tofro_emission *emissions =
      POOL_COPY(&work->memory, tofro_emission, pooled->spec.emissions, factors);
  for (int64_t f = 0; emissions && f < factors; f++)
    emissions[f].parameters =
        POOL_ARRAY(&work->memory, double, states * pooled->factors[f].parameter_count);
  for (int32_t state = 0; state < states && !work->memory.failed; state++) {
    point_set points = points_of_state(work, state);
    for (int64_t f = 0; f < factors && !work->memory.failed; f++)
      seed_state(work, points, &pooled->factors[f],
                 (double *)emissions[f].parameters + state * pooled->factors[f].parameter_count);
  }
  return emissions;
}

tofro_status tofro_summary_seed(const data_summary *summary, uint64_t seed, int64_t restart,
                                tofro_hmm **model, tofro_error *error) {
  int64_t states = summary->shape->states;
  seeding work = {.summary = summary,
                  .random = random_branch(seed, (uint64_t)restart),
                  .thorough = restart == 0};
  work.states = tofro_kmeans(summary->points, states, work.thorough, &work.random, &work.memory);
  // States are seeded as lasting, by an amount that differs from restart to restart.
  double leave = work.thorough ? 0.1 : pow(0.01, random_uniform(&work.random));
  double *matrix = filled(&work.memory, states * states, leave / (double)states);
  for (int64_t k = 0; matrix && k < states; k++)
    matrix[k * states + k] += 1 - leave;
  tofro_hmm_spec spec = {.states = states,
                         .names = summary->shape->names,
                         .start = filled(&work.memory, states, 1 / (double)states),
                         .matrix = matrix,
                         .emission_count = summary->shape->emission_count};
  spec.emissions = seed_emissions(&work);
  *model = NULL;
  tofro_status status =
      work.memory.failed ? FAIL_NO_MEMORY(error) : tofro_hmm_create(&spec, model, error);
  tofro_pool_free(&work.memory);
  return status;
}

tofro_status tofro_hmm_initialise(const tofro_hmm_spec *shape, const tofro_hmm_data *data,
                                  uint64_t seed, tofro_hmm **model, const tofro_options *options,
                                  tofro_error *error) {
  data_summary summary;
  *model = NULL;
  tofro_status status = tofro_summary_make(&summary, shape, data, options, error);
  if (status == TOFRO_OK)
    status = tofro_summary_seed(&summary, seed, 0, model, error);
  tofro_summary_free(&summary);
  return status;
}
