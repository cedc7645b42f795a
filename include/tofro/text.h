// Text for CTC: vocabularies, transcripts, and the files that say when each word was spoken.
// All text is UTF-8.
#ifndef TOFRO_TEXT_H
#define TOFRO_TEXT_H

#include <tofro/ctc.h>

#ifdef __cplusplus
extern "C" {
#endif

// Frees a string that a function here has returned.
TOFRO_API void tofro_text_free(char *text);

// --- Vocabularies ---

// Words are parted by the token " ", "|" or "<space>", or begun by tokens that start with U+2581.
// Tokens in angle or square brackets, such as "<unk>", never match text.
typedef struct tofro_vocabulary tofro_vocabulary;

// The blank is the token "<blank>", "<blk>", "<pad>" or "[PAD]".
#define TOFRO_FIND_BLANK INT64_MIN

// `classes` is that of the emissions. With one token fewer and a given blank, the blank is taken as
// left out of the list; bracketed tokens beyond the classes are ignored. A negative blank counts
// from the end.
TOFRO_API tofro_status tofro_vocabulary_create(const char *const *tokens, int64_t count,
                                               int64_t classes, int64_t blank,
                                               tofro_vocabulary **vocabulary, tofro_error *error);
TOFRO_API void tofro_vocabulary_free(tofro_vocabulary *vocabulary);
TOFRO_API int64_t tofro_vocabulary_blank(const tofro_vocabulary *vocabulary);
TOFRO_API const char *tofro_vocabulary_token(const tofro_vocabulary *vocabulary, int64_t label);

// The text that labels spell, with single spaces between words.
TOFRO_API tofro_status tofro_vocabulary_spell(const tofro_vocabulary *vocabulary,
                                              const int32_t *labels, int64_t count, char **text,
                                              tofro_error *error);

// --- Transcripts ---

// A text, its words, and their labels. The vocabulary must outlive it.
typedef struct tofro_transcript tofro_transcript;

// A letter that the vocabulary lacks is tried in its other case. If `for_alignment`, it is also
// tried without its accent; unknown punctuation is passed over; unknown letters and digits, and the
// words "*" and "<*>", become wildcards; and only a text that is mostly unknown is an error.
// Otherwise any unknown character is.
TOFRO_API tofro_status tofro_transcript_create(const tofro_vocabulary *vocabulary, const char *text,
                                               size_t bytes, bool for_alignment,
                                               tofro_transcript **transcript, tofro_error *error);
TOFRO_API void tofro_transcript_free(tofro_transcript *transcript);
TOFRO_API const int32_t *tofro_transcript_labels(const tofro_transcript *transcript,
                                                 int64_t *count);

// --- Timed text ---

typedef enum tofro_level {
  TOFRO_WORDS = 0, // Chinese and Japanese characters are a word each
  TOFRO_TOKENS,
  TOFRO_LINES,
  TOFRO_SENTENCES, // these and cues leave out wildcard words
  TOFRO_CUES,      // subtitles: broken at sentences and pauses, and wrapped into lines
} tofro_level;

// An alignment of a transcript. Zero means the default in the last four fields.
typedef struct tofro_timing {
  const tofro_ctc_span *spans; // per label
  bool used_posteriors;
  int64_t frames;
  double frame_seconds;  // 0 if unknown, which leaves only TSV and JSON and no cues
  const char *recording; // its name in CTM
  int64_t cue_lines;     // 2
  int64_t cue_width;     // 42 characters
  double cue_seconds;    // 7
} tofro_timing;

typedef struct tofro_unit {
  const char *text;   // as it was typed
  int64_t start, end; // frames
  double confidence;  // the mean over its labels
  bool guessed;       // its times rest on a wildcard or on its neighbours
} tofro_unit;

// The units of one level, in order, in one allocation to free with tofro_units_free.
TOFRO_API tofro_status tofro_transcript_units(const tofro_transcript *transcript,
                                              const tofro_timing *timing, tofro_level level,
                                              tofro_unit **units, int64_t *count,
                                              tofro_error *error);
TOFRO_API void tofro_units_free(tofro_unit *units);

// A file's contents. `format` is "tsv" or "ctm", which have the units of `level`; "srt" or "vtt",
// which have cues; or "json" or "textgrid", which have lines, words and tokens.
TOFRO_API tofro_status tofro_transcript_write(const tofro_transcript *transcript,
                                              const tofro_timing *timing, const char *format,
                                              tofro_level level, char **text, tofro_error *error);

#ifdef __cplusplus
}
#endif
#endif
