// Where sentences end, and how they are cut into subtitles.
#include "base/numbers.h"
#include "text/units.h"

// Whether the word's last character, but for closing quotes and brackets, is one of `marks`.
static bool ends_in(const timed_word *word, const char *marks) {
  static const char closing[] = "\"')]}»”’」』）*_";
  bool found = false;
  for (const char *text = word->typed.text; text < word->typed.text + word->typed.bytes;) {
    char character[5] = "";
    const char *start = text;
    tofro_unicode_next(&text);
    memcpy(character, start, (size_t)(text - start));
    found = strstr(marks, character) || (found && strstr(closing, character));
  }
  return found;
}

static bool is_abbreviation(const transcript_word *word) {
  static const char *const titles[] = {"Mr.", "Mrs.", "Ms.",  "Dr.",  "Prof.",
                                       "St.", "vs.",  "e.g.", "i.e.", NULL};
  for (const char *const *title = titles; *title; title++)
    if (strlen(*title) == word->bytes && strncmp(*title, word->text, word->bytes) == 0)
      return true;
  bool is_initial =
      word->bytes == 2 && word->text[1] == '.' && *word->text >= 'A' && *word->text <= 'Z';
  return is_initial && *word->text != 'I';
}

static double pause_after(const timed_text *text, int64_t i) {
  return (double)(text->words[i + 1].start - text->words[i].end) * text->timing.frame_seconds;
}

// A line's end alone is no sign, since prose is often wrapped; with a pause, it is.
bool tofro_cues_ends_sentence(const timed_text *text, int64_t i) {
  if (i + 1 == text->count)
    return true;
  const timed_word *word = &text->words[i], *next = word + 1;
  int64_t lines_on = next->typed.line - word->typed.line;
  return next->typed.is_wildcard || lines_on > 1 ||
         (lines_on == 1 && pause_after(text, i) >= 0.4) ||
         (ends_in(word, ".!?…。！？؟।") && !is_abbreviation(&word->typed));
}

static int64_t width_of(const timed_word *word) {
  int64_t characters = 0;
  for (size_t i = 0; i < word->typed.bytes; i++)
    characters += (word->typed.text[i] & 0xc0) != 0x80;
  return characters;
}

// Fills lines of up to `width` characters and returns how many it takes. `to` may be NULL.
static int64_t fill_lines(const timed_text *text, int64_t first, int64_t end, int64_t width,
                          buffer *to) {
  int64_t lines = 1, used = 0;
  for (const timed_word *word = text->words + first; word < text->words + end; word++) {
    bool spaced = used > 0 && word->typed.after_space;
    bool wraps = used > 0 && used + spaced + width_of(word) > width;
    lines += wraps;
    used = (wraps ? 0 : used + spaced) + width_of(word);
    if (to) {
      buffer_add(to, wraps ? "\n" : " ", wraps || spaced);
      buffer_add(to, word->typed.text, word->typed.bytes);
    }
  }
  return lines;
}

static bool fits_a_cue(const timed_text *text, int64_t first, int64_t end) {
  const tofro_timing *timing = &text->timing;
  return (double)(text->words[end - 1].end - text->words[first].start) * timing->frame_seconds <=
             timing->cue_seconds &&
         fill_lines(text, first, end, timing->cue_width, NULL) <= timing->cue_lines;
}

static bool must_break_after(const timed_text *text, int64_t i) {
  return tofro_cues_ends_sentence(text, i) || pause_after(text, i) >= 1;
}

int64_t tofro_cues_end(const timed_text *text, int64_t first) {
  int64_t most = first + 1;
  for (; !must_break_after(text, most - 1); most++)
    if (!fits_a_cue(text, first, most + 1))
      break;
  if (must_break_after(text, most - 1))
    return most;
  // The sentence must be cut: at a pause or a comma if there is one, and not just before its end.
  int64_t best = most;
  double best_merit = -INFINITY;
  for (int64_t end = first + (most - first + 2) / 3; end <= most; end++) {
    double merit = fmin(pause_after(text, end - 1), 0.6) +
                   0.5 * ends_in(&text->words[end - 1], ",;:–—，、；") +
                   0.2 * (double)(end - first) / (double)(most - first) -
                   0.4 * must_break_after(text, end);
    if (merit >= best_merit) {
      best_merit = merit;
      best = end;
    }
  }
  return best;
}

void tofro_cues_wrap(const timed_text *text, int64_t first, int64_t end, buffer *to) {
  int64_t narrow = 0, wide = text->timing.cue_width,
          lines = fill_lines(text, first, end, wide, NULL);
  while (wide - narrow > 1) { // the narrowest width that takes no more lines
    int64_t middle = narrow + (wide - narrow) / 2;
    *(fill_lines(text, first, end, middle, NULL) <= lines ? &wide : &narrow) = middle;
  }
  fill_lines(text, first, end, wide, to);
}
