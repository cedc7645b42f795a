// From the spans of labels to timed tokens, words, lines, sentences and cues.
#include "text/units.h"

#include "base/numbers.h"

#include <stdlib.h>

typedef struct {
  buffer units, texts; // the texts follow one another, each with its NUL
} unit_list;

static void add_unit(unit_list *list, tofro_unit unit) {
  buffer_add_byte(&list->texts, '\0');
  BUFFER_PUSH(&list->units, unit);
}

static void list_tokens(const tofro_transcript *transcript, const tofro_ctc_span *spans,
                        unit_list *list) {
  int64_t count;
  const int32_t *labels = tofro_transcript_labels(transcript, &count);
  for (int64_t u = 0; u < count; u++) {
    bool guessed = labels[u] == TOFRO_CTC_WILDCARD;
    buffer_add_text(&list->texts, tofro_vocabulary_token(transcript->vocabulary, labels[u]));
    add_unit(list, (tofro_unit){NULL, spans[u].start, spans[u].end,
                                guessed ? 0 : spans[u].confidence, guessed});
  }
}

// A word with no labels, such as a dash, is put where the word before it ends.
static void time_words(const tofro_transcript *transcript, const tofro_ctc_span *spans,
                       timed_word *words) {
  int64_t count;
  const int32_t *labels = tofro_transcript_labels(transcript, &count);
  int64_t previous_end = count > 0 ? spans[0].start : 0;
  for (int64_t i = 0; i < BUFFER_COUNT(&transcript->words, transcript_word); i++) {
    transcript_word typed = BUFFER_ITEMS(&transcript->words, transcript_word)[i];
    timed_word word = {.typed = typed, .start = previous_end, .end = previous_end};
    int64_t first = typed.first_label;
    // A bare word mark stands for the gap before the word.
    if (typed.end_label - first > 1 &&
        strcmp(tofro_vocabulary_token(transcript->vocabulary, labels[first]), WORD_MARK) == 0)
      first++;
    for (int64_t u = first; u < typed.end_label; u++) {
      word.start = spans[first].start;
      word.end = spans[u].end;
      word.known_labels += labels[u] != TOFRO_CTC_WILDCARD;
      word.confidence_sum += labels[u] != TOFRO_CTC_WILDCARD ? spans[u].confidence : 0;
    }
    word.guessed = word.known_labels < max64(typed.end_label - first, 1);
    previous_end = word.end;
    words[i] = word;
  }
}

static int64_t unit_end(const timed_text *text, tofro_level level, int64_t first) {
  if (level == TOFRO_CUES)
    return tofro_cues_end(text, first);
  int64_t end = first + 1;
  while (level == TOFRO_LINES && end < text->count &&
         text->words[end].typed.line == text->words[first].typed.line)
    end++;
  while (level == TOFRO_SENTENCES && !tofro_cues_ends_sentence(text, end - 1))
    end++;
  return end;
}

static tofro_unit join_words(const timed_text *text, int64_t first, int64_t end) {
  tofro_unit unit = {
      .start = text->words[first].start, .end = text->words[end - 1].end, .guessed = true};
  int64_t known_labels = 0;
  const timed_word *last_heard = NULL;
  for (const timed_word *word = text->words + first; word < text->words + end; word++) {
    unit.confidence += word->confidence_sum;
    known_labels += word->known_labels;
    if (word->end == word->start)
      continue;
    if (!last_heard) {
      unit.start = word->start;
      unit.guessed = word->guessed;
    }
    last_heard = word;
  }
  unit.guessed |= last_heard && last_heard->guessed;
  unit.confidence /= (double)max64(known_labels, 1);
  return unit;
}

static void list_word_runs(const timed_text *text, tofro_level level, unit_list *list) {
  for (int64_t first = 0, end; first < text->count; first = end) {
    end = first + 1;
    if (level >= TOFRO_SENTENCES && text->words[first].typed.is_wildcard)
      continue;
    end = unit_end(text, level, first);
    if (level == TOFRO_CUES)
      tofro_cues_wrap(text, first, end, &list->texts);
    for (int64_t i = first; level != TOFRO_CUES && i < end; i++) {
      buffer_add(&list->texts, " ", i > first && text->words[i].typed.after_space);
      buffer_add(&list->texts, text->words[i].typed.text, text->words[i].typed.bytes);
    }
    add_unit(list, join_words(text, first, end));
  }
}

// Puts the texts behind the units, and points the units at them.
static tofro_status pack_units(unit_list *list, tofro_unit **units, int64_t *count,
                               tofro_error *error) {
  *count = BUFFER_COUNT(&list->units, tofro_unit);
  buffer_add(&list->units, list->texts.data, list->texts.size);
  list->units.failed |= list->texts.failed;
  free(list->texts.data);
  if (list->units.failed || !tofro_buffer_text(&list->units)) {
    free(list->units.data);
    return FAIL_NO_MEMORY(error);
  }
  *units = BUFFER_ITEMS(&list->units, tofro_unit);
  const char *text = (const char *)(*units + *count);
  for (int64_t i = 0; i < *count; i++, text += strlen(text) + 1)
    (*units)[i].text = text;
  return TOFRO_OK;
}

tofro_status tofro_transcript_units(const tofro_transcript *transcript, const tofro_timing *timing,
                                    tofro_level level, tofro_unit **units, int64_t *count,
                                    tofro_error *error) {
  *units = NULL;
  if ((unsigned)level > TOFRO_CUES)
    return FAIL_INVALID(error, "unknown level %d", (int)level);
  if (!(timing->frame_seconds >= 0 && timing->frame_seconds <= 3600) || timing->cue_lines < 0 ||
      timing->cue_width < 0 || !(timing->cue_seconds >= 0))
    return FAIL_INVALID(error, "the length of a frame and the limits of a cue must be positive");
  if (level == TOFRO_CUES && timing->frame_seconds == 0)
    return FAIL_INVALID(error, "cues need the length of a frame in seconds");
  timed_text text = {.count = BUFFER_COUNT(&transcript->words, transcript_word), .timing = *timing};
  text.timing.cue_lines = timing->cue_lines ? timing->cue_lines : 2;
  text.timing.cue_width = timing->cue_width ? timing->cue_width : 42;
  text.timing.cue_seconds = timing->cue_seconds > 0 ? timing->cue_seconds : 7;
  timed_word *words = calloc((size_t)text.count + 1, sizeof *words);
  if (!words)
    return FAIL_NO_MEMORY(error);
  text.words = words;
  time_words(transcript, timing->spans, words);
  unit_list list = {0};
  if (level == TOFRO_TOKENS)
    list_tokens(transcript, timing->spans, &list);
  else
    list_word_runs(&text, level, &list);
  free(words);
  return pack_units(&list, units, count, error);
}

void tofro_units_free(tofro_unit *units) { free(units); }
