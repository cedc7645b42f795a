// A text file cut into rows and cells, by whichever separator it uses.
#ifndef TOFRO_CLI_READ_CELLS_H
#define TOFRO_CLI_READ_CELLS_H

#include "read/source.h"

typedef struct {
  int64_t line;
  int64_t first_cell;
} cell_row;

// Blank lines are left out; the rows' line numbers show where they were.
typedef struct {
  const char *path;
  char separator; // a space stands for any run of spaces; 0 if there is one column
  buffer texts;   // the file, with each cell trimmed and ended by a NUL in place
  buffer cells;   // of char *
  buffer rows;    // of cell_row, and one more
  int64_t row_count;
} cell_grid;

// It takes over the source's bytes.
cell_grid cells_read(source *from);
void cells_free(cell_grid *grid);

int64_t filled_cells(const cell_grid *grid, int64_t row);
// The first column at or after `from` with this text, in any letter case, or -1.
int64_t find_cell(const cell_grid *grid, int64_t row, const char *name, int64_t from);
// Puts an empty cell in front of a row.
void cells_indent_row(cell_grid *grid, int64_t row);

static inline int64_t row_line(const cell_grid *grid, int64_t row) {
  return BUFFER_ITEMS(&grid->rows, cell_row)[row].line;
}

static inline int64_t row_width(const cell_grid *grid, int64_t row) {
  const cell_row *rows = BUFFER_ITEMS(&grid->rows, cell_row);
  return rows[row + 1].first_cell - rows[row].first_cell;
}

// A cell beyond the row's end is empty.
static inline const char *cell_at(const cell_grid *grid, int64_t row, int64_t column) {
  if (column >= row_width(grid, row))
    return "";
  return BUFFER_ITEMS(&grid->cells,
                      char *)[BUFFER_ITEMS(&grid->rows, cell_row)[row].first_cell + column];
}

#endif
