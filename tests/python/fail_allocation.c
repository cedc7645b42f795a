// Preloaded, this makes allocation number FAIL_AT and all after it fail. With -1 it counts them.
// It starts counting at the first getopt_long, so that it is the program's own that fail.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static bool started;
static long made, fail_at;

static bool fails(void) {
  bool failing = started && made++ >= fail_at && fail_at >= 0;
  errno = failing ? ENOMEM : errno;
  return failing;
}

void *malloc(size_t size) { return fails() ? NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return fails() ? NULL : __libc_calloc(count, size); }
void *realloc(void *memory, size_t size) { return fails() ? NULL : __libc_realloc(memory, size); }

int getopt_long(int count, char *const *arguments, const char *letters, const struct option *known,
                int *index) {
  static __typeof__(getopt_long) *real;
  if (!real)
    real = (__typeof__(real))dlsym(RTLD_NEXT, "getopt_long");
  fail_at = strtol(getenv("FAIL_AT"), NULL, 10);
  started = true;
  return real(count, arguments, letters, known, index);
}

__attribute__((destructor)) static void report(void) {
  if (fail_at < 0)
    fprintf(stderr, "%ld\n", made);
}
