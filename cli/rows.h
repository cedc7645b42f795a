// Results as rows with named columns, in TSV, CSV or JSON.
#ifndef TOFRO_CLI_ROWS_H
#define TOFRO_CLI_ROWS_H

#include "options.h"

typedef struct {
  enum { ROWS_TSV, ROWS_CSV, ROWS_JSON } format;
  int digits;
  int threads;
  buffer prefixes; // of buffers: what comes before each column's value
  bool begun;
  buffer pending;
} row_writer;

extern const option row_options[];

// Name the columns, write the rows, then end. Nothing is written until the first row or the end.
row_writer rows_begin(const command_line *line);
void rows_add_column(row_writer *writer, const char *name);
void rows_end(row_writer *writer);

// One row in progress. Its cells are added in order.
typedef struct {
  const row_writer *writer;
  buffer *to;
  int64_t column;
} row_cells;

void row_add_text(row_cells *into, const char *text);
void row_add_integer(row_cells *into, int64_t value);
void row_add_number(row_cells *into, double value);
// exp(value), even if that is beyond the range of a double.
void row_add_exponential(row_cells *into, double value);
// Text that rows_escape has made, for cells that repeat.
void row_add_escaped(row_cells *into, const buffer *escaped);
void rows_escape(const row_writer *writer, const char *text, buffer *escaped);

// Writes rows 0 to count - 1. `fill` may be called from several threads at once.
typedef void row_filler(const void *context, int64_t index, row_cells *into);
void rows_write(row_writer *writer, int64_t count, row_filler *fill, const void *context);

#endif
