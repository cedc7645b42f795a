// What every tofro call shares: status, errors, element types and options.
//
// The library never prints or exits, and any call may be made from many threads at once. For one
// instruction set, results depend neither on the thread count nor on the rest of a batch.
#ifndef TOFRO_BASE_H
#define TOFRO_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(TOFRO_STATIC)
#define TOFRO_API
#elif defined(_WIN32)
#define TOFRO_API __declspec(dllexport)
#else
#define TOFRO_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define TOFRO_VERSION "0.1.0"

typedef enum tofro_status {
  TOFRO_OK = 0,
  TOFRO_INVALID,    // bad arguments or data
  TOFRO_IMPOSSIBLE, // the data have probability zero, so the question has no answer
  TOFRO_NO_MEMORY,
  TOFRO_STOPPED,       // a callback asked to stop
  TOFRO_DEVICE_FAILED, // CUDA refused the work
} tofro_status;

// A call that fails writes the cause and the place here. Every call accepts NULL for it.
// Items, frames and positions in messages count from 0 unless the function says otherwise.
typedef struct tofro_error {
  char message[512];
} tofro_error;

typedef enum tofro_dtype {
  TOFRO_FLOAT32 = 0,
  TOFRO_FLOAT64,
  TOFRO_FLOAT16,
  TOFRO_BFLOAT16,
  TOFRO_INT32,
  TOFRO_INT64,
  TOFRO_UINT8,
} tofro_dtype;

// A contiguous array of TOFRO_INT32, TOFRO_INT64 or TOFRO_UINT8.
typedef struct tofro_integers {
  const void *data;
  tofro_dtype dtype;
} tofro_integers;

// Zero means the default in every field, and NULL options mean all defaults.
typedef struct tofro_options {
  // The most threads to use. The default is OpenMP's. A forked child always uses one.
  int threads;
  // The widest instruction set to use: "avx512", "avx2", "neon" or "baseline". The default is the
  // environment's TOFRO_ISA, or else the widest that the processor has.
  const char *isa;
  // Called now and then during long work, on the calling thread, with the fraction done so far.
  // Returning false ends the call with TOFRO_STOPPED.
  bool (*progress)(void *context, double fraction);
  void *progress_context;
} tofro_options;

// The version of the library that is loaded.
TOFRO_API const char *tofro_version(void);

// The instruction set that calls with these options use, or NULL if the name asked for is unknown.
TOFRO_API const char *tofro_isa_name(const tofro_options *options);

// The bytes in one element.
TOFRO_API size_t tofro_dtype_size(tofro_dtype dtype);

#ifdef __cplusplus
}
#endif
#endif
