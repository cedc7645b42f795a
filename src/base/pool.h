// Many allocations that are freed together.
#ifndef TOFRO_BASE_POOL_H
#define TOFRO_BASE_POOL_H

#include <tofro/base.h>

// Starts as zeros. After one allocation fails all do, so a run of them needs one test of `failed`.
typedef struct {
  struct pool_chunk *chunks;
  char *free_space;
  size_t free_bytes;
  bool failed;
} pool;

// Uninitialised memory, aligned to a cache line if it is at least that long.
void *tofro_pool_take(pool *from, int64_t count, size_t size);

// The same, holding a copy of `source`, or zeros if that is NULL.
void *tofro_pool_copy(pool *from, const void *source, int64_t count, size_t size);

char *tofro_pool_text(pool *from, const char *text);
void tofro_pool_free(pool *from);

#define POOL_ARRAY(from, type, count) ((type *)tofro_pool_take(from, count, sizeof(type)))
#define POOL_COPY(from, type, source, count)                                                       \
  ((type *)tofro_pool_copy(from, source, count, sizeof(type)))
#define POOL_ZEROS(from, type, count) POOL_COPY(from, type, NULL, count)

#endif
