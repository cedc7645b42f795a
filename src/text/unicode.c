#include "text/unicode.h"

#include <stdlib.h>

typedef struct {
  int32_t first;
  character_kind kind;
} kind_run;

typedef struct {
  uint16_t character, other;
} case_pair;

typedef struct {
  uint16_t character, base, mark;
} accented_letter;

#include "text/unicode_tables.inc"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

int32_t tofro_unicode_next(const char **text) {
  static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
  const unsigned char *bytes = (const unsigned char *)(*text)++;
  if (*bytes < 0x80)
    return *bytes;
  if (*bytes < 0xc0 || *bytes >= 0xf8)
    return -1;
  int more = *bytes >= 0xf0 ? 3 : *bytes >= 0xe0 ? 2 : 1;
  int32_t character = *bytes & (0x3f >> more);
  for (int i = 1; i <= more; i++) {
    if ((bytes[i] & 0xc0) != 0x80)
      return -1;
    character = character << 6 | (bytes[i] & 0x3f);
  }
  if (character < smallest[more] || character > 0x10ffff || (character & ~0x7ff) == 0xd800)
    return -1;
  *text += more;
  return character;
}

void tofro_unicode_add(buffer *to, int32_t character) {
  int more = character >= 0x10000 ? 3 : character >= 0x800 ? 2 : character >= 0x80;
  buffer_add_byte(to, (char)((more ? 0xff80 >> more : 0) | character >> (6 * more)));
  while (more-- > 0)
    buffer_add_byte(to, (char)(0x80 | (character >> (6 * more) & 0x3f)));
}

enum { PLAIN_RUN = 64 };

// Whether that many bytes are ASCII, and none is NUL. The loop has no exit, so that it vectorises.
static bool is_plain_run(const char *text) {
  unsigned char others = 0;
  for (int i = 0; i < PLAIN_RUN; i++)
    others |= (signed char)text[i] <= 0;
  return !others;
}

const char *tofro_unicode_find_invalid(const char *text, size_t bytes) {
  for (const char *end = text + bytes; text < end;) {
    const char *run_end = end - text < PLAIN_RUN ? end : text + PLAIN_RUN;
    if (run_end < end && is_plain_run(text))
      text = run_end;
    while (text < run_end) {
      const char *place = text;
      if (tofro_unicode_next(&text) <= 0)
        return place;
    }
  }
  return NULL;
}

character_kind tofro_unicode_kind(int32_t character) {
  if ((character | 32) >= 'a' && (character | 32) <= 'z')
    return LETTER;
  size_t low = 0, high = COUNT_OF(kind_runs);
  while (high - low > 1) {
    size_t middle = (low + high) / 2;
    *(kind_runs[middle].first <= character ? &low : &high) = middle;
  }
  return kind_runs[low].kind;
}

// For tables whose entries begin with their character.
static int compare_character(const void *key, const void *entry) {
  // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it does not read long initialisers
  return *(const int32_t *)key - *(const uint16_t *)entry;
}

int32_t tofro_unicode_other_case(int32_t character) {
  const case_pair *found =
      bsearch(&character, case_pairs, COUNT_OF(case_pairs), sizeof *found, compare_character);
  return found ? found->other : character;
}

int32_t tofro_unicode_without_accent(int32_t character) {
  const accented_letter *found = bsearch(&character, accented_letters, COUNT_OF(accented_letters),
                                         sizeof *found, compare_character);
  return found ? found->base : character;
}

int32_t tofro_unicode_with_accent(int32_t character, int32_t mark) {
  for (size_t i = 0; i < COUNT_OF(accented_letters); i++)
    if (accented_letters[i].base == character && accented_letters[i].mark == mark)
      return accented_letters[i].character;
  return character;
}
