// Timed words, and the longer units that are made of them.
#ifndef TOFRO_TEXT_UNITS_H
#define TOFRO_TEXT_UNITS_H

#include "text/transcript.h"

typedef struct {
  transcript_word typed;
  int64_t start, end;
  double confidence_sum;
  int64_t known_labels; // those that are not wildcards
  bool guessed;
} timed_word;

typedef struct {
  const timed_word *words;
  int64_t count;
  tofro_timing timing; // with its defaults filled in
} timed_text;

// Whether a sentence ends after word i.
bool tofro_cues_ends_sentence(const timed_text *text, int64_t i);

// Where the cue that begins with word `first` ends.
int64_t tofro_cues_end(const timed_text *text, int64_t first);

// Writes a cue's words, wrapped into lines of about equal length.
void tofro_cues_wrap(const timed_text *text, int64_t first, int64_t end, buffer *to);

#endif
