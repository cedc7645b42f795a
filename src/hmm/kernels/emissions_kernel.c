// From a block of the caller's data to rows of emissions, and from its posteriors to the emissions'
// statistics. Compiled per instruction set.
#include "hmm/families/lanes.h"
#include "hmm/kernels/terms.h"
#include "simd/convert.h"

static void note_invalid(hmm_block *block, int64_t row, int64_t column) {
  if (block->invalid_row < 0 || block->first + row < block->invalid_row) {
    block->invalid_row = block->first + row;
    block->invalid_column = column;
  }
}

static const void *first_value(const hmm_block *block, int64_t column) {
  const tofro_hmm_data *data = block->data;
  return (const char *)data->values +
         (block->first * data->columns + column) * (int64_t)tofro_dtype_size(data->dtype);
}

// --- Symbols, straight from the model's table ---

// Sets the offsets from codes of any integer type. Returns whether all are below `limit`.
INLINE bool offsets_from_codes(hmm_block *block, tofro_dtype dtype, uint64_t limit) {
  const tofro_integers values = {first_value(block, 0), dtype};
  const int32_t *code_of_letter = block->data->encoding == TOFRO_LETTERS
                                      ? block->model->factors->alphabet.code_of_letter
                                      : NULL;
  const int64_t padded = block->model->padded, count = block->count;
  int64_t *restrict offset = block->offset;
  uint64_t largest = 0;
  for (int64_t t = 0; t < count; t++) {
    int64_t value = integer_at(values, t);
    uint64_t code =
        (uint64_t)(dtype == TOFRO_UINT8 && code_of_letter ? code_of_letter[value] : value);
    largest = code > largest ? code : largest;
    offset[t] = (int64_t)((uint64_t)(uint32_t)code * (uint32_t)padded);
  }
  return largest < limit;
}

static bool offsets_from_integers(hmm_block *block) {
  const hmm_alphabet *alphabet = &block->model->factors->alphabet;
  uint64_t limit =
      (uint64_t)(block->data->encoding == TOFRO_NUMBERS ? alphabet->symbols : alphabet->codes);
  switch (block->data->dtype) {
  case TOFRO_UINT8:
    return offsets_from_codes(block, TOFRO_UINT8, limit);
  case TOFRO_INT32:
    return offsets_from_codes(block, TOFRO_INT32, limit);
  case TOFRO_INT64:
    return offsets_from_codes(block, TOFRO_INT64, limit);
  default:
    return false;
  }
}

// --- Any family ---

static hmm_columns columns_of(const hmm_block *block, const hmm_factor *factor) {
  hmm_columns columns = block->columns;
  columns.values += factor->first_column * columns.stride;
  return columns;
}

static void read_column(const hmm_block *block, int64_t column, double *values) {
  const tofro_hmm_data *data = block->data;
  if (data->encoding == TOFRO_LETTERS) {
    const uint8_t *letters = first_value(block, 0);
    for (int64_t t = 0; t < block->count; t++)
      values[t] = block->model->factors->alphabet.code_of_letter[letters[t]];
  } else {
    reals_read(values, first_value(block, column), data->dtype, data->columns, block->count);
  }
  // As far as a view of the last row alone could read.
  for (int64_t t = block->count; t < min64(block->count + LANES, block->columns.stride); t++)
    values[t] = values[0];
}

static void read_columns(hmm_block *block) {
  const tofro_hmm *model = block->model;
  hmm_columns *columns = &block->columns;
  double *values = (double *)columns->values;
  columns->count = round_up(block->count, LANES);
  unsigned missing = 0;
  for (int64_t c = 0; c < model->columns; c++) {
    read_column(block, c, values + c * columns->stride);
    for (int64_t t = 0; t < columns->count; t += LANES)
      missing |= mask_bits(is_missing(column_load(*columns, c, t)));
  }
  columns->has_missing = missing != 0;

  bool valid = true;
  for (const hmm_factor *factor = model->factors;
       factor < model->factors + model->spec.emission_count; factor++)
    for (int64_t c = 0; c < factor->spec.columns; c++) {
      int64_t row = factor->family[block->isa]->find_invalid(factor, columns_of(block, factor), c);
      if (row >= 0)
        note_invalid(block, row, factor->first_column + c);
      valid &= row < 0;
    }
  columns->has_missing |= !valid;
  for (int64_t i = 0; !valid && i < model->columns * columns->stride; i++)
    values[i] = NAN;
}

static void rule_out_other_states(const hmm_block *block) {
  const tofro_hmm *model = block->model;
  for (int64_t t = 0; t < block->count; t++) {
    int32_t known = block->data->known_states[block->first + t];
    for (int64_t node = 0; known >= 0 && node < model->emitting; node++)
      if (node != model->node_of[known])
        block->log_density[node * block->columns.stride + t] = -INFINITY;
  }
}

static void compute_log_densities(hmm_block *block) {
  const tofro_hmm *model = block->model;
  const int64_t stride = block->columns.stride, count = block->columns.count;
  const int64_t states = model->emitting;
  double *log_density = block->log_density;
  for (int64_t node = 0; node < states; node++)
    for (int64_t t = 0; t < count; t += LANES)
      vec_store(log_density + node * stride + t, vec_splat(0));
  for (int64_t f = 0; f < model->spec.emission_count; f++) {
    const hmm_factor *factor = &model->factors[f];
    factor->family[block->isa]->add_log_density(factor, columns_of(block, factor), log_density);
  }
  if (block->data->known_states)
    rule_out_other_states(block);

  vec sum = {0};
  for (int64_t t = 0; t < count; t += LANES) {
    vec peak = vec_load(log_density + t);
    for (int64_t node = 1; node < states; node++)
      peak = vec_max(peak, vec_load(log_density + node * stride + t));
    peak = vec_select(vec_less(vec_splat(-INFINITY), peak), peak, vec_splat(0));
    vec_store(block->peaks + t, peak);
    sum += vec_load_first(block->peaks + t, min64(LANES, block->count - t), vec_splat(0));
  }
  block->log_scale = vec_sum(sum);
}

static void load(hmm_block *block, int64_t first, int64_t count) {
  block->first = first;
  block->count = count;
  block->log_scale = 0;
  block->forms_ready = block->from_table ? ~0U : 0;
  if (block->from_table && offsets_from_integers(block))
    return;
  read_columns(block);
  if (!block->from_table) {
    compute_log_densities(block);
    return;
  }
  const tofro_hmm *model = block->model;
  for (int64_t t = 0; t < count; t++) {
    double code = block->columns.values[t];
    block->offset[t] =
        (isnan(code) ? model->factors->alphabet.codes : (int64_t)code) * model->padded;
  }
}

// Writes a tile with time in the lanes as rows, with nodes in the lanes.
INLINE void store_transposed(double *rows, int64_t stride, vec tile[LANES]) {
  vec_transpose(tile);
  UNROLL
  for (int i = 0; i < LANES; i++)
    vec_store(rows + i * stride, tile[i]);
}

INLINE vec plain_emission(vec log_density, vec peak) {
  return vec_select(vec_less(vec_splat(-INFINITY), log_density),
                    vec_max(vec_exp(log_density - peak), vec_splat(PLAIN_FLOOR)), vec_splat(0));
}

INLINE void make_form(const hmm_block *block, emission_form form) {
  const int64_t states = block->model->emitting, padded = block->model->padded;
  const int64_t stride = block->stride, column_stride = block->columns.stride;
  const weight_forms out = block->emissions;
  const double *log_density = block->log_density, *peaks = block->peaks;
  for (int64_t t = 0, count = block->count; t < count; t += LANES)
    for (int64_t first = 0; first < padded; first += LANES) {
      vec peak = vec_load(peaks + t), tile[LANES], exponents[LANES];
      UNROLL
      for (int i = 0; i < LANES; i++) {
        wide value = {vec_splat(form == FORM_LOG ? -INFINITY : form == FORM_WIDE),
                      vec_splat(ZERO_EXPONENT)};
        if (first + i < states) {
          vec own = vec_load(log_density + (first + i) * column_stride + t);
          if (form == FORM_WIDE)
            value = wide_exp(own, peak);
          else if (form == FORM_PLAIN)
            value.mantissa = plain_emission(own, peak);
          else
            value.mantissa = (own - peak + VITERBI_GRID_SHIFT) - VITERBI_GRID_SHIFT;
        }
        tile[i] = value.mantissa;
        exponents[i] = value.exponent;
      }
      double *rows = form == FORM_WIDE ? out.mantissa : form == FORM_PLAIN ? out.plain : out.log;
      store_transposed(rows + t * stride + first, stride, tile);
      if (form == FORM_WIDE)
        store_transposed(out.exponent + t * stride + first, stride, exponents);
    }
}

static void need(hmm_block *block, emission_form form) {
  if (block->forms_ready & form)
    return;
  block->forms_ready |= form;
  if (form == FORM_PLAIN)
    make_form(block, FORM_PLAIN);
  else if (form == FORM_WIDE)
    make_form(block, FORM_WIDE);
  else
    make_form(block, FORM_LOG);
}

// --- Statistics ---

static void accumulate_symbols(const hmm_block *block, double weight, double *table) {
  const int64_t padded = block->model->padded, stride = block->stride, *offset = block->offset;
  const double *posteriors = block->posteriors;
  for (int64_t t = 0, count = block->count; t < count; t++)
    for (int64_t node = 0; node < padded; node += LANES) {
      double *total = table + offset[t] + node;
      vec_store(total, vec_load(total) + vec_load(posteriors + t * stride + node) * weight);
    }
}

// Puts the weighted posteriors, with time in the lanes, where the log-densities were.
static void transpose_posteriors(const hmm_block *block, double weight) {
  const int64_t stride = block->stride, column_stride = block->columns.stride;
  for (int64_t t = 0; t < block->count; t += LANES)
    for (int64_t first = 0; first < block->model->emitting; first += LANES) {
      vec tile[LANES];
      UNROLL
      for (int i = 0; i < LANES; i++)
        tile[i] = t + i < block->count
                      ? vec_load(block->posteriors + (t + i) * stride + first) * weight
                      : vec_splat(0);
      store_transposed(block->log_density + first * column_stride + t, column_stride, tile);
    }
}

static void accumulate(hmm_block *block, double weight, hmm_totals totals) {
  if (block->from_table) { // the visits follow from that table's totals
    accumulate_symbols(block, weight, totals.emissions);
    return;
  }
  const tofro_hmm *model = block->model;
  transpose_posteriors(block, weight);
  for (int64_t node = 0; node < model->emitting; node++) {
    const double *weights = block->log_density + node * block->columns.stride;
    double visits = sum_of(weights, block->columns.count);
    totals.visits[node] += visits;
    for (int64_t f = 0; visits != 0 && f < model->spec.emission_count; f++) {
      const hmm_factor *factor = &model->factors[f];
      if (factor->statistic_count > 0)
        factor->family[block->isa]->accumulate(factor, node, columns_of(block, factor), weights,
                                               totals.emissions + factor->first_statistic +
                                                   node * factor->statistic_count);
    }
  }
}

const hmm_emissions_kernel FOR_THIS_ISA(tofro_hmm_emissions) = {load, need, accumulate};
