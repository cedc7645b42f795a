// The bytes of a file or of standard input, unpacked if they are gzip.
#ifndef TOFRO_CLI_READ_SOURCE_H
#define TOFRO_CLI_READ_SOURCE_H

#include "program.h"

#include <zlib.h>

typedef struct {
  const char *path;
  gzFile file;  // NULL once all has been read
  buffer bytes; // read and not yet dropped; a NUL follows them
} source;

// Opens it and reads its first bytes, enough to tell what it is.
source source_open(const char *path);

// Appends more bytes. Returns false if there were none.
bool source_read_more(source *from);
void source_read_all(source *from);

// All of it as checked UTF-8, without a byte order mark. It lasts as long as source->bytes.
char *source_text(source *from);

#endif
