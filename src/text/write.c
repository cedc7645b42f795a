// Timed text as files: TSV, JSON, CTM, SubRip, WebVTT and Praat's TextGrid.
#include "base/numbers.h"
#include "text/escape.h"
#include "text/transcript.h"

#include <stdlib.h>

typedef struct {
  const tofro_timing *timing;
  buffer out;
  // The units of the level being written.
  const char *level_name;
  int level_number;
  const tofro_unit *units;
  int64_t count;
} writer;

// With up to six decimals, and without printf's %f, which follows the host program's locale.
static void add_number(writer *to, double value) {
  int64_t millionths = llround(fmin(value, 1e12) * 1e6);
  tofro_buffer_print(&to->out, "%" PRId64 ".%06" PRId64, millionths / 1000000,
                     millionths % 1000000);
  while (!to->out.failed && to->out.data[to->out.size - 1] == '0' &&
         to->out.data[to->out.size - 2] != '.')
    to->out.size--;
}

static void add_labelled(writer *to, const char *before, double value) {
  buffer_add_text(&to->out, before);
  add_number(to, value);
}

static double seconds(const writer *to, int64_t frames) {
  return (double)frames * to->timing->frame_seconds;
}

static const char *confidence_source(const writer *to) {
  return to->timing->used_posteriors ? "posteriors" : "path";
}

static void write_tsv(writer *to) {
  bool timed = to->timing->frame_seconds > 0;
  tofro_buffer_print(&to->out,
                     "text\t%sstart_frame\tend_frame\tconfidence\tconfidence_from\tguessed\n",
                     timed ? "start\tend\t" : "");
  for (const tofro_unit *unit = to->units; unit < to->units + to->count; unit++) {
    tofro_escape_cell(&to->out, unit->text, '\t');
    if (timed) {
      add_labelled(to, "\t", seconds(to, unit->start));
      add_labelled(to, "\t", seconds(to, unit->end));
    }
    tofro_buffer_print(&to->out, "\t%" PRId64 "\t%" PRId64, unit->start, unit->end);
    add_labelled(to, "\t", unit->confidence);
    tofro_buffer_print(&to->out, "\t%s\t%s\n", confidence_source(to),
                       unit->guessed ? "true" : "false");
  }
}

enum { NESTED_LEVELS = 3 };

static void write_json(writer *to) {
  if (to->level_number == 0)
    tofro_buffer_print(&to->out, "{\n \"confidence_from\": \"%s\"", confidence_source(to));
  tofro_buffer_print(&to->out, ",\n \"%s\": [", to->level_name);
  for (const tofro_unit *unit = to->units; unit < to->units + to->count; unit++) {
    buffer_add_text(&to->out, unit == to->units ? "\n  {\"text\": " : ",\n  {\"text\": ");
    tofro_escape_json(&to->out, unit->text);
    if (to->timing->frame_seconds > 0) {
      add_labelled(to, ", \"start\": ", seconds(to, unit->start));
      add_labelled(to, ", \"end\": ", seconds(to, unit->end));
    }
    tofro_buffer_print(&to->out, ", \"start_frame\": %" PRId64 ", \"end_frame\": %" PRId64,
                       unit->start, unit->end);
    add_labelled(to, ", \"confidence\": ", unit->confidence);
    tofro_buffer_print(&to->out, ", \"guessed\": %s}", unit->guessed ? "true" : "false");
  }
  buffer_add_text(&to->out, to->level_number + 1 == NESTED_LEVELS ? "\n ]\n}\n" : "\n ]");
}

static void write_ctm(writer *to) {
  for (const tofro_unit *unit = to->units; unit < to->units + to->count; unit++) {
    const char *recording = to->timing->recording ? to->timing->recording : "recording";
    buffer_add(&to->out, "_", *recording == ';'); // or the line would be a comment
    tofro_escape_field(&to->out, recording);
    add_labelled(to, " 1 ", seconds(to, unit->start));
    add_labelled(to, " ", seconds(to, unit->end - unit->start));
    buffer_add_byte(&to->out, ' ');
    tofro_escape_field(&to->out, unit->text);
    add_labelled(to, " ", unit->confidence);
    buffer_add_byte(&to->out, '\n');
  }
}

static void add_clock(writer *to, int64_t milliseconds, char decimal_mark) {
  tofro_buffer_print(&to->out, "%02" PRId64 ":%02d:%02d%c%03d", milliseconds / 3600000,
                     (int)(milliseconds / 60000 % 60), (int)(milliseconds / 1000 % 60),
                     decimal_mark, (int)(milliseconds % 1000));
}

// A cue must last, even if none of its words has a label.
static void add_cue_times(writer *to, const tofro_unit *cue, char decimal_mark) {
  int64_t start = llround(seconds(to, cue->start) * 1000);
  add_clock(to, start, decimal_mark);
  buffer_add_text(&to->out, " --> ");
  add_clock(to, max64(llround(seconds(to, cue->end) * 1000), start + 1), decimal_mark);
  buffer_add_byte(&to->out, '\n');
}

// SubRip has no escapes. An invisible word joiner keeps text from being read as a tag or a time.
static void add_subrip_text(buffer *to, const char *text) {
  for (const char *start = text; *text; text++) {
    bool is_letter = (text[1] | 32) >= 'a' && (text[1] | 32) <= 'z';
    bool opens_tag =
        (*text == '<' && (is_letter || text[1] == '/')) || (*text == '{' && text[1] == '\\');
    bool in_arrow = text > start && strncmp(text - 1, "-->", 3) == 0;
    buffer_add_byte(to, *text);
    buffer_add_text(to, opens_tag || in_arrow ? "\xe2\x81\xa0" : "");
  }
}

static void write_srt(writer *to) {
  for (int64_t i = 0; i < to->count; i++) {
    tofro_buffer_print(&to->out, "%" PRId64 "\n", i + 1);
    add_cue_times(to, &to->units[i], ',');
    add_subrip_text(&to->out, to->units[i].text);
    buffer_add_text(&to->out, "\n\n");
  }
}

static void write_vtt(writer *to) {
  buffer_add_text(&to->out, "WEBVTT\n\n");
  for (int64_t i = 0; i < to->count; i++) {
    add_cue_times(to, &to->units[i], '.');
    tofro_escape_bytes(&to->out, to->units[i].text, "&<>",
                       (const char *[]){"&amp;", "&lt;", "&gt;"});
    buffer_add_text(&to->out, "\n\n");
  }
}

static void add_extent(writer *to, const char *indent, int64_t start, int64_t end) {
  buffer_add_text(&to->out, indent);
  add_labelled(to, "xmin = ", seconds(to, start));
  tofro_buffer_print(&to->out, "\n%s", indent);
  add_labelled(to, "xmax = ", seconds(to, end));
  buffer_add_byte(&to->out, '\n');
}

// Writes an interval that holds the text of units first to end - 1.
static void add_interval(writer *to, int64_t number, int64_t start, int64_t stop, int64_t first,
                         int64_t end) {
  tofro_buffer_print(&to->out, "        intervals [%" PRId64 "]:\n", number);
  add_extent(to, "            ", start, stop);
  buffer_add_text(&to->out, "            text = \"");
  for (int64_t i = first; i < end; i++) {
    buffer_add(&to->out, " ", i > first);
    tofro_escape_bytes(&to->out, to->units[i].text, "\"", (const char *[]){"\"\""});
  }
  buffer_add_text(&to->out, "\"\n");
}

// A tier has no gaps and no empty intervals: gaps get intervals of their own, and a unit that takes
// no time shares a neighbour's. Returns how many there are.
static int64_t add_intervals(writer *to) {
  int64_t number = 0, reached = 0;
  for (int64_t first = 0, end; first < to->count; first = end) {
    int64_t lasting = first;
    while (lasting + 1 < to->count && to->units[lasting].end == to->units[lasting].start)
      lasting++;
    for (end = lasting + 1; end < to->count && to->units[end].end == to->units[end].start;)
      end++;
    int64_t start = to->units[lasting].start, stop = max64(to->units[lasting].end, start + 1);
    if (start > reached)
      add_interval(to, ++number, reached, start, 0, 0);
    add_interval(to, ++number, start, stop, first, end);
    reached = stop;
  }
  if (reached < max64(to->timing->frames, 1))
    add_interval(to, ++number, reached, max64(to->timing->frames, 1), 0, 0);
  return number;
}

static void write_textgrid(writer *to) {
  int64_t frames = max64(to->timing->frames, 1);
  if (to->level_number == 0) {
    buffer_add_text(&to->out, "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n");
    add_extent(to, "", 0, frames);
    tofro_buffer_print(&to->out, "tiers? <exists>\nsize = %d\nitem []:\n", NESTED_LEVELS);
  }
  tofro_buffer_print(&to->out,
                     "    item [%d]:\n        class = \"IntervalTier\"\n        name = \"%s\"\n",
                     to->level_number + 1, to->level_name);
  add_extent(to, "        ", 0, frames);
  size_t before = to->out.size; // the count comes first, so they are written twice
  int64_t intervals = add_intervals(to);
  to->out.size = before;
  tofro_buffer_print(&to->out, "        intervals: size = %" PRId64 "\n", intervals);
  add_intervals(to);
}

typedef struct {
  const char *name;
  void (*write)(writer *);
  enum { LEVEL_ASKED, LEVEL_CUES, LEVELS_NESTED } levels;
  bool needs_seconds;
} text_format;

static tofro_status write_levels(const tofro_transcript *transcript, const text_format *format,
                                 tofro_level asked, writer *to, tofro_error *error) {
  static const tofro_level nested[NESTED_LEVELS] = {TOFRO_LINES, TOFRO_WORDS, TOFRO_TOKENS};
  static const char *const names[NESTED_LEVELS] = {"lines", "words", "tokens"};
  for (int i = 0; i < (format->levels == LEVELS_NESTED ? NESTED_LEVELS : 1); i++) {
    tofro_level level = format->levels == LEVELS_NESTED ? nested[i]
                        : format->levels == LEVEL_CUES  ? TOFRO_CUES
                                                        : asked;
    tofro_unit *units;
    TRY(tofro_transcript_units(transcript, to->timing, level, &units, &to->count, error));
    to->units = units;
    to->level_number = i;
    to->level_name = names[i];
    format->write(to);
    tofro_units_free(units);
  }
  return TOFRO_OK;
}

tofro_status tofro_transcript_write(const tofro_transcript *transcript, const tofro_timing *timing,
                                    const char *format, tofro_level level, char **text,
                                    tofro_error *error) {
  static const text_format formats[] = {{"tsv", write_tsv, LEVEL_ASKED, false},
                                        {"json", write_json, LEVELS_NESTED, false},
                                        {"ctm", write_ctm, LEVEL_ASKED, true},
                                        {"textgrid", write_textgrid, LEVELS_NESTED, true},
                                        {"srt", write_srt, LEVEL_CUES, true},
                                        {"vtt", write_vtt, LEVEL_CUES, true},
                                        {0}};
  *text = NULL;
  const text_format *found = formats;
  while (found->name && strcmp(found->name, format) != 0)
    found++;
  if (!found->name)
    return FAIL_INVALID(
        error, "unknown format '%s'; the formats are tsv, json, srt, vtt, ctm and textgrid",
        format);
  if (found->needs_seconds && timing->frame_seconds == 0)
    return FAIL_INVALID(error, "the %s format needs the length of a frame in seconds", format);
  writer to = {.timing = timing};
  tofro_status status = write_levels(transcript, found, level, &to, error);
  if (status == TOFRO_OK)
    return tofro_buffer_release(&to.out, text, error);
  free(to.out.data);
  return status;
}
