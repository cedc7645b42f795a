// NumPy's .npy files.
#ifndef TOFRO_CLI_READ_NPY_H
#define TOFRO_CLI_READ_NPY_H

#include "read/source.h"

// Row by row, in this machine's byte order. An array of one dimension has one column.
typedef struct {
  void *values;      // to free()
  tofro_dtype dtype; // float32, float64, int32, int64 or uint8; other types become one of these
  int64_t rows, columns;
} matrix;

bool is_npy(const source *from);

// Dimensions of length 1 beyond the second are dropped. It frees the source's bytes.
matrix npy_read(source *from);

#endif
