// A table as people save it: finds the header and the data among titles and empty rows, and reads
// numbers with either decimal mark.
#ifndef TOFRO_CLI_READ_TABLE_H
#define TOFRO_CLI_READ_TABLE_H

#include "read/cells.h"

typedef enum { HEADER_GUESS, HEADER_YES, HEADER_NO } header_choice;

// What the caller knows beforehand. All may be zero.
typedef struct {
  header_choice header;
  text_list names[2]; // of columns that the header has: the first list, or else the second
  // Whether a word is data, and so no heading.
  bool (*is_symbol)(const void *context, const char *text);
  const void *context;
} table_hints;

typedef struct {
  cell_grid grid;
  int64_t header;     // its row, or -1
  int64_t first_row;  // of the data
  int64_t width;      // without empty columns at the end
  bool *holds_values; // per column: whether most of its cells are numbers or symbols
  bool decimal_comma;
} table;

table table_read(source *from, table_hints hints);
void table_free(table *from);

// The column with this heading, in any letter case, or else this number from 1. Fails if none.
int64_t table_column(const table *from, const char *name);
// The same by heading alone, or -1.
int64_t table_find_column(const table *from, const char *name);

// The same by number alone, or -1.
int64_t table_numbered_column(const table *from, const char *name);

// Its heading, or its number.
const char *table_column_name(const table *from, int64_t column);

// Whether it only counts the rows, in equal whole steps, as an index or a year does.
bool table_is_index(const table *from, int64_t column);

bool is_missing_mark(const char *text);
bool is_number(const char *text); // with either decimal mark
bool is_symbol(const table_hints *hints, const char *text);
bool table_row_is_empty(const table *from, int64_t row);

// Fails for a row that is too long, or too short to hold `column`.
void table_check_row(const table *from, int64_t row, int64_t column);

bool table_parse_number(const table *from, const char *text, double *value);

// NaN if it is missing. Fails if it is no number.
double table_number(const table *from, int64_t row, int64_t column);

TOFRO_PRINTF(4, 5)
_Noreturn void table_fail(const table *from, int64_t row, int64_t column, const char *format, ...);

#endif
