#include "base/buffer.h"

#include <stdarg.h>
#include <stdlib.h>

char *tofro_buffer_grow(buffer *to, size_t more) {
  size_t capacity = to->size + to->size / 2 + more + 64;
  char *data = to->failed || more > PTRDIFF_MAX / 2 ? NULL : realloc(to->data, capacity);
  if (!data) {
    to->failed = true;
    to->capacity = to->size;
    return NULL;
  }
  to->data = data;
  to->capacity = capacity;
  return data + to->size;
}

void tofro_buffer_print(buffer *to, const char *format, ...) {
  for (size_t room = 64;;) {
    char *end = buffer_reserve(to, room);
    if (!end)
      return;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(end, room + 1, format, arguments);
    va_end(arguments);
    if (length <= room) {
      to->size += length;
      return;
    }
    room = length;
  }
}

char *tofro_buffer_text(buffer *from) {
  char *end = buffer_reserve(from, 0);
  if (!end)
    return NULL;
  *end = '\0';
  return from->data;
}

tofro_status tofro_buffer_release(buffer *from, char **text, tofro_error *error) {
  *text = tofro_buffer_text(from);
  if (!*text)
    free(from->data);
  return *text ? TOFRO_OK : FAIL_NO_MEMORY(error);
}
