// The little of Unicode that matching text to a vocabulary needs.
#ifndef TOFRO_TEXT_UNICODE_H
#define TOFRO_TEXT_UNICODE_H

#include "base/buffer.h"

typedef enum {
  OTHER, // punctuation and symbols
  SPACE,
  DASH,
  MARK,     // an accent or the like, on the character before it
  LETTER,   // or digit
  UNSPACED, // a letter of a script that puts no spaces between words
} character_kind;

// Reads the character at *text and moves past it. Returns -1, and moves one byte, if it is not
// UTF-8. The text must end in a NUL.
int32_t tofro_unicode_next(const char **text);
void tofro_unicode_add(buffer *to, int32_t character);

// Where the first byte that is not UTF-8, or is a NUL, is; or NULL. There must be a NUL at the end.
const char *tofro_unicode_find_invalid(const char *text, size_t bytes);

character_kind tofro_unicode_kind(int32_t character);

// Each of these returns `character` itself if there is no such other.
int32_t tofro_unicode_other_case(int32_t character);
int32_t tofro_unicode_without_accent(int32_t character);
int32_t tofro_unicode_with_accent(int32_t character, int32_t mark);

static inline const char *skip_byte_order_mark(const char *text) {
  return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

// The line that a place is on, from 1. A line ends in LF, CRLF or CR.
static inline int64_t line_number(const char *text, const char *place) {
  int64_t line = 1;
  for (; text < place; text++)
    line += *text == '\n' || (*text == '\r' && text[1] != '\n');
  return line;
}

#endif
