// Feeds libFuzzer's input to every reader of the program, and what they accept to the library.
#include "commands.h"
#include "read/emissions.h"
#include "read/json.h"

#include <setjmp.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

static jmp_buf refused;
static char path[] = "/tmp/tofro-fuzz-XXXXXX";

static void refuse(void) { longjmp(refused, 1); }
static void remove_file(void) { unlink(path); }

static void score(void *model, const observations *batch) {
  double *scores = ALLOCATE(double, batch->data.sequences);
  (void)tofro_hmm_score(model, &batch->data, scores, NULL, NULL);
  free(scores);
}

static tofro_hmm *one_state(tofro_emission emission) {
  static const double one = 1;
  tofro_hmm *model;
  CHECK(NULL, tofro_hmm_create(&(tofro_hmm_spec){1, .start = &one, .matrix = &one,
                                                 .emissions = &emission, .emission_count = 1},
                               &model, &error));
  return model;
}

static void read_as_data(int variant) {
  static data_request requests[2];
  if (!requests->context) {
    const command_line none = {0};
    requests[0] = hmm_request(
        &none,
        one_state((tofro_emission){"categorical", 1, NULL, 4, (const char *[]){"A", "C", "G", "T"},
                                   .parameters = (double[]){.25, .25, .25, .25}}));
    requests[1] = hmm_request(
        &none, one_state((tofro_emission){"poisson", 2, .parameters = (double[]){1, 2}}));
  }
  data_request request = requests[variant % 2];
  request.split_gaps = variant == 2 ? 2 : 0;
  request.group_by = variant == 3 ? "1" : NULL;
  read_observations(path, &request, score, (void *)request.context);
}

static void read_as_emissions(void) {
  text_list headings;
  matrix scores = read_emissions(path, HEADER_GUESS, &headings);
  tofro_vocabulary *vocabulary;
  CHECK(NULL, tofro_vocabulary_create((const char *[]){"<blk>", "a", "b"}, 3, scores.columns, 0,
                                      &vocabulary, &error));
  order_by_headings(path, &scores, headings, vocabulary);
  tofro_vocabulary_free(vocabulary);
  free(headings.items);
  free(scores.values);
}

static void read_as_model(void) {
  tofro_hmm *model = read_model(path);
  const tofro_hmm_spec *spec = tofro_hmm_describe(model);
  int64_t columns = 0, rows;
  for (int64_t f = 0; f < spec->emission_count; f++)
    columns += spec->emissions[f].columns;
  double *values = ALLOCATE(double, 8 * columns), result;
  int32_t states[8];
  if (tofro_hmm_sample(model, &(tofro_hmm_sampler){0}, 8, values, states, &rows, NULL) == TOFRO_OK)
    (void)tofro_hmm_score(
        model, &(tofro_hmm_data){values, TOFRO_FLOAT64, .rows = rows, .columns = columns}, &result,
        NULL, NULL);
  free(values);
  tofro_hmm_free(model);
}

static void write_every_format(const tofro_transcript *transcript) {
  static const char *const formats[] = {"tsv", "json", "srt", "vtt", "ctm", "textgrid"};
  int64_t count;
  tofro_transcript_labels(transcript, &count);
  tofro_ctc_span *spans = ALLOCATE(tofro_ctc_span, count);
  for (int64_t u = 0; u < count; u++)
    spans[u] = (tofro_ctc_span){9 * u, 9 * u + 1, 0.5};
  for (int i = 0; i < 6; i++) {
    char *text;
    CHECK(NULL, tofro_transcript_write(transcript, &(tofro_timing){spans, true, 9 * count, 0.02},
                                       formats[i], TOFRO_SENTENCES, &text, &error));
    tofro_text_free(text);
  }
  free(spans);
}

static void read_as_text(const uint8_t *bytes, size_t count, int variant) {
  static const char *const tokens[2][6] = {{"<pad>", "|", "A", "B", "'", "é"},
                                           {"<blk>", "▁", "▁a", "ab", "b", "中"}};
  tofro_vocabulary *vocabulary;
  tofro_transcript *transcript;
  CHECK(NULL,
        tofro_vocabulary_create(tokens[variant % 2], 6, 6, TOFRO_FIND_BLANK, &vocabulary, &error));
  if (tofro_transcript_create(vocabulary, (const char *)bytes, count, variant < 2, &transcript,
                              NULL) == TOFRO_OK)
    write_every_format(transcript);
  tofro_transcript_free(transcript);
  tofro_vocabulary_free(vocabulary);
}

static void read_as(int reader, const uint8_t *bytes, size_t count) {
  if (setjmp(refused))
    return;
  if (reader < 4)
    read_as_data(reader);
  else if (reader < 8)
    read_as_text(bytes, count, reader - 4);
  else if (reader == 8)
    read_as_model();
  else if (reader == 9)
    read_as_emissions();
  else
    tofro_vocabulary_free(read_vocabulary(path, 4, 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  static int file = -1;
  if (file < 0) {
    file = mkstemp(path);
    atexit(remove_file);
    on_failure = refuse;
  }
  if (ftruncate(file, (off_t)count) != 0 || pwrite(file, bytes, count, 0) != (ssize_t)count)
    abort();
  for (int reader = 0; reader <= 10; reader++)
    read_as(reader, bytes, count);
  return 0;
}
