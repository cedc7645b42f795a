// tofro hmm sample
#include "commands.h"
#include "output.h"
#include "read/json.h"
#include "rows.h"

typedef struct {
  tofro_hmm *model;
  const tofro_hmm_spec *spec;
  int64_t columns;
  int64_t sequence, first_row;
  double *values;
  int32_t *states;
} drawn_rows;

static void fill_row(const void *context, int64_t index, row_cells *into) {
  const drawn_rows *drawn = context;
  const tofro_hmm_spec *spec = drawn->spec;
  const double *value = drawn->values + index * drawn->columns;
  row_add_integer(into, drawn->sequence);
  row_add_integer(into, drawn->first_row + index + 1);
  row_add_text(into, spec->names[drawn->states[index]]);
  for (const tofro_emission *each = spec->emissions; each < spec->emissions + spec->emission_count;
       each++)
    for (int64_t c = 0; c < each->columns; c++, value++)
      if (each->alphabet)
        row_add_text(into, each->alphabet[(int64_t)*value]);
      else
        row_add_number(into, *value);
}

static row_writer begin_rows(const command_line *line, const data_request *request) {
  row_writer rows = rows_begin(line);
  rows_add_column(&rows, "sequence");
  rows_add_column(&rows, "position");
  rows_add_column(&rows, "state");
  for (int64_t c = 0; c < request->columns; c++) {
    char name[32] = "value";
    if (request->columns > 1)
      snprintf(name, sizeof name, "value_%" PRId64, c + 1);
    rows_add_column(&rows, request->model_names.count ? request->model_names.items[c] : name);
  }
  return rows;
}

static void check_letters(const char *path, const drawn_rows *drawn) {
  const tofro_emission *emission = drawn->spec->emissions;
  bool letters = drawn->columns == 1 && emission->alphabet;
  for (int64_t i = 0; letters && i < emission->symbols; i++)
    letters = strlen(emission->alphabet[i]) == 1 && !strchr(">; \t\r\n", *emission->alphabet[i]);
  if (!letters)
    fail(path, "FASTA needs a categorical model whose symbols are single letters");
}

enum { LINE_LETTERS = 60 };

static void write_letters(const drawn_rows *drawn, int64_t count, buffer *pending) {
  if (drawn->first_row == 0)
    tofro_buffer_print(pending, ">%" PRId64 "\n", drawn->sequence);
  for (int64_t t = 0; t < count; t++) {
    buffer_add_byte(pending, *drawn->spec->emissions->alphabet[(int64_t)drawn->values[t]]);
    if ((t + 1) % LINE_LETTERS == 0 || t + 1 == count)
      buffer_add_byte(pending, '\n');
  }
  output_flush(pending);
}

static void run_sample(const command_line *line) {
  enum { FASTA = 3, USUAL_LENGTH = 100, LONGEST_TO_END = 100000000 };
  bool as_fasta =
      option_choice(line, "format", (const char *[]){"tsv", "csv", "json", "fasta", NULL}) == FASTA;
  const char *path = line->operands[0];
  drawn_rows drawn = {.model = read_model(path)};
  drawn.spec = tofro_hmm_describe(drawn.model);
  data_request request = hmm_request(line, drawn.model);
  drawn.columns = request.columns;
  int64_t length =
      option_integer(line, "length", drawn.spec->end ? LONGEST_TO_END : USUAL_LENGTH, 0);
  int64_t sequences = option_integer(line, "sequences", 1, 0),
          room = LINE_LETTERS * divide_up(4096, drawn.columns);
  tofro_hmm_sampler sampler = {.seed = (uint64_t)option_integer(line, "seed", 0, 0),
                               .trials = option_integer(line, "trials", 1, 1)};
  drawn.values = ALLOCATE(double, room *drawn.columns);
  drawn.states = ALLOCATE(int32_t, room);
  if (as_fasta)
    check_letters(path, &drawn);
  row_writer rows = as_fasta ? (row_writer){0} : begin_rows(line, &request);

  for (drawn.sequence = 1; drawn.sequence <= sequences; drawn.sequence++) {
    sampler.begun = false;
    drawn.first_row = 0;
    do {
      int64_t count;
      CHECK(path, tofro_hmm_sample(drawn.model, &sampler, min64(room, length - drawn.first_row),
                                   drawn.values, drawn.states, &count, &error));
      if (as_fasta)
        write_letters(&drawn, count, &rows.pending);
      else
        rows_write(&rows, count, fill_row, &drawn);
      drawn.first_row += count;
    } while (sampler.begun && drawn.first_row < length);
    if (sampler.begun && drawn.spec->end && !option_text(line, "length"))
      fail(path, "a sequence has not ended after %d steps; give --length", LONGEST_TO_END);
  }
  if (!as_fasta)
    rows_end(&rows);
}

static const option options[] = {
    {"length", "N", "stop after this many steps (default: at the end state, or else 100)"},
    {"sequences", "N", "draw this many (default 1)"},
    {"trials", "N", "multinomial: the trials in each step (default 1)"},
    {"seed", "N", "the random seed (default 0)"},
    {"format", "NAME", "tsv (default), csv, json or fasta"},
    {0}};

const command hmm_sample_command = {"hmm", "sample", "MODEL",    "Sequences drawn from the model.",
                                    1,     1,        run_sample, {options, row_options}};
