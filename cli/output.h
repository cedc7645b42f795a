// Where results go. A file appears whole when the output is closed, or not at all.
#ifndef TOFRO_CLI_OUTPUT_H
#define TOFRO_CLI_OUTPUT_H

#include "program.h"

// NULL or "-" is standard output.
void output_open(const char *path);
void output_write(const void *bytes, size_t count);
void output_close(void);

// Writes the buffer and empties it.
void output_flush(buffer *pending);

// The same, but only once there is enough to be worth it.
static inline void output_flush_if_full(buffer *pending) {
  if (pending->size > 1 << 16)
    output_flush(pending);
}

#endif
