#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

bool next_isa(tofro_options *options) {
  static const char *const names[] = {"baseline", "neon", "avx2", "avx512"};
  int64_t next = 0;
  while (options->isa && options->isa != names[next++]) {
  }
  for (; next < COUNT_OF(names); next++) {
    options->isa = names[next];
    if (strcmp(tofro_isa_name(options), names[next]) == 0)
      return true;
  }
  return false;
}

typedef struct mapping {
  struct mapping *next;
  size_t bytes;
} mapping;

static mapping *mappings;

void *scratch(int64_t count, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), wanted = (size_t)count * size;
  size_t usable = (sizeof(mapping) + wanted + page - 1) / page * page;
  mapping *made =
      mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (made == MAP_FAILED || mprotect((char *)made + usable, page, PROT_NONE) != 0)
    abort();
  *made = (mapping){mappings, usable + page};
  mappings = made;
  return (char *)made + usable - wanted;
}

int free_scratch(void **state) {
  (void)state;
  while (mappings) {
    mapping done = *mappings;
    munmap(mappings, done.bytes);
    mappings = done.next;
  }
  return 0;
}

void check_near(long double got, long double want, long double tolerance, const char *what,
                const char *file, int line) {
  if (got == want || (isfinite(want) && fabsl(got - want) <= tolerance))
    return;
  print_error("%s is %.17Lg, not %.17Lg within %.3Lg\n", what, got, want, tolerance);
  _fail(file, line);
}

void check_status(tofro_status got, tofro_status want, const tofro_error *error, const char *text,
                  const char *file, int line) {
  if (got == want && strstr(error->message, text))
    return;
  print_error("status %d, \"%s\"; expected %d, \"%s\"\n", got, error->message, want, text);
  _fail(file, line);
}

bool is_quick(void) { return getenv("TOFRO_TEST_QUICK") != NULL; }

void skip_if_quick(void) {
  if (is_quick())
    skip();
}

long double log_add(long double a, long double b) {
  long double larger = a > b ? a : b, smaller = a > b ? b : a;
  return smaller > larger - 50 ? larger + log1pl(expl(smaller - larger)) : larger;
}
