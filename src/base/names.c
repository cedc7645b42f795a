#include "base/names.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

struct name_entry {
  const char *name;
  int64_t position;
};

static int compare_entries(const void *left, const void *right) {
  const struct name_entry *a = left, *b = right;
  int order = strcmp(a->name, b->name);
  return order ? order : (a->position > b->position) - (a->position < b->position);
}

const char *tofro_names_index(name_index *index, const char *const *names, int64_t count,
                              pool *memory) {
  *index = (name_index){POOL_ARRAY(memory, struct name_entry, count), count};
  if (!index->sorted)
    return NULL;
  for (int64_t i = 0; i < count; i++)
    index->sorted[i] = (struct name_entry){names[i], i};
  qsort(index->sorted, (size_t)count, sizeof *index->sorted, compare_entries);
  for (int64_t i = 1; i < count; i++)
    if (strcmp(index->sorted[i].name, index->sorted[i - 1].name) == 0)
      return index->sorted[i].name;
  return NULL;
}

int64_t tofro_names_find_span(const name_index *index, const char *text, size_t length) {
  int64_t low = 0, high = index->count;
  while (low < high) { // to the first name that begins with the text, which is the shortest
    int64_t middle = low + (high - low) / 2;
    if (strncmp(index->sorted[middle].name, text, length) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  if (low == index->count)
    return -1;
  const char *name = index->sorted[low].name;
  return strncmp(name, text, length) == 0 && !name[length] ? index->sorted[low].position : -1;
}

int64_t tofro_names_find(const name_index *index, const char *name) {
  return tofro_names_find_span(index, name, strlen(name));
}

const char **tofro_names_copy(const char *const *names, int64_t count, pool *memory) {
  const char **copy = POOL_ARRAY(memory, const char *, count);
  for (int64_t i = 0; i < count && !memory->failed; i++) {
    char number[24];
    bool given = names && names[i];
    if (!given)
      snprintf(number, sizeof number, "%" PRId64, i);
    copy[i] = tofro_pool_text(memory, given ? names[i] : number);
  }
  return copy;
}
