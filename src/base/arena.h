// Carving one block of memory into aligned arrays.
//
// A layout function takes its arrays from an arena. Run on an empty arena it only measures, so the
// size of a workspace and its use can never disagree.
#ifndef TOFRO_BASE_ARENA_H
#define TOFRO_BASE_ARENA_H

#include <stddef.h>
#include <stdint.h>

enum { CACHE_LINE = 64 };

typedef struct {
  char *base;  // NULL while measuring
  size_t used; // sticks at SIZE_MAX on overflow, which no allocation satisfies
} arena;

static inline arena arena_over(void *memory) {
  return (arena){.base = (char *)memory + (-(uintptr_t)memory % CACHE_LINE)};
}

// The bytes to allocate, at any alignment, for all that was measured.
static inline size_t arena_bytes(const arena *measured) {
  return measured->used > SIZE_MAX - CACHE_LINE ? SIZE_MAX : measured->used + CACHE_LINE;
}

static inline void *arena_take(arena *from, int64_t count, size_t size) {
  size_t start = from->used, bytes;
  if (__builtin_mul_overflow(count, size, &bytes) ||
      __builtin_add_overflow(start, bytes, &from->used) ||
      __builtin_add_overflow(from->used, -from->used % CACHE_LINE, &from->used))
    from->used = SIZE_MAX;
#ifdef __clang_analyzer__ // which cannot see that only measuring passes NULL
  __builtin_assume(from->base);
#endif
  return from->base ? from->base + start : NULL;
}

#define ARENA_ARRAY(from, type, count) ((type *)arena_take(from, count, sizeof(type)))

#endif
