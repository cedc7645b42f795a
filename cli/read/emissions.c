#include "read/emissions.h"

#include "base/names.h"

#include <strings.h>

static double value_at(const matrix *from, int64_t index) {
  return from->dtype == TOFRO_FLOAT32 ? ((const float *)from->values)[index]
                                      : ((const double *)from->values)[index];
}

static matrix read_table(source *from, header_choice header, text_list *headings) {
  table own = table_read(from, (table_hints){header});
  int64_t first = 0; // after a margin, and a column that numbers the frames
  while (first + 1 < own.width && !own.holds_values[first] &&
         !*cell_at(&own.grid, own.first_row, first))
    first++;
  first +=
      own.header >= 0 && own.width - first > 1 &&
      (table_is_index(&own, first) || strcasecmp(table_column_name(&own, first), "frame") == 0);
  int64_t end = own.width; // before any remarks
  while (end - first > 1 && !own.holds_values[end - 1])
    end--;
  matrix read = {.dtype = TOFRO_FLOAT64, .columns = end - first};
  *headings = (text_list){ALLOCATE(const char *, read.columns), own.header < 0 ? 0 : read.columns};
  for (int64_t k = 0; k < headings->count; k++) {
    const char *heading = cell_at(&own.grid, own.header, first + k);
    headings->items[k] = keep_text(heading, strlen(heading));
  }
  buffer values = {0};
  for (int64_t row = own.first_row; row < own.grid.row_count; row++) {
    if (table_row_is_empty(&own, row))
      continue;
    table_check_row(&own, row, end - 1);
    for (int64_t column = first; column < end; column++) {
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

matrix read_emissions(const char *path, header_choice header, text_list *headings) {
  *headings = (text_list){0};
  source from = source_open(path);
  if (!is_npy(&from))
    return read_table(&from, header, headings);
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

// Each class's column, or NULL unless the headings name the tokens. One may be spelt otherwise, as
// the blank or the space often is.
static int64_t *columns_by_heading(text_list headings, const tofro_vocabulary *vocabulary,
                                   pool *memory) {
  name_index index;
  if (tofro_names_index(&index, headings.items, headings.count, memory))
    return NULL;
  int64_t *column_of = have(POOL_ARRAY(memory, int64_t, headings.count));
  int64_t unnamed = 0, last_unnamed = 0, numbers = 0,
          spare = headings.count * (headings.count - 1) / 2;
  for (int64_t k = 0; k < headings.count; k++) {
    column_of[k] = tofro_names_find(&index, tofro_vocabulary_token(vocabulary, k));
    numbers += is_number(headings.items[k]);
    unnamed += column_of[k] < 0;
    last_unnamed = column_of[k] < 0 ? k : last_unnamed;
    spare -= max64(column_of[k], 0);
  }
  if (unnamed > 1 || numbers == headings.count ||
      (unnamed == 1 && (spare < 0 || spare >= headings.count)))
    return NULL;
  if (unnamed == 1)
    column_of[last_unnamed] = spare;
  return column_of;
}

void order_by_headings(const char *path, matrix *emissions, text_list headings,
                       const tofro_vocabulary *vocabulary) {
  pool memory = {0};
  const int64_t classes = headings.count,
                *column_of = classes ? columns_by_heading(headings, vocabulary, &memory) : NULL;
  bool differs = false;
  for (int64_t k = 0; column_of && k < classes; k++)
    differs |= column_of[k] != k;
  if (differs)
    note(path,
         "the columns are taken by their headings, which are in another order than the vocabulary");
  double *row = have(POOL_ARRAY(&memory, double, classes)), *values = emissions->values;
  for (int64_t t = 0; differs && t < emissions->rows; t++, values += classes) {
    memcpy(row, values, (size_t)classes * sizeof *row);
    for (int64_t k = 0; k < classes; k++)
      values[k] = row[column_of[k]];
  }
  tofro_pool_free(&memory);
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
