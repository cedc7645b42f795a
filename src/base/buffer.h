// Bytes that grow as they are appended to.
#ifndef TOFRO_BASE_BUFFER_H
#define TOFRO_BASE_BUFFER_H

#include "base/error.h"

#include <string.h>

// Starts as zeros. After one allocation fails, nothing more is added, so a run of appends needs one
// test of `failed`. There is always room for a NUL after the bytes.
typedef struct {
  char *data;
  size_t size, capacity;
  bool failed;
} buffer;

// Makes room for `more` bytes after the present ones. Returns where they go, or NULL.
char *tofro_buffer_grow(buffer *to, size_t more);

static inline char *buffer_reserve(buffer *to, size_t more) {
  return more < to->capacity - to->size ? to->data + to->size : tofro_buffer_grow(to, more);
}

static inline void buffer_add(buffer *to, const void *bytes, size_t count) {
  char *end = buffer_reserve(to, count);
  if (end && count > 0) {
    memcpy(end, bytes, count);
    to->size += count;
  }
}

static inline void buffer_add_text(buffer *to, const char *text) {
  buffer_add(to, text, strlen(text));
}
static inline void buffer_add_byte(buffer *to, char byte) { buffer_add(to, &byte, 1); }

// Not for floating point, which would follow the host program's locale.
TOFRO_PRINTF(2, 3) void tofro_buffer_print(buffer *to, const char *format, ...);

// The bytes as a string, or NULL if memory ran out.
char *tofro_buffer_text(buffer *from);

// Hands the string over to the caller, or frees it and fails.
tofro_status tofro_buffer_release(buffer *from, char **text, tofro_error *error);

// Buffers as arrays.
#define BUFFER_PUSH(to, item) buffer_add(to, &(item), sizeof(item))
#define BUFFER_ITEMS(from, type) ((type *)(void *)(from)->data)
#define BUFFER_COUNT(from, type) ((int64_t)((from)->size / sizeof(type)))

#endif
