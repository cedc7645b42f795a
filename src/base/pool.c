#include "base/pool.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

struct pool_chunk {
  struct pool_chunk *next;
};

enum { SHARED_CHUNK_BYTES = 16 << 10 };

// Under AddressSanitizer nothing shares a chunk, so that overruns are seen.
#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED false
#endif

static char *add_chunk(pool *to, size_t bytes) {
  struct pool_chunk *chunk = malloc(sizeof *chunk + CACHE_LINE + bytes);
  to->failed = !chunk;
  if (!chunk)
    return NULL;
  tofro_memory_advise_huge(chunk, bytes);
  chunk->next = to->chunks;
  to->chunks = chunk;
  return arena_over(chunk + 1).base;
}

void *tofro_pool_take(pool *from, int64_t count, size_t size) {
  size_t bytes;
  if (from->failed || __builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) {
    from->failed = true;
    return NULL;
  }
  if (bytes > SHARED_CHUNK_BYTES / 4 || SANITIZED)
    return add_chunk(from, bytes);
  size_t padding = -(uintptr_t)from->free_space % (bytes < CACHE_LINE ? 8 : CACHE_LINE);
  if (!from->free_space || padding + bytes > from->free_bytes) {
    from->free_space = add_chunk(from, SHARED_CHUNK_BYTES);
    if (!from->free_space)
      return NULL;
    from->free_bytes = SHARED_CHUNK_BYTES;
    padding = 0;
  }
  char *taken = from->free_space + padding;
  from->free_space = taken + bytes;
  from->free_bytes -= padding + bytes;
  return taken;
}

void *tofro_pool_copy(pool *from, const void *source, int64_t count, size_t size) {
  void *copy = tofro_pool_take(from, count, size);
  if (copy && source)
    memcpy(copy, source, (size_t)count * size);
  else if (copy)
    memset(copy, 0, (size_t)count * size);
  return copy;
}

char *tofro_pool_text(pool *from, const char *text) {
  return POOL_COPY(from, char, text, (int64_t)strlen(text) + 1);
}

void tofro_pool_free(pool *from) {
  // The pool itself may live in one of its chunks.
  struct pool_chunk *chunk = from->chunks;
  *from = (pool){0};
  while (chunk) {
    struct pool_chunk *next = chunk->next;
    free(chunk);
    chunk = next;
  }
}
