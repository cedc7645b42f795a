// The inside of a vocabulary.
#ifndef TOFRO_TEXT_VOCABULARY_H
#define TOFRO_TEXT_VOCABULARY_H

#include "base/names.h"
#include "text/unicode.h"

#include <tofro/text.h>

// SentencePiece's mark for the start of a word, U+2581.
#define WORD_MARK "\xe2\x96\x81"

struct tofro_vocabulary {
  pool memory;
  int64_t classes, blank;
  const char **tokens;
  name_index matchable; // in which the others are empty strings
  size_t longest_token;
  int64_t separator;   // the token between words, or -1
  bool marks_words;    // whether tokens begin words with WORD_MARK instead
  uint8_t *characters; // a bit for each that occurs in a matchable token
};

static inline bool vocabulary_has(const tofro_vocabulary *vocabulary, int32_t character) {
  return vocabulary->characters[character / 8] >> character % 8 & 1;
}

#endif
