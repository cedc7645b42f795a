// Finding a string among many.
#ifndef TOFRO_BASE_NAMES_H
#define TOFRO_BASE_NAMES_H

#include "base/pool.h"

typedef struct {
  struct name_entry *sorted;
  int64_t count;
} name_index;

// Borrows the strings. Returns a name that occurs twice, or NULL; memory->failed reports failure.
const char *tofro_names_index(name_index *index, const char *const *names, int64_t count,
                              pool *memory);

// The position of the name made of the first `length` bytes of `text`, or -1.
int64_t tofro_names_find_span(const name_index *index, const char *text, size_t length);
int64_t tofro_names_find(const name_index *index, const char *name);

// A copy of the names, in which those that are missing are their own positions as text.
const char **tofro_names_copy(const char *const *names, int64_t count, pool *memory);

#endif
