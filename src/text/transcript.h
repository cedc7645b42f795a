// The inside of a transcript.
#ifndef TOFRO_TEXT_TRANSCRIPT_H
#define TOFRO_TEXT_TRANSCRIPT_H

#include "text/vocabulary.h"

typedef struct {
  const char *text; // as typed; it does not end in a NUL
  size_t bytes;
  int64_t line;
  int64_t first_label, end_label; // without the separators around it
  bool after_space;
  bool is_wildcard; // typed as one
} transcript_word;

struct tofro_transcript {
  const tofro_vocabulary *vocabulary;
  buffer text;
  buffer words;  // of transcript_word
  buffer labels; // of int32_t
};

#endif
