// What a model asks of the files that are read for it.
#include "commands.h"

const option hmm_input_options[] = {
    {"columns", "A,B",
     "a table's columns, by name or number (default: the model's, or those that fit)"},
    HEADER_OPTION,
    {"group-by", "COLUMN", "make a sequence of each value in this column"},
    {"split-n", "LENGTH", "cut sequences at runs of this many Ns, and leave those out"},
    {0}};

static const tofro_emission *emission_of(const tofro_hmm *model, int64_t column) {
  const tofro_hmm_spec *spec = tofro_hmm_describe(model);
  const tofro_emission *emission = spec->emissions;
  for (; column >= emission->columns && emission + 1 < spec->emissions + spec->emission_count;
       emission++)
    column -= emission->columns;
  return emission;
}

static bool has_symbols(const void *model, int64_t column) {
  return emission_of(model, column)->symbols > 0;
}

static int64_t symbol_code(const void *model, int64_t column, const char *text, bool learn) {
  (void)learn;
  return tofro_hmm_symbol_code(model, column, text);
}

static int64_t state_number(const void *model, const char *name) {
  const tofro_hmm_spec *spec = tofro_hmm_describe(model);
  for (int64_t k = 0; k < spec->states; k++)
    if (strcmp(spec->names[k], name) == 0)
      return k;
  return -1;
}

data_request hmm_request(const command_line *line, const tofro_hmm *model) {
  data_request request = {.names = option_list(line, "columns"),
                          .keep = option_list(line, "keep"),
                          .group_by = option_text(line, "group-by"),
                          .known = option_text(line, "known"),
                          .weights = option_text(line, "weights"),
                          .header = header_option(line),
                          .split_gaps = option_integer(line, "split-n", 0, 1),
                          .options = line->library,
                          .has_symbols = has_symbols,
                          .symbol_code = symbol_code,
                          .state_number = state_number,
                          .context = model};
  if (!model)
    return request;
  const tofro_hmm_spec *spec = tofro_hmm_describe(model);
  buffer names = {0};
  for (const tofro_emission *each = spec->emissions; each < spec->emissions + spec->emission_count;
       each++) {
    request.columns += each->columns;
    buffer_add(&names, each->column_names,
               each->column_names ? (size_t)each->columns * sizeof(char *) : 0);
  }
  request.model_names.items = have(tofro_buffer_text(&names));
  request.model_names.count = BUFFER_COUNT(&names, char *) == request.columns ? request.columns : 0;
  return request;
}

void hmm_read_inputs(const command_line *line, int first, const data_request *request,
                     batch_user *use, void *context) {
  for (int i = first; i < line->operand_count; i++)
    read_observations(line->operands[i], request, use, context);
}
