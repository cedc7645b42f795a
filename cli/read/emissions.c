#include "read/emissions.h"

#include "read/table.h"

static double value_at(const matrix *from, int64_t index) {
  return from->dtype == TOFRO_FLOAT32 ? ((const float *)from->values)[index]
                                      : ((const double *)from->values)[index];
}

static matrix read_table(source *from) {
  table own = table_read(from, (table_hints){0});
  int64_t first = 0; // after a margin, and a column that numbers the frames
  while (first + 1 < own.width && !own.holds_values[first] && own.first_row < own.grid.row_count &&
         !*cell_at(&own.grid, own.first_row, first))
    first++;
  first += own.header >= 0 && own.width - first > 1 && table_is_index(&own, first);
  matrix read = {.dtype = TOFRO_FLOAT64, .columns = own.width - first};
  buffer values = {0};
  for (int64_t row = own.first_row; row < own.grid.row_count; row++) {
    if (table_row_is_empty(&own, row))
      continue;
    table_check_row(&own, row, own.width - 1);
    for (int64_t column = first; column < own.width; column++) {
      double value = table_number(&own, row, column);
      if (!(value < INFINITY))
        table_fail(&own, row, column, "'%s' is not a score", cell_at(&own.grid, row, column));
      BUFFER_PUSH(&values, value);
    }
    read.rows++;
  }
  if (read.rows == 0)
    fail(from->path, "the table has no rows of numbers");
  read.values = have(tofro_buffer_text(&values));
  table_free(&own);
  return read;
}

static _Noreturn void fail_at(const char *path, const matrix *from, int64_t index,
                              const char *what) {
  fail(path, "frame %" PRId64 ", class %" PRId64 " (from 0): %g is not %s", index / from->columns,
       index % from->columns, value_at(from, index), what);
}

matrix read_emissions(const char *path) {
  source from = source_open(path);
  if (!is_npy(&from))
    return read_table(&from);
  matrix read = npy_read(&from);
  int64_t count = read.rows * read.columns;
  if (dtype_is_integer(read.dtype)) {
    double *values = ALLOCATE(double, count);
    for (int64_t i = 0; i < count; i++)
      values[i] = (double)integer_at((tofro_integers){read.values, read.dtype}, i);
    free(read.values);
    read = (matrix){values, TOFRO_FLOAT64, read.rows, read.columns};
  }
  for (int64_t i = 0; i < count; i++)
    if (!(value_at(&read, i) < INFINITY))
      fail_at(path, &read, i, "a score");
  return read;
}

bool look_like_probabilities(const matrix *emissions) {
  for (int64_t row = 0, i = 0; row < emissions->rows; row++) {
    double sum = 0;
    for (int64_t column = 0; column < emissions->columns; column++, i++)
      sum += value_at(emissions, i) >= 0 ? value_at(emissions, i) : INFINITY;
    if (fabs(sum - 1) > 0.1)
      return false;
  }
  return emissions->rows > 0;
}

void check_probabilities(const char *path, const matrix *emissions) {
  for (int64_t i = 0; i < emissions->rows * emissions->columns; i++)
    if (value_at(emissions, i) < 0)
      fail_at(path, emissions, i, "a probability");
}
