// The emission side of making a model: its factors, their constants and the table of symbols.
#include "hmm/model.h"

tofro_status tofro_factor_shape(hmm_factor *factor, const tofro_emission *spec, int64_t states,
                                pool *memory, tofro_error *error) {
  enum { MOST_COLUMNS = 1 << 24 };
  *factor = (hmm_factor){.spec = *spec, .states = states};
  TRY(tofro_family_find(spec->family, &factor->family, error));
  factor->spec.family = family_of(factor)->name;
  factor->spec.alphabet = NULL;
  factor->spec.symbols = 0;
  if (family_of(factor)->has_alphabet) {
    TRY(tofro_alphabet_build(&factor->alphabet, spec->alphabet, spec->symbols, memory, error));
    factor->spec.alphabet = factor->alphabet.names;
    factor->spec.symbols = spec->symbols;
  }
  if (spec->columns < 1 || spec->columns > MOST_COLUMNS)
    return FAIL_INVALID(error, "a %s emission must have 1 to 2^24 columns, not %" PRId64,
                        spec->family, spec->columns);
  TRY(family_of(factor)->measure(factor, error));
  if (spec->column_names)
    factor->spec.column_names = tofro_names_copy(spec->column_names, spec->columns, memory);
  return memory->failed ? FAIL_NO_MEMORY(error) : TOFRO_OK;
}

static tofro_status prepare_factor(tofro_hmm *model, hmm_factor *factor, tofro_error *error) {
  if (factor->parameter_count == 0)
    return TOFRO_OK;
  if (!factor->spec.parameters)
    return FAIL_INVALID(error, "the %s parameters are NULL", factor->spec.family);
  double *parameters = tofro_pool_copy(&model->memory, factor->spec.parameters, factor->states,
                                       (size_t)factor->parameter_count * sizeof(double));
  factor->spec.parameters = parameters;
  factor->prepared = tofro_pool_take(&model->memory, factor->states,
                                     (size_t)factor->prepared_count * sizeof(double));
  if (model->memory.failed)
    return FAIL_NO_MEMORY(error);
  for (int64_t k = 0; k < factor->states; k++)
    if (family_of(factor)->prepare(factor, parameters + k * factor->parameter_count,
                                   factor->prepared + k * factor->prepared_count, error)) {
      tofro_error_prefix(error, "state '%s': ", model->spec.names[model->state_of[k]]);
      return TOFRO_INVALID;
    }
  return TOFRO_OK;
}

// With a row per code, and a last one for a missing value, emissions cost nothing per step.
static void build_symbol_table(tofro_hmm *model) {
  enum { MOST_ENTRIES = 1 << 22 };
  const hmm_factor *factor = &model->factors[0];
  int64_t codes = factor->alphabet.codes;
  if (model->spec.emission_count > 1 || codes == 0 || codes * model->padded > MOST_ENTRIES)
    return;
  model->symbol_table = tofro_weights_take(&model->memory, (codes + 1) * model->padded);
  for (int64_t code = 0; code <= codes && !model->memory.failed; code++)
    for (int64_t k = 0; k < model->emitting; k++)
      tofro_weights_set(
          model->symbol_table, code * model->padded + k,
          code < codes ? alphabet_probability(&factor->alphabet, factor_parameters(factor, k), code)
                       : 1);
}

tofro_status tofro_hmm_build_emissions(tofro_hmm *model, const tofro_hmm_spec *spec,
                                       tofro_error *error) {
  if (spec->emission_count < 1 || !spec->emissions)
    return FAIL_INVALID(error, "the model has no emission");
  tofro_emission *emissions = POOL_ARRAY(&model->memory, tofro_emission, spec->emission_count);
  model->factors = POOL_ARRAY(&model->memory, hmm_factor, spec->emission_count);
  if (model->memory.failed)
    return FAIL_NO_MEMORY(error);
  model->spec.emissions = emissions;
  model->spec.emission_count = spec->emission_count;

  tofro_hmm_statistics_layout *layout = &model->layout;
  layout->starts = layout->log_likelihood + 1;
  layout->ends = layout->starts + spec->states;
  layout->visits = layout->ends + spec->states;
  layout->transitions = layout->visits + spec->states;
  layout->size = layout->emissions = layout->transitions + model->spec.edge_count;
  for (int64_t f = 0; f < spec->emission_count; f++) {
    hmm_factor *factor = &model->factors[f];
    TRY(tofro_factor_shape(factor, &spec->emissions[f], model->emitting, &model->memory, error));
    TRY(prepare_factor(model, factor, error));
    emissions[f] = factor->spec;
    factor->first_column = model->columns;
    model->columns += factor->spec.columns;
    factor->first_statistic = layout->size - layout->emissions;
    layout->size += factor->states * factor->statistic_count;
  }
  build_symbol_table(model);
  return model->memory.failed ? FAIL_NO_MEMORY(error) : TOFRO_OK;
}

int64_t tofro_hmm_parameter_count(const tofro_hmm *model, int64_t emission) {
  return model->factors[emission].parameter_count;
}

int64_t tofro_hmm_symbol_code(const tofro_hmm *model, int64_t column, const char *symbol) {
  for (int64_t f = 0; f < model->spec.emission_count; f++)
    if (model->factors[f].first_column == column && model->factors[f].alphabet.codes > 0)
      return tofro_alphabet_code(&model->factors[f].alphabet, symbol);
  return -1;
}

tofro_hmm_statistics_layout tofro_hmm_statistics(const tofro_hmm *model) { return model->layout; }
