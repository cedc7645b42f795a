#include "program.h"

#include "base/memory.h"
#include "base/pool.h"

#include <stdarg.h>
#include <time.h>
#include <unistd.h>

void (*on_failure)(void);

static bool progress_is_showing;

TOFRO_PRINTF(2, 0) static void say(const char *path, const char *format, va_list arguments) {
  clear_progress();
  fputs("tofro: ", stderr);
  if (path)
    fprintf(stderr, "%s: ", strcmp(path, "-") == 0 ? "standard input" : path);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
}

void fail(const char *path, const char *format, ...) {
  if (on_failure)
    on_failure();
  va_list arguments;
  va_start(arguments, format);
  say(path, format, arguments);
  va_end(arguments);
  exit(EXIT_BAD_INPUT);
}

void fail_usage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  say(NULL, format, arguments);
  va_end(arguments);
  fputs("Add --help to see what the command takes.\n", stderr);
  exit(EXIT_BAD_USAGE);
}

void note(const char *path, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  say(path, format, arguments);
  va_end(arguments);
}

void *have(void *memory) {
  if (!memory)
    fail(NULL, "out of memory");
  return memory;
}

void *allocate(int64_t count, size_t size) {
  void *memory = have(calloc((size_t)count + 1, size));
  tofro_memory_advise_huge(memory, (size_t)count * size);
  return memory;
}

void expect_bytes(buffer *to, double bytes) {
  buffer grown = *to;
  if (bytes > (double)to->capacity && buffer_reserve(&grown, (size_t)bytes)) {
    *to = grown;
    tofro_memory_advise_huge(to->data, to->capacity);
  }
}

char *keep_text(const char *text, size_t bytes) {
  static pool kept;
  char *copy = have(POOL_ZEROS(&kept, char, (int64_t)bytes + 1));
  return memcpy(copy, text, bytes);
}

bool show_progress(void *label, double fraction) {
  static double next_time;
  struct timespec clock;
  clock_gettime(CLOCK_MONOTONIC, &clock);
  double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
  if (next_time == 0)
    next_time = isatty(STDERR_FILENO) ? now + 0.5 : INFINITY;
  if (now >= next_time) {
    fprintf(stderr, "\r%.60s: %3.0f%%\033[K", (const char *)label, 100 * fraction);
    progress_is_showing = true;
    next_time = now + 0.1;
  }
  return true;
}

void clear_progress(void) {
  if (progress_is_showing)
    fputs("\r\033[K", stderr);
  progress_is_showing = false;
}
