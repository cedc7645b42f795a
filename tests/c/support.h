// What the C tests share.
#ifndef TOFRO_TESTS_SUPPORT_H
#define TOFRO_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "base/random.h"

#include <stdlib.h>
#include <tofro/tofro.h>

#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof *(array)))

// Runs the statement after it once for each instruction set that this processor has.
#define FOR_EACH_ISA(options) for (tofro_options options = {0}; next_isa(&(options));)
bool next_isa(tofro_options *options);

// Zeroed memory that lasts until the test ends. It ends at a page that cannot be touched, so
// reading or writing past it crashes, even by a masked vector instruction that sanitizers do not
// see.
void *scratch(int64_t count, size_t size);
int free_scratch(void **state);
#define NEW(type, count) ((type *)scratch(count, sizeof(type)))
#define TEST(function) cmocka_unit_test_teardown(function, free_scratch)

// Equal infinities are near each other; NaN is near nothing.
#define assert_near(got, want, tolerance) check_near(got, want, tolerance, #got, __FILE__, __LINE__)
void check_near(long double got, long double want, long double tolerance, const char *what,
                const char *file, int line);

// `call` must pass &error, which this provides.
#define assert_ok(call)                                                                            \
  do {                                                                                             \
    tofro_error error = {""};                                                                      \
    check_status(call, TOFRO_OK, &error, "", __FILE__, __LINE__);                                  \
  } while (0)
#define assert_fails(call, status, text)                                                           \
  do {                                                                                             \
    tofro_error error = {""};                                                                      \
    check_status(call, status, &error, text, __FILE__, __LINE__);                                  \
  } while (0)
void check_status(tofro_status got, tofro_status want, const tofro_error *error, const char *text,
                  const char *file, int line);

// Skips a test whose reference is too slow under emulation, which sets TOFRO_TEST_QUICK.
void skip_if_quick(void);
bool is_quick(void);

long double log_add(long double a, long double b);

#endif
