// What all of the program shares: failing, memory that lasts until it exits, and progress.
#ifndef TOFRO_CLI_PROGRAM_H
#define TOFRO_CLI_PROGRAM_H

#include "base/buffer.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <tofro/tofro.h>

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

typedef struct {
  const char **items;
  int64_t count;
} text_list;

// These print "tofro: " and the message. `path` may be NULL.
TOFRO_PRINTF(2, 3) _Noreturn void fail(const char *path, const char *format, ...);
TOFRO_PRINTF(1, 2) _Noreturn void fail_usage(const char *format, ...);
TOFRO_PRINTF(2, 3) void note(const char *path, const char *format, ...);

// `call` must pass &error, which this provides.
#define CHECK(path, call)                                                                          \
  do {                                                                                             \
    tofro_error error;                                                                             \
    if ((call) != TOFRO_OK)                                                                        \
      fail(path, "%s", error.message);                                                             \
  } while (0)

// Fails if the pointer is NULL.
void *have(void *memory);

// Zeroed memory, to free().
void *allocate(int64_t count, size_t size);
#define ALLOCATE(type, count) ((type *)allocate(count, sizeof(type)))

// Makes room for about as much as a buffer will take, in huge pages. Nothing fails if it cannot.
void expect_bytes(buffer *to, double bytes);

// A copy that lasts as long as the program.
char *keep_text(const char *text, size_t bytes);

// For the library's options: shows a percentage on a terminal, once the work has gone on a while.
bool show_progress(void *label, double fraction);
void clear_progress(void);

// If set, a failure calls it instead of exiting. For fuzzing.
extern void (*on_failure)(void);

#endif
