// A model as JSON: a line per top-level key and per state, with numbers as short as is exact.
// jansson would print 0.1 as 0.10000000000000001.
#include "commands.h"
#include "decimal.h"
#include "output.h"
#include "text/escape.h"

static void write_value(buffer *to, const tofro_value *value, int depth) {
  if (value->kind == TOFRO_NUMBER) {
    char *start = have(buffer_reserve(to, DECIMAL_ROOM));
    to->size += (size_t)(decimal_write(start, value->number, 0) - start);
    return;
  }
  if (value->kind == TOFRO_TEXT) {
    tofro_escape_json(to, value->text);
    return;
  }
  bool is_object = value->kind == TOFRO_OBJECT;
  bool spread =
      depth == 0 || (depth == 1 && value->count > 0 && value->items->kind == TOFRO_OBJECT);
  buffer_add_byte(to, is_object ? '{' : '[');
  for (int64_t i = 0; i < value->count; i++) {
    buffer_add_text(to, i == 0 ? "" : spread ? "," : ", ");
    if (spread)
      tofro_buffer_print(to, "\n%*s", 2 * depth + 2, "");
    if (is_object) {
      tofro_escape_json(to, value->items[i].key);
      buffer_add_text(to, ": ");
    }
    write_value(to, &value->items[i], depth + 1);
    output_flush_if_full(to);
  }
  if (spread)
    tofro_buffer_print(to, "\n%*s", 2 * depth, "");
  buffer_add_byte(to, is_object ? '}' : ']');
}

void write_model(const tofro_hmm *model) {
  tofro_value *document;
  CHECK(NULL, tofro_hmm_to_document(model, &document, &error));
  buffer pending = {0};
  write_value(&pending, document, 0);
  buffer_add_byte(&pending, '\n');
  output_flush(&pending);
  free(pending.data);
  tofro_hmm_free_document(document);
}
