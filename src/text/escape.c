#include "text/escape.h"

#include "text/unicode.h"

void tofro_escape_bytes(buffer *to, const char *text, const char *bytes,
                        const char *const *replacements) {
  while (*text) {
    size_t plain = strcspn(text, bytes);
    buffer_add(to, text, plain);
    text += plain;
    if (*text)
      buffer_add_text(to, replacements[strchr(bytes, *text++) - bytes]);
  }
}

// After a sign, only a number is safe: "-A1" and "+cmd|x" are formulas.
static bool looks_like_formula(const char *text) {
  if (*text == '+' || *text == '-')
    return text[1 + strspn(text + 1, "0123456789.,eE+-")] != '\0';
  return (*text == '=' || *text == '@') && text[1];
}

void tofro_escape_cell(buffer *to, const char *text, char separator) {
  bool quoted = strpbrk(text, "\"\r\n") || strchr(text, separator);
  buffer_add(to, "\"", quoted);
  buffer_add(to, "'", looks_like_formula(text + strspn(text, " \t\r\n")));
  tofro_escape_bytes(to, text, "\"", (const char *[]){"\"\""});
  buffer_add(to, "\"", quoted);
}

void tofro_escape_json(buffer *to, const char *text) {
  buffer_add_byte(to, '"');
  while (*text) {
    int32_t character = tofro_unicode_next(&text);
    if (character < ' ') {
      tofro_buffer_print(to, "\\u%04x", character < 0 ? 0xfffd : character);
      continue;
    }
    buffer_add(to, "\\", character == '"' || character == '\\');
    tofro_unicode_add(to, character);
  }
  buffer_add_byte(to, '"');
}

void tofro_escape_field(buffer *to, const char *text) {
  tofro_escape_bytes(to, *text ? text : "_", " \t\r\n", (const char *[]){"_", "_", "_", "_"});
}
