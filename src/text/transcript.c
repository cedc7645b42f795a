// From text to words, and from words to labels.
//
// A word is first spelt in characters that the vocabulary has, and then cut into as few tokens as
// can be.
#include "text/transcript.h"

#include <stdlib.h>

// In a word's spelling, what stands for unknown letters, and for a break inside the word.
enum { UNKNOWN_BYTE = 1, BREAK_BYTE = 2 };

typedef struct {
  int64_t cost;  // of cutting the rest of the spelling
  int32_t label; // the first token of the best cut, or NO_TOKEN
  size_t bytes;
} best_cut;

enum { NO_TOKEN = -1 };

typedef struct {
  tofro_transcript *made;
  const tofro_vocabulary *vocabulary;
  bool lenient;
  buffer spelling, cuts;
  bool needs_separator;
  int64_t letters, unknown_letters;
  transcript_word first_unknown;
  tofro_error *error;
} tokeniser;

static bool is_letter(character_kind kind) { return kind == LETTER || kind == UNSPACED; }

// The character as the vocabulary has it, or -1.
static int32_t known_form(const tokeniser *work, int32_t character) {
  for (;;) {
    if (vocabulary_has(work->vocabulary, character))
      return character;
    int32_t other = tofro_unicode_other_case(character);
    if (vocabulary_has(work->vocabulary, other))
      return other;
    int32_t plainer =
        character == 0x2019 || character == 0x2bc ? '\'' : tofro_unicode_without_accent(character);
    if (!work->lenient || plainer == character)
      return -1;
    character = plainer;
  }
}

// The next character, joined with the accents after it where Unicode has the two as one.
static int32_t next_composed(const char **text, const char *end) {
  int32_t character = tofro_unicode_next(text);
  for (const char *after = *text; after < end; *text = after) {
    int32_t mark = tofro_unicode_next(&after);
    int32_t joined = mark >= 0x300 && tofro_unicode_kind(mark) == MARK
                         ? tofro_unicode_with_accent(character, mark)
                         : character;
    if (joined == character)
      break;
    character = joined;
  }
  return character;
}

static tofro_status refuse(const tokeniser *work, const transcript_word *word, const char *what,
                           size_t bytes) {
  return FAIL_INVALID(
      work->error, "line %" PRId64 ": the vocabulary has no token for '%.*s', in '%.*s'",
      word->line, (int)bytes, what, (int)(word->bytes < 200 ? word->bytes : 200), word->text);
}

static bool has_letter_after(const char *text, const char *end) {
  return text < end && is_letter(tofro_unicode_kind(tofro_unicode_next(&text)));
}

static tofro_status spell(tokeniser *work, const transcript_word *word) {
  buffer *spelling = &work->spelling;
  const char *end = word->text + word->bytes;
  bool after_letter = false;
  for (const char *text = word->text; text < end;) {
    const char *start = text;
    int32_t character = next_composed(&text, end), known = known_form(work, character);
    character_kind kind = tofro_unicode_kind(character);
    if (known < 0 && !work->lenient)
      return refuse(work, word, start, (size_t)(text - start));
    // Quotation marks that are written as apostrophes are not spoken.
    bool is_quote = work->lenient && known == '\'' &&
                    !(after_letter && has_letter_after(text, end)) && word->bytes > 1;
    if (known > BREAK_BYTE && !is_quote)
      tofro_unicode_add(spelling, known);
    else if (is_letter(kind))
      buffer_add_byte(spelling, UNKNOWN_BYTE);
    else if (kind == DASH && after_letter && has_letter_after(text, end))
      buffer_add_text(spelling,
                      work->vocabulary->marks_words ? WORD_MARK : (char[]){BREAK_BYTE, 0});
    after_letter = is_letter(kind);
    // Digits are no sign of a wrong vocabulary: most have none.
    bool counts = after_letter && (character < '0' || character > '9');
    work->letters += counts;
    if (counts && known < 0 && work->unknown_letters++ == 0)
      work->first_unknown = *word;
  }
  return TOFRO_OK;
}

// Fills in, from the end, the best cut of each rest of the spelling. Passing over a character costs
// more than any tokens, and over a word mark less than over any other.
static const best_cut *find_cuts(tokeniser *work, const char *spelling, size_t bytes) {
  enum { SKIPPED_MARK = 1 << 10, SKIPPED_CHARACTER = 1 << 20 };
  const tofro_vocabulary *vocabulary = work->vocabulary;
  best_cut *cuts = (best_cut *)(void *)buffer_reserve(&work->cuts, (bytes + 1) * sizeof *cuts);
  if (!cuts)
    return NULL;
  cuts[bytes] = (best_cut){0};
  for (size_t at = bytes; at-- > 0;) {
    const char *next = spelling + at;
    tofro_unicode_next(&next);
    size_t skipped = (size_t)(next - spelling) - at;
    bool is_mark = strncmp(spelling + at, WORD_MARK, 3) == 0;
    cuts[at] = (best_cut){cuts[at + skipped].cost + (is_mark ? SKIPPED_MARK : SKIPPED_CHARACTER),
                          NO_TOKEN, skipped};
    for (size_t length = skipped; length <= vocabulary->longest_token && at + length <= bytes;
         length++) {
      int64_t label = cuts[at + length].cost < cuts[at].cost
                          ? tofro_names_find_span(&vocabulary->matchable, spelling + at, length)
                          : -1;
      if (label >= 0)
        cuts[at] = (best_cut){cuts[at + length].cost + 1, (int32_t)label, length};
    }
  }
  return cuts;
}

static void add_label(tokeniser *work, transcript_word *word, int32_t label) {
  buffer *labels = &work->made->labels;
  int64_t count = BUFFER_COUNT(labels, int32_t);
  int32_t separator = (int32_t)work->vocabulary->separator;
  bool separates = work->needs_separator && separator >= 0 && count > 0;
  bool is_first = word->first_label == word->end_label;
  work->needs_separator = false;
  if (label == TOFRO_CTC_WILDCARD && !is_first && BUFFER_ITEMS(labels, int32_t)[count - 1] == label)
    return;
  if (separates)
    BUFFER_PUSH(labels, separator);
  if (is_first)
    word->first_label = BUFFER_COUNT(labels, int32_t);
  BUFFER_PUSH(labels, label);
  word->end_label = BUFFER_COUNT(labels, int32_t);
}

static tofro_status label_word(tokeniser *work, transcript_word *word) {
  work->needs_separator |= word->after_space;
  word->first_label = word->end_label = BUFFER_COUNT(&work->made->labels, int32_t);
  word->is_wildcard =
      work->lenient &&
      ((word->bytes == 3 && strncmp(word->text, "<*>", 3) == 0) ||
       (word->bytes == 1 && *word->text == '*' && !vocabulary_has(work->vocabulary, '*')));
  if (word->is_wildcard) {
    add_label(work, word, TOFRO_CTC_WILDCARD);
    return TOFRO_OK;
  }
  work->spelling.size = 0;
  buffer_add(&work->spelling, WORD_MARK,
             work->vocabulary->marks_words && word->after_space ? 3 : 0);
  size_t mark_bytes = work->spelling.size;
  TRY(spell(work, word));
  const char *spelling = tofro_buffer_text(&work->spelling);
  size_t bytes = work->spelling.size > mark_bytes ? work->spelling.size : 0;
  const best_cut *cuts = spelling ? find_cuts(work, spelling, bytes) : NULL;
  if (!cuts)
    return FAIL_NO_MEMORY(work->error);
  for (size_t at = 0; at < bytes; at += cuts[at].bytes) {
    bool is_break = spelling[at] == BREAK_BYTE || strncmp(spelling + at, WORD_MARK, 3) == 0;
    if (cuts[at].label != NO_TOKEN)
      add_label(work, word, cuts[at].label);
    else if (is_break)
      work->needs_separator = true;
    else if (work->lenient)
      add_label(work, word, TOFRO_CTC_WILDCARD);
    else
      return refuse(work, word, spelling + at, cuts[at].bytes);
  }
  return TOFRO_OK;
}

// Where the word that starts at `text` ends. Punctuation stays with the letter before it.
static const char *word_end(const char *text, bool splits_unspaced) {
  character_kind last_letter = OTHER;
  for (const char *next = text; *text; text = next) {
    character_kind kind = tofro_unicode_kind(tofro_unicode_next(&next));
    bool either_unspaced = kind == UNSPACED || last_letter == UNSPACED;
    if (kind == SPACE ||
        (splits_unspaced && is_letter(kind) && last_letter != OTHER && either_unspaced))
      break;
    last_letter = is_letter(kind) ? kind : last_letter;
  }
  return text;
}

static tofro_status read_words(tokeniser *work, const char *text) {
  transcript_word word = {.line = 1, .after_space = true};
  while (*text) {
    const char *end = word_end(text, work->lenient);
    if (end == text) {
      tofro_unicode_next(&end);
      word.line += line_number(text, end) - 1;
      word.after_space = true;
    } else {
      word.text = text;
      word.bytes = (size_t)(end - text);
      TRY(label_word(work, &word));
      BUFFER_PUSH(&work->made->words, word);
      word.after_space = false;
    }
    text = end;
  }
  if (work->made->words.failed || !tofro_buffer_text(&work->made->labels))
    return FAIL_NO_MEMORY(work->error);
  if (2 * work->unknown_letters > work->letters)
    return FAIL_INVALID(work->error,
                        "%" PRId64 " of the text's %" PRId64 " letters are not in the vocabulary, "
                        "the first in '%.*s' on line %" PRId64 ": is the model for this language?",
                        work->unknown_letters, work->letters,
                        (int)(work->first_unknown.bytes < 200 ? work->first_unknown.bytes : 200),
                        work->first_unknown.text, work->first_unknown.line);
  return TOFRO_OK;
}

static tofro_status read_text(tokeniser *work, const char *given, size_t bytes) {
  buffer_add(&work->made->text, given, bytes);
  const char *text = tofro_buffer_text(&work->made->text);
  if (!text)
    return FAIL_NO_MEMORY(work->error);
  const char *invalid = tofro_unicode_find_invalid(text, bytes);
  if (invalid)
    return FAIL_INVALID(work->error, "line %" PRId64 ": the text is not UTF-8; save it as that",
                        line_number(text, invalid));
  return read_words(work, skip_byte_order_mark(text));
}

tofro_status tofro_transcript_create(const tofro_vocabulary *vocabulary, const char *text,
                                     size_t bytes, bool for_alignment,
                                     tofro_transcript **transcript, tofro_error *error) {
  *transcript = NULL;
  tokeniser work = {.made = calloc(1, sizeof *work.made),
                    .vocabulary = vocabulary,
                    .lenient = for_alignment,
                    .error = error};
  if (!work.made)
    return FAIL_NO_MEMORY(error);
  work.made->vocabulary = vocabulary;
  tofro_status status = read_text(&work, text, bytes);
  free(work.spelling.data);
  free(work.cuts.data);
  if (status == TOFRO_OK)
    *transcript = work.made;
  else
    tofro_transcript_free(work.made);
  return status;
}

void tofro_transcript_free(tofro_transcript *transcript) {
  if (!transcript)
    return;
  free(transcript->text.data);
  free(transcript->words.data);
  free(transcript->labels.data);
  free(transcript);
}

const int32_t *tofro_transcript_labels(const tofro_transcript *transcript, int64_t *count) {
  *count = BUFFER_COUNT(&transcript->labels, int32_t);
  return BUFFER_ITEMS(&transcript->labels, int32_t);
}
