// tofro ctc loss, posterior, align and decode
#include "commands.h"
#include "output.h"
#include "read/emissions.h"
#include "read/json.h"
#include "rows.h"

#include <strings.h>

typedef struct {
  const char *path;
  tofro_ctc_batch batch; // of one item
  tofro_vocabulary *vocabulary;
  tofro_transcript *transcript;
} ctc_inputs;

static ctc_inputs read_scores(const command_line *line) {
  ctc_inputs read = {.path = line->operands[0]};
  if (!option_text(line, "vocab"))
    fail_usage("ctc %s needs --vocab", line->command->name);
  tofro_ctc_input input = (tofro_ctc_input)option_choice(
      line, "input", (const char *[]){"logits", "log-probs", "probs", NULL});
  int64_t blank = option_integer(line, "blank", TOFRO_FIND_BLANK, -INT32_MAX);
  text_list headings;
  matrix scores = read_emissions(read.path, header_option(line), &headings);
  if (!option_text(line, "input") && look_like_probabilities(&scores)) {
    note(read.path,
         "every row sums to 1, so these are read as probabilities; --input says otherwise");
    input = TOFRO_CTC_PROBS;
  }
  if (input == TOFRO_CTC_PROBS)
    check_probabilities(read.path, &scores);
  read.vocabulary = read_vocabulary(option_text(line, "vocab"), scores.columns, blank);
  order_by_headings(read.path, &scores, headings, read.vocabulary);
  free(headings.items);
  read.batch = (tofro_ctc_batch){.scores = scores.values,
                                 .dtype = scores.dtype,
                                 .input = input,
                                 .items = 1,
                                 .frames = scores.rows,
                                 .classes = scores.columns,
                                 .strides = {0, scores.columns, 1},
                                 .blank = tofro_vocabulary_blank(read.vocabulary)};
  return read;
}

static ctc_inputs read_scores_and_text(const command_line *line, bool for_alignment) {
  const char *text = option_text(line, "text"), *path = option_text(line, "text-file");
  if (!text == !path)
    fail_usage("ctc %s needs either --text or --text-file", line->command->name);
  ctc_inputs read = read_scores(line);
  source from = path ? source_open(path) : (source){0};
  text = path ? source_text(&from) : text;
  CHECK(path ? path : "--text", tofro_transcript_create(read.vocabulary, text, strlen(text),
                                                        for_alignment, &read.transcript, &error));
  free(from.bytes.data);
  read.batch.targets = (tofro_integers){
      tofro_transcript_labels(read.transcript, &read.batch.target_capacity), TOFRO_INT32};
  return read;
}

static void explain_infeasible(const ctc_inputs *read,
                               void (*say)(const char *, const char *, ...)) {
  const int32_t *labels = read->batch.targets.data;
  int64_t needed = read->batch.target_capacity;
  for (int64_t u = 1; u < read->batch.target_capacity; u++)
    needed += labels[u] == labels[u - 1];
  if (needed > read->batch.frames)
    say(read->path, "the text needs at least %" PRId64 " frames, and there are %" PRId64, needed,
        read->batch.frames);
  else
    say(read->path, "every path that spells the text has probability 0");
}

// --- Loss and posteriors ---

static void fill_loss(const void *loss, int64_t index, row_cells *into) {
  row_add_number(into, ((const double *)loss)[index]);
}

// The loss is printed in full, so it is computed in full.
static void widen(tofro_ctc_batch *batch) {
  if (batch->dtype == TOFRO_FLOAT64)
    return;
  double *wide = ALLOCATE(double, batch->frames * batch->classes);
  for (int64_t i = 0; i < batch->frames * batch->classes; i++)
    wide[i] = ((const float *)batch->scores)[i];
  free((void *)batch->scores);
  batch->scores = wide;
  batch->dtype = TOFRO_FLOAT64;
}

static void run_loss(const command_line *line) {
  row_writer rows = rows_begin(line);
  ctc_inputs read = read_scores_and_text(line, false);
  widen(&read.batch);
  double loss;
  CHECK(read.path,
        tofro_ctc_compute(&read.batch, TOFRO_CTC_LOSS, &(tofro_ctc_results){.loss = &loss}, NULL,
                          &line->library, &error));
  if (isinf(loss))
    explain_infeasible(&read, note);
  rows_add_column(&rows, "loss");
  rows_write(&rows, 1, fill_loss, &loss);
  rows_end(&rows);
}

static void fill_posteriors(const void *context, int64_t frame, row_cells *into) {
  const tofro_ctc_results *results = context;
  row_add_integer(into, frame);
  for (int64_t k = 0; k < results->strides.frame; k++)
    row_add_number(into, ((const double *)results->values)[frame * results->strides.frame + k]);
}

static void run_posterior(const command_line *line) {
  row_writer rows = rows_begin(line);
  ctc_inputs read = read_scores_and_text(line, false);
  widen(&read.batch);
  double loss;
  tofro_ctc_results results = {.loss = &loss,
                               .values = ALLOCATE(double, read.batch.frames *read.batch.classes),
                               .strides = read.batch.strides};
  CHECK(read.path, tofro_ctc_compute(&read.batch, TOFRO_CTC_POSTERIORS, &results, NULL,
                                     &line->library, &error));
  if (isinf(loss))
    explain_infeasible(&read, fail);
  rows_add_column(&rows, "frame");
  for (int64_t k = 0; k < read.batch.classes; k++)
    rows_add_column(&rows, tofro_vocabulary_token(read.vocabulary, k));
  rows_write(&rows, read.batch.frames, fill_posteriors, &results);
  rows_end(&rows);
}

// --- Alignment ---

static const char *alignment_format(const command_line *line) {
  static const char *const formats[] = {"tsv", "json", "srt", "vtt", "ctm", "textgrid", NULL};
  const char *output = option_text(line, "output"), *ending = output ? strrchr(output, '.') : NULL;
  int format = option_choice(line, "format", formats);
  for (int i = 0; ending && !option_text(line, "format") && formats[i]; i++)
    format = strcasecmp(ending + 1, formats[i]) == 0 ? i : format;
  if (format >= 2 && !option_text(line, "frame-seconds"))
    fail_usage("the %s format needs --frame-seconds, the length of a frame: 0.02 for wav2vec 2.0",
               formats[format]);
  return formats[format];
}

static void run_align(const command_line *line) {
  const char *format = alignment_format(line);
  tofro_level level = (tofro_level)option_choice(
      line, "level", (const char *[]){"word", "token", "line", "sentence", "cue", NULL});
  tofro_timing timing = {.frame_seconds = option_number(line, "frame-seconds", 0, 1e-6),
                         .recording = name_of_file(line->operands[0]),
                         .cue_lines = option_integer(line, "cue-lines", 0, 1),
                         .cue_width = option_integer(line, "cue-width", 0, 1),
                         .cue_seconds = option_number(line, "cue-seconds", 0, 0.1)};
  ctc_inputs read = read_scores_and_text(line, true);
  double score;
  tofro_ctc_alignment alignment = {option_text(line, "free-start"),
                                   option_text(line, "free-end"),
                                   true,
                                   &score,
                                   .used_posteriors = &timing.used_posteriors,
                                   .spans = ALLOCATE(tofro_ctc_span, read.batch.target_capacity)};
  CHECK(read.path, tofro_ctc_align(&read.batch, &alignment, &line->library, &error));
  if (isinf(score))
    explain_infeasible(&read, fail);
  timing.spans = alignment.spans;
  timing.frames = read.batch.frames;
  char *text;
  CHECK(NULL, tofro_transcript_write(read.transcript, &timing, format, level, &text, &error));
  output_write(text, strlen(text));
}

// --- Decoding ---

typedef struct {
  const tofro_ctc_decoding *decoding;
  char **texts;
} hypotheses;

static void fill_hypothesis(const void *context, int64_t index, row_cells *into) {
  const hypotheses *found = context;
  row_add_text(into, found->texts[index]);
  row_add_number(into, found->decoding->scores[index]);
}

typedef struct {
  const ctc_inputs *read;
  const tofro_ctc_span *spans;
  int64_t rank;
} timed_tokens;

static void fill_token(const void *context, int64_t index, row_cells *into) {
  const timed_tokens *found = context;
  row_add_integer(into, found->rank);
  row_add_text(into, tofro_vocabulary_token(found->read->vocabulary,
                                            integer_at(found->read->batch.targets, index)));
  row_add_integer(into, found->spans[index].start);
  row_add_integer(into, found->spans[index].end);
  row_add_number(into, found->spans[index].confidence);
}

static void write_token_times(const command_line *line, ctc_inputs *read,
                              const tofro_ctc_decoding *decoding, int64_t count, row_writer *rows) {
  static const char *const columns[] = {"rank", "token", "start_frame", "end_frame", "confidence"};
  for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
    rows_add_column(rows, columns[i]);
  double score;
  tofro_ctc_alignment alignment = {.score = &score,
                                   .spans = ALLOCATE(tofro_ctc_span, read->batch.frames)};
  for (int64_t i = 0; i < count; i++) {
    read->batch.targets = (tofro_integers){decoding->labels + i * read->batch.frames, TOFRO_INT32};
    read->batch.target_capacity = decoding->lengths[i];
    CHECK(read->path, tofro_ctc_align(&read->batch, &alignment, &line->library, &error));
    rows_write(rows, decoding->lengths[i], fill_token,
               &(timed_tokens){read, alignment.spans, i + 1});
  }
}

static void run_decode(const command_line *line) {
  row_writer rows = rows_begin(line);
  tofro_ctc_decoding decoding = {.n_best = option_integer(line, "n-best", 1, 1),
                                 .margin = option_number(line, "margin", 0, 1e-9)};
  decoding.beam = option_integer(line, "beam", 1, 1);
  if (decoding.n_best > decoding.beam)
    fail_usage("--n-best %" PRId64 " needs a --beam at least as wide", decoding.n_best);
  ctc_inputs read = read_scores(line);
  decoding.scores = ALLOCATE(double, decoding.n_best);
  decoding.lengths = ALLOCATE(int64_t, decoding.n_best);
  decoding.labels = allocate(decoding.n_best, (size_t)(read.batch.frames + 1) * sizeof(int32_t));
  CHECK(read.path, tofro_ctc_decode(&read.batch, &decoding, &line->library, &error));
  hypotheses found = {&decoding, ALLOCATE(char *, decoding.n_best)};
  int64_t count = 0;
  for (; count < decoding.n_best && decoding.scores[count] > -INFINITY; count++)
    CHECK(NULL, tofro_vocabulary_spell(read.vocabulary, decoding.labels + count * read.batch.frames,
                                       decoding.lengths[count], &found.texts[count], &error));
  if (count == 0)
    fail(read.path, "some frame gives every class probability 0");
  if (option_text(line, "times")) {
    write_token_times(line, &read, &decoding, count, &rows);
  } else {
    rows_add_column(&rows, "text");
    rows_add_column(&rows, "score");
    rows_write(&rows, count, fill_hypothesis, &found);
  }
  rows_end(&rows);
}

static const option score_options[] = {
    {"vocab", "FILE", "the tokens: a JSON list, a Hugging Face vocab.json, or one a line"},
    {"blank", "N",
     "the blank's class; -1 is the last (default: the token <blank>, <blk>, <pad> or [PAD])"},
    {"input", "KIND", "logits (default), log-probs or probs"},
    HEADER_OPTION,
    {0}};
static const option text_options[] = {
    {"text", "TEXT", "the transcript"}, {"text-file", "FILE", "or a file that holds it"}, {0}};
static const option format_options[] = {{"format", "NAME", "tsv (default), csv or json"}, {0}};
static const option align_options[] = {
    {"free-start", NULL, "let anything come before the text; a word * does so anywhere"},
    {"free-end", NULL, "let anything come after it"},
    {"frame-seconds", "X", "the length of a frame, for times in seconds"},
    {"format", "NAME",
     "tsv, json, srt, vtt, ctm or textgrid (default: the output's ending, or tsv)"},
    {"level", "NAME", "tsv and ctm: word (default), token, line, sentence or cue"},
    {"cue-lines", "N", "the most lines in a subtitle (default 2)"},
    {"cue-width", "N", "the most characters in each (default 42)"},
    {"cue-seconds", "X", "the longest that it lasts (default 7)"},
    {0}};
static const option decode_options[] = {
    {"beam", "N", "search with this many prefixes (default 1: the best class of each frame)"},
    {"n-best", "N", "print this many results (default 1)"},
    {"margin", "X", "drop prefixes this far below the best log-probability (default 10)"},
    {"times", NULL, "print each token with its frames"},
    {0}};

#define WITH_TEXT "EMISSIONS --vocab FILE (--text TEXT | --text-file FILE)"

const command ctc_loss_command = {
    "ctc", "loss", WITH_TEXT, "The CTC loss of a text: -ln P(text | emissions).",
    1,     1,      run_loss,  {score_options, text_options, format_options, row_options}};
const command ctc_posterior_command = {
    "ctc",
    "posterior",
    WITH_TEXT,
    "The probability of each class in each frame, given the text.",
    1,
    1,
    run_posterior,
    {score_options, text_options, format_options, row_options}};
const command ctc_align_command = {
    "ctc", "align", WITH_TEXT, "The times of a text's words, from the exact best path.",
    1,     1,       run_align, {score_options, text_options, align_options}};
const command ctc_decode_command = {"ctc",
                                    "decode",
                                    "EMISSIONS --vocab FILE",
                                    "The most probable text.",
                                    1,
                                    1,
                                    run_decode,
                                    {score_options, decode_options, format_options, row_options}};
