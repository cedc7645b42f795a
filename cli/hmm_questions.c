// The commands that ask a model about data: score, forward, backward, posterior, filter and decode.
#include "commands.h"
#include "read/json.h"
#include "rows.h"
#include "tracks.h"

#include <limits.h>
#include <strings.h>

typedef struct {
  const command_line *line;
  tofro_hmm *model;
  const tofro_hmm_spec *spec;
  data_request request;
  row_writer rows;
  const observations *batch;

  // The rows being written: their sequence, its name as a cell, and where they are.
  int64_t sequence, sequence_start;
  buffer name;
  int64_t first_row;
  const double *values;

  tofro_hmm_table table;
  bool linear;
  bedgraph_writer bedgraph;

  tofro_hmm_decoder decoder;
  int64_t samples;
  uint64_t seed;
  tofro_integers path;
  buffer *state_cells;
  bed_writer bed;
  enum { UNDECIDED, AS_ROWS, AS_TRACK } layout;
} question;

static question begin_question(const command_line *line) {
  question asked = {.line = line, .model = read_model(line->operands[0])};
  asked.spec = tofro_hmm_describe(asked.model);
  asked.request = hmm_request(line, asked.model);
  return asked;
}

static bool format_is(const command_line *line, const char *name) {
  return option_text(line, "format") && strcasecmp(option_text(line, "format"), name) == 0;
}

// --- Scores ---

static void fill_score(const void *context, int64_t sequence, row_cells *into) {
  const question *asked = context;
  row_add_text(into, asked->batch->data.names[sequence]);
  if (asked->request.split_gaps)
    row_add_integer(into, asked->batch->data.offsets[sequence] + 1);
  row_add_integer(into, asked->batch->data.lengths[sequence]);
  row_add_number(into, asked->values[sequence]);
}

// A score of -inf is an answer, and the reason for it is worth a note.
static void explain_impossible(const question *asked, const double *scores) {
  tofro_hmm_data one = asked->batch->data;
  const char *values = one.values;
  int64_t s = 0;
  for (; s < one.sequences && scores[s] > -INFINITY; s++)
    values += one.lengths[s] * one.columns * (int64_t)tofro_dtype_size(one.dtype);
  if (s == one.sequences)
    return;
  one = (tofro_hmm_data){values,
                         one.dtype,
                         one.encoding,
                         one.lengths[s],
                         one.columns,
                         .names = one.names + s,
                         .offsets = one.offsets + s};
  tofro_error error;
  double *statistics = ALLOCATE(double, tofro_hmm_statistics(asked->model).size);
  if (tofro_hmm_accumulate(asked->model, &one, statistics, NULL, &asked->line->library, &error))
    note(asked->batch->path, "%s", error.message);
  free(statistics);
}

static void score_batch(void *context, const observations *batch) {
  question *asked = context;
  double *scores = ALLOCATE(double, batch->data.sequences);
  CHECK(batch->path,
        tofro_hmm_score(asked->model, &batch->data, scores, &asked->line->library, &error));
  asked->batch = batch;
  asked->values = scores;
  rows_write(&asked->rows, batch->data.sequences, fill_score, asked);
  explain_impossible(asked, scores);
  free(scores);
}

static void run_score(const command_line *line) {
  row_writer rows = rows_begin(line);
  question asked = begin_question(line);
  asked.rows = rows;
  rows_add_column(&asked.rows, "sequence");
  if (asked.request.split_gaps)
    rows_add_column(&asked.rows, "position");
  rows_add_column(&asked.rows, "length");
  rows_add_column(&asked.rows, "log_likelihood");
  hmm_read_inputs(line, 1, &asked.request, score_batch, &asked);
  rows_end(&asked.rows);
}

// --- Rows by position ---

static void begin_position_rows(question *asked) {
  asked->rows = rows_begin(asked->line);
  rows_add_column(&asked->rows, "sequence");
  rows_add_column(&asked->rows, "position");
  for (int64_t k = 0; k < asked->request.keep.count; k++)
    rows_add_column(&asked->rows, asked->request.keep.items[k]);
}

static void begin_batch(question *asked, const observations *batch) {
  asked->batch = batch;
  asked->sequence = -1;
  asked->sequence_start = 0;
}

// Sequences come in rising order.
static void move_to_sequence(question *asked, int64_t sequence) {
  for (int64_t s = max64(asked->sequence, 0); s < sequence; s++)
    asked->sequence_start += asked->batch->data.lengths[s];
  asked->sequence = sequence;
  asked->name.size = 0;
  rows_escape(&asked->rows, asked->batch->data.names[sequence], &asked->name);
  have(tofro_buffer_text(&asked->name));
}

// `position` counts from 1 in the sequence as it was read.
static void fill_position(const question *asked, int64_t position, row_cells *into) {
  int64_t kept = asked->request.keep.count;
  row_add_escaped(into, &asked->name);
  row_add_integer(into, asked->batch->data.offsets[asked->sequence] + position);
  for (int64_t k = 0; k < kept; k++)
    row_add_text(into, position
                           ? asked->batch->kept[(asked->sequence_start + position - 1) * kept + k]
                           : "");
}

// --- Tables ---

static void fill_table_row(const void *context, int64_t index, row_cells *into) {
  const question *asked = context;
  int64_t columns = asked->spec->states + (asked->table.all_states ? 2 : 0);
  fill_position(asked, asked->first_row + index + !asked->table.all_states, into);
  for (int64_t k = 0; k < columns; k++)
    (asked->linear ? row_add_exponential : row_add_number)(into,
                                                           asked->values[index * columns + k]);
}

static bool write_table_rows(void *context, int64_t sequence, int64_t first_row, int64_t count,
                             const double *values) {
  question *asked = context;
  move_to_sequence(asked, sequence);
  asked->first_row = first_row;
  asked->values = values;
  rows_write(&asked->rows, count, fill_table_row, asked);
  return true;
}

static bool write_track(void *context, int64_t sequence, int64_t first_row, int64_t count,
                        const double *values) {
  question *asked = context;
  const tofro_hmm_data *data = &asked->batch->data;
  if (first_row == 0)
    bedgraph_start_sequence(&asked->bedgraph, data->names[sequence], data->offsets[sequence]);
  bedgraph_add(&asked->bedgraph, values, count);
  if (first_row + count == data->lengths[sequence])
    bedgraph_end_sequence(&asked->bedgraph);
  return true;
}

static void tabulate_batch(void *context, const observations *batch) {
  question *asked = context;
  begin_batch(asked, batch);
  CHECK(batch->path, tofro_hmm_tabulate(asked->model, &batch->data, &asked->table,
                                        &asked->line->library, &error));
}

static void run_table(const command_line *line, tofro_hmm_table_kind kind) {
  bool is_track = kind >= TOFRO_POSTERIOR && format_is(line, "bedgraph");
  if (is_track != (option_text(line, "state") != NULL) || (option_text(line, "bin") && !is_track))
    fail_usage("--format bedgraph needs --state, and --state and --bin need it");
  question asked = begin_question(line);
  asked.linear = option_text(line, "linear");
  asked.table =
      (tofro_hmm_table){kind, option_text(line, "all-states"), option_integer(line, "ahead", 0, 0),
                        .sink = is_track ? write_track : write_table_rows, .sink_context = &asked};
  if (is_track) {
    asked.bedgraph =
        bedgraph_begin(asked.spec, option_text(line, "state"), option_integer(line, "bin", 1, 1),
                       (int)min64(option_integer(line, "digits", 3, 1), 15));
  } else {
    begin_position_rows(&asked);
    for (int64_t k = -asked.table.all_states; k < asked.spec->states + asked.table.all_states; k++)
      rows_add_column(&asked.rows, k < 0                     ? "begin"
                                   : k == asked.spec->states ? "end"
                                                             : asked.spec->names[k]);
  }
  hmm_read_inputs(line, 1, &asked.request, tabulate_batch, &asked);
  if (!is_track)
    rows_end(&asked.rows);
}

static void run_forward(const command_line *line) { run_table(line, TOFRO_FORWARD); }
static void run_backward(const command_line *line) { run_table(line, TOFRO_BACKWARD); }
static void run_posterior(const command_line *line) { run_table(line, TOFRO_POSTERIOR); }
static void run_filter(const command_line *line) { run_table(line, TOFRO_FILTER); }

// --- Paths ---

static void fill_path_row(const void *context, int64_t index, row_cells *into) {
  const question *asked = context;
  fill_position(asked, index + 1, into);
  for (int64_t p = 0; p < max64(asked->samples, 1); p++)
    row_add_escaped(into,
                    &asked->state_cells[integer_at(
                        asked->path, p * asked->batch->data.rows + asked->sequence_start + index)]);
}

// BED for letters and rows for all else, unless the user has said.
static void choose_layout(question *asked, const observations *batch) {
  bool by_default = !option_text(asked->line, "format") && asked->samples <= 1;
  if (format_is(asked->line, "bed") || (by_default && batch->data.encoding == TOFRO_LETTERS)) {
    asked->layout = AS_TRACK;
    asked->bed = bed_begin(asked->spec);
    return;
  }
  asked->layout = AS_ROWS;
  begin_position_rows(asked);
  for (int64_t p = 0; p < max64(asked->samples, 1); p++) {
    char name[32] = "state";
    if (asked->samples > 1)
      snprintf(name, sizeof name, "state_%" PRId64, p + 1);
    rows_add_column(&asked->rows, name);
  }
  asked->state_cells = ALLOCATE(buffer, asked->spec->states);
  for (int64_t k = 0; k < asked->spec->states; k++) {
    rows_escape(&asked->rows, asked->spec->names[k], &asked->state_cells[k]);
    have(tofro_buffer_text(&asked->state_cells[k]));
  }
}

static void decode_batch(void *context, const observations *batch) {
  question *asked = context;
  const tofro_hmm_data *data = &batch->data;
  if (asked->layout == UNDECIDED)
    choose_layout(asked, batch);
  tofro_dtype dtype = asked->spec->states <= 256 && !asked->samples ? TOFRO_UINT8 : TOFRO_INT32;
  size_t size = tofro_dtype_size(dtype);
  char *states = allocate(data->rows, size * (size_t)max64(asked->samples, 1));
  if (asked->samples)
    CHECK(batch->path,
          tofro_hmm_sample_paths(asked->model, data, asked->samples, asked->seed++,
                                 (int32_t *)(void *)states, &asked->line->library, &error));
  else
    CHECK(batch->path,
          tofro_hmm_decode(asked->model, data, asked->decoder,
                           &(tofro_hmm_path){states, dtype, NULL}, &asked->line->library, &error));
  asked->path = (tofro_integers){states, dtype};
  begin_batch(asked, batch);
  for (int64_t s = 0; s < data->sequences; s++) {
    move_to_sequence(asked, s);
    if (asked->layout == AS_ROWS)
      rows_write(&asked->rows, data->lengths[s], fill_path_row, asked);
    else
      bed_write(&asked->bed, data->names[s], data->offsets[s],
                (tofro_integers){states + (size_t)asked->sequence_start * size, dtype},
                data->lengths[s]);
  }
  free(states);
}

static void run_decode(const command_line *line) {
  enum { SAMPLING = 3 };
  int method = option_choice(line, "method",
                             (const char *[]){"viterbi", "posterior", "legal", "sample", NULL});
  option_choice(line, "format", (const char *[]){"bed", "tsv", "csv", "json", NULL});
  int64_t samples = option_integer(line, "samples", method == SAMPLING, 1);
  if ((samples && method != SAMPLING) || (samples > 1 && format_is(line, "bed")))
    fail_usage("--samples needs --method sample, and BED holds one path");
  question asked = begin_question(line);
  asked.decoder = (tofro_hmm_decoder)method;
  asked.samples = samples;
  asked.seed = (uint64_t)option_integer(line, "seed", 0, 0);
  hmm_read_inputs(line, 1, &asked.request, decode_batch, &asked);
  if (asked.layout == AS_ROWS)
    rows_end(&asked.rows);
}

#define KEEP_OPTION                                                                                \
  { "keep", "A,B", "copy these columns of a table to the output" }
#define TRACK_OPTIONS                                                                              \
  {"format", "NAME", "tsv (default), csv, json or bedgraph"},                                      \
      {"state", "NAME",                                                                            \
       "bedgraph: the label or state to show; --digits is its decimals (default 3)"},              \
  {                                                                                                \
    "bin", "LENGTH", "bedgraph: average over this many positions (default 1)"                      \
  }

static const option score_options[] = {{"format", "NAME", "tsv (default), csv or json"}, {0}};
static const option log_table_options[] = {
    KEEP_OPTION,
    {"linear", NULL, "print plain values instead of natural logs"},
    {"all-states", NULL, "add position 0, and the begin and end states"},
    {"format", "NAME", "tsv (default), csv or json"},
    {0}};
static const option posterior_options[] = {KEEP_OPTION, TRACK_OPTIONS, {0}};
static const option filter_options[] = {
    KEEP_OPTION,
    {"ahead", "N", "predict the state this many steps later (default 0)"},
    TRACK_OPTIONS,
    {0}};
static const option decode_options[] = {
    KEEP_OPTION,
    {"method", "NAME",
     "viterbi (default), posterior, legal (posterior, along real edges) or sample"},
    {"samples", "N", "sample: draw this many paths (default 1)"},
    {"seed", "N", "sample: the random seed (default 0)"},
    {"format", "NAME", "bed (default for FASTA), tsv (default for the rest), csv or json"},
    {0}};

const command hmm_score_command = {
    "hmm", "score", "MODEL INPUT...", "The log-likelihood of each sequence.",
    2,     INT_MAX, run_score,        {hmm_input_options, score_options, row_options}};
const command hmm_forward_command = {
    "hmm", "forward", "MODEL INPUT...", "The forward table: ln P(the data so far, and the state).",
    2,     INT_MAX,   run_forward,      {hmm_input_options, log_table_options, row_options}};
const command hmm_backward_command = {
    "hmm",
    "backward",
    "MODEL INPUT...",
    "The backward table: ln P(the data to come, given the state).",
    2,
    INT_MAX,
    run_backward,
    {hmm_input_options, log_table_options, row_options}};
const command hmm_posterior_command = {
    "hmm", "posterior", "MODEL INPUT...", "The probability of each state, given all the data.",
    2,     INT_MAX,     run_posterior,    {hmm_input_options, posterior_options, row_options}};
const command hmm_filter_command = {
    "hmm", "filter", "MODEL INPUT...", "The probability of each state, given the data so far.",
    2,     INT_MAX,  run_filter,       {hmm_input_options, filter_options, row_options}};
const command hmm_decode_command = {
    "hmm", "decode", "MODEL INPUT...", "A path of states for each sequence.",
    2,     INT_MAX,  run_decode,       {hmm_input_options, decode_options}};
