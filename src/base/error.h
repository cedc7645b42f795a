// Reporting a failure to the caller.
#ifndef TOFRO_BASE_ERROR_H
#define TOFRO_BASE_ERROR_H

#include <inttypes.h>
#include <stdio.h>
#include <tofro/base.h>

#ifdef __MINGW32__
#define TOFRO_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define TOFRO_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif

TOFRO_PRINTF(2, 3) void tofro_error_write(tofro_error *error, const char *format, ...);

// Puts a place, such as "item 3: ", in front of the message that is there.
TOFRO_PRINTF(2, 3) void tofro_error_prefix(tofro_error *error, const char *format, ...);

// Writes the message and evaluates to the status. A macro, so that analysers see which status.
#define FAIL(error, status, ...) (tofro_error_write(error, __VA_ARGS__), (status))
#define FAIL_INVALID(error, ...) FAIL(error, TOFRO_INVALID, __VA_ARGS__)
#define FAIL_NO_MEMORY(error) FAIL(error, TOFRO_NO_MEMORY, "out of memory")
#define FAIL_STOPPED(error) FAIL(error, TOFRO_STOPPED, "stopped by the caller")

// Returns a failed status to the caller. For functions that hold nothing that must be freed.
#define TRY(call)                                                                                  \
  do {                                                                                             \
    tofro_status tried_ = (call);                                                                  \
    if (tried_ != TOFRO_OK)                                                                        \
      return tried_;                                                                               \
  } while (0)

#endif
