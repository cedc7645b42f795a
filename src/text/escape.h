// Writing users' text so that it stays text.
#ifndef TOFRO_TEXT_ESCAPE_H
#define TOFRO_TEXT_ESCAPE_H

#include "base/buffer.h"

// A cell of a TSV or CSV file. It is quoted if it must be, and gets an apostrophe in front if a
// spreadsheet would run it as a formula.
void tofro_escape_cell(buffer *to, const char *text, char separator);

// A JSON string, with its quotes.
void tofro_escape_json(buffer *to, const char *text);

// A field of a format that white space parts, which becomes underscores.
void tofro_escape_field(buffer *to, const char *text);

// `replacements` has one string for each of `bytes`.
void tofro_escape_bytes(buffer *to, const char *text, const char *bytes,
                        const char *const *replacements);

#endif
