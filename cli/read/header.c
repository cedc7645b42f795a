#include "read/header.h"

#include <ctype.h>

// Rows that come this early and could be a title or a header.
enum { MOST_ROWS_ABOVE = 1000 };

static int64_t end_of_early_rows(const table *made) {
  return min64(made->grid.row_count, MOST_ROWS_ABOVE);
}

// --- By the names that are asked for ---

static int64_t find_named_header(const table *made, text_list names) {
  for (int64_t row = 0; row < end_of_early_rows(made); row++) {
    int64_t found = 0, wanted = 0;
    for (int64_t i = 0; i < names.count; i++)
      if (table_numbered_column(made, names.items[i]) < 0) {
        wanted++;
        found += find_cell(&made->grid, row, names.items[i], 0) >= 0;
      }
    if (wanted > 0 && found == wanted)
      return row;
  }
  return -1;
}

// --- By the look of a row ---

// What a row has in the columns that hold values.
typedef struct {
  int64_t columns, values, words;
  int64_t mistyped; // the words that look like a number gone wrong
  bool has_fraction;
} row_summary;

static bool is_fraction(const char *text) { return is_number(text) && strpbrk(text, ".,"); }

// As "1.5x", "<0.1" and "#DIV/0!" do.
static bool looks_mistyped(const char *text) {
  return isdigit((unsigned char)text[strspn(text, "<>+-.")]) ||
         (*text == '#' && strchr("!?", text[strlen(text) - 1]));
}

static const char *cell_below(const table *made, int64_t row, int64_t column) {
  return row + 1 < made->grid.row_count ? cell_at(&made->grid, row + 1, column) : "";
}

// Above numbers, a symbol is a word like any other.
static bool is_word(const table *made, const table_hints *hints, int64_t row, int64_t column) {
  const char *text = cell_at(&made->grid, row, column), *below = cell_below(made, row, column);
  if (!made->holds_values[column] || is_missing_mark(text) || is_number(text))
    return false;
  return !is_symbol(hints, text) || (is_number(below) && !is_symbol(hints, below));
}

static row_summary summarise(const table *made, const table_hints *hints, int64_t row) {
  row_summary cells = {0};
  for (int64_t column = 0; column < made->width; column++) {
    const char *text = cell_at(&made->grid, row, column);
    bool word = is_word(made, hints, row, column), counts = made->holds_values[column];
    cells.columns += counts;
    cells.words += word;
    cells.mistyped += word && looks_mistyped(text);
    cells.values += counts && !word && !is_missing_mark(text);
    cells.has_fraction |= counts && is_fraction(text);
  }
  return cells;
}

static bool starts_with_date(const table *made, int64_t row) {
  return !made->holds_values[0] && isdigit((unsigned char)*cell_at(&made->grid, row, 0));
}

typedef enum { DATA_ROW, LIKELY_DATA_ROW, DOUBTFUL_ROW, HEADING_ROW, TITLE_ROW } row_kind;

// Columns may be headed by years, or by their numbers, as pandas heads unnamed ones from 0.
static row_kind kind_of_numbers(const table *made, int64_t row) {
  enum { ROWS_TO_LOOK_AT = 20, FIRST_YEAR = 1800, LAST_YEAR = 2200 };
  const cell_grid *grid = &made->grid;
  int64_t count = 0, first = 0;
  bool has_fractions_below = false;
  for (int64_t column = 0; column < made->width; column++) {
    const char *text = cell_at(grid, row, column);
    if (!is_number(text))
      continue;
    first = count == 0 ? strtol(text, NULL, 10) : first;
    if (text[strspn(text, "0123456789")] || strtol(text, NULL, 10) - first != count++)
      return DATA_ROW;
    for (int64_t below = row + 1; below < min64(grid->row_count, row + ROWS_TO_LOOK_AT); below++)
      has_fractions_below |= is_fraction(cell_at(grid, below, column));
  }
  if (count == 0 || starts_with_date(made, row))
    return DATA_ROW;
  if (first >= FIRST_YEAR && first <= LAST_YEAR && count > 1)
    return DOUBTFUL_ROW;
  if (first == 0 && count == made->width - 1 && !*cell_at(grid, row, 0))
    return HEADING_ROW; // above an index
  if (first <= 1 && count >= 3 && has_fractions_below)
    return HEADING_ROW;
  if (first > 0)
    return DATA_ROW;
  return has_fractions_below || count >= 3 ? DOUBTFUL_ROW : LIKELY_DATA_ROW;
}

// Whether each of its cells comes again in its column, as a symbol would and a heading would not.
static bool recurs(const table *made, int64_t row) {
  for (int64_t column = 0; column < made->width; column++) {
    int64_t other = row + 1;
    while (other < end_of_early_rows(made) &&
           strcmp(cell_at(&made->grid, other, column), cell_at(&made->grid, row, column)) != 0)
      other++;
    if (other >= end_of_early_rows(made))
      return false;
  }
  return true;
}

static bool is_comment(const table *made, const table_hints *hints, int64_t row) {
  const char *text = cell_at(&made->grid, row, 0);
  return *text == '#' && !is_symbol(hints, text) && !is_missing_mark(text) && !looks_mistyped(text);
}

static row_kind kind_of_row(const table *made, const table_hints *hints, int64_t row) {
  const cell_grid *grid = &made->grid;
  const int64_t filled = filled_cells(grid, row), width = made->width;
  const row_summary cells = summarise(made, hints, row);
  const bool overflows = *cell_at(grid, row, width) != '\0';
  if (filled == 0 || (overflows && cells.words > 0 && grid->separator == ' ') ||
      (is_comment(made, hints, row) &&
       (width == 1 || row_width(grid, row) != width || (cells.words > 0 && cells.values > 0))))
    return TITLE_ROW;
  const row_kind as_numbers = kind_of_numbers(made, row);
  if (as_numbers != DATA_ROW)
    return as_numbers;
  // Headings may be whole numbers, but a row is rather bad data, and reported, than dropped.
  if ((cells.values > 0 && cells.words <= cells.values) || cells.has_fraction ||
      (cells.words > 0 && cells.mistyped == cells.words) ||
      (cells.words == 0 && cells.columns > 0 && (filled > 1 || width == 1)) ||
      (cells.columns == 0 && recurs(made, row)))
    return DATA_ROW;
  bool is_narrow =
      width > 1 && filled < max64(2, (width + 1) / 2) && !(width == 2 && !*cell_at(grid, row, 0));
  return is_narrow || overflows ? TITLE_ROW : HEADING_ROW;
}

// The same, with the user's word taken and any doubt told.
static row_kind settled_kind(const table *made, const table_hints *hints, int64_t row) {
  row_kind kind = kind_of_row(made, hints, row);
  if (kind == TITLE_ROW || (kind == HEADING_ROW && hints->header != HEADER_NO))
    return kind;
  if (made->header >= 0 || hints->header != HEADER_GUESS)
    return hints->header == HEADER_YES && made->header < 0 ? HEADING_ROW : DATA_ROW;
  if (kind == DOUBTFUL_ROW)
    fail(made->grid.path,
         "line %" PRId64
         " could be data, or a header of numbers; say which with --header no or yes",
         row_line(&made->grid, row));
  if (kind == LIKELY_DATA_ROW)
    note(made->grid.path, "line %" PRId64 " is read as data; --header yes makes it the header",
         row_line(&made->grid, row));
  return DATA_ROW;
}

static bool any_column(const table *made, bool of_numbers) {
  const int64_t last = made->grid.row_count - 1;
  for (int64_t column = 0; column < made->width; column++)
    if (made->holds_values[column] &&
        (!of_numbers || is_number(cell_at(&made->grid, last, column)) ||
         is_number(cell_at(&made->grid, (last + 1) / 2, column))))
      return true;
  return false;
}

// The header is the first row of headings, other than a comment, in the run of lines that leads
// into the data. Whatever follows it is data, and reported if it is bad.
static void guess_header(table *made, const table_hints *hints) {
  const cell_grid *grid = &made->grid;
  const bool sees_data = any_column(made, false);
  int64_t row = 0;
  for (bool after_gap = true; row < end_of_early_rows(made); row++) {
    after_gap |= row > 0 && row_line(grid, row) > row_line(grid, row - 1) + 1;
    if (row == made->header + 1 && made->header >= 0 && is_comment(made, hints, made->header) &&
        kind_of_row(made, hints, row) == HEADING_ROW) {
      made->header = -1;
      after_gap = true;
    }
    row_kind kind = settled_kind(made, hints, row);
    if (kind == DATA_ROW || (made->header >= 0 && !sees_data))
      break;
    if (kind == HEADING_ROW && after_gap)
      made->header = row;
    after_gap = kind == TITLE_ROW && (after_gap || table_row_is_empty(made, row));
  }
  made->first_row = made->header >= 0 ? made->header + 1 : row;
}

// --- With no header ---

// Rows of missing values, as a rolling mean starts with, look like titles.
static bool is_missing_step(const table *made, const table_hints *hints, int64_t row) {
  const cell_grid *grid = &made->grid;
  if (row_width(grid, row) != made->width || row_line(grid, row + 1) != row_line(grid, row) + 1 ||
      summarise(made, hints, row).words > 0 || is_comment(made, hints, row))
    return false;
  if (table_row_is_empty(made, row))
    return made->width == 1 || hints->header == HEADER_NO;
  return starts_with_date(made, row) == starts_with_date(made, row + 1);
}

static void check_headless_start(table *made, const table_hints *hints) {
  const cell_grid *grid = &made->grid;
  if (made->first_row == grid->row_count)
    return;
  while (made->first_row > 0 && is_missing_step(made, hints, made->first_row - 1))
    made->first_row--;
  const int64_t row = made->first_row;
  if (hints->header == HEADER_NO)
    return;
  for (int64_t column = 0; column < made->width; column++)
    if (is_word(made, hints, row, column))
      table_fail(made, row, column,
                 "'%.100s' is not a %s; if this line is the header, add --header yes",
                 cell_at(grid, row, column),
                 is_number(cell_below(made, row, column)) ? "number" : "value");
  if (row == 0)
    return;
  if (table_row_is_empty(made, row - 1) && row_width(grid, row - 1) == made->width)
    note(grid->path,
         "the empty cells above line %" PRId64
         " are skipped; --header no makes them missing values",
         row_line(grid, row));
  // Below a lone word, "1,5" may be one number as well as two.
  if (made->width == 2 && grid->separator == ',' && row_width(grid, row - 1) == 1)
    fail(grid->path,
         "line %" PRId64
         " has one cell and the rows below have two; if their commas are decimal marks, "
         "write points, and otherwise name both columns",
         row_line(grid, row - 1));
}

// R gives its row names no heading. They are text, or count from 1.
static bool lacks_heading_of_row_names(const table *made) {
  const cell_grid *grid = &made->grid;
  if (row_width(grid, made->header) != made->width - 1 || made->first_row == grid->row_count ||
      !*cell_at(grid, made->first_row, made->width - 1))
    return false;
  bool counts = grid->separator != ',';
  for (int64_t row = made->first_row; row < end_of_early_rows(made); row++) {
    const char *text = cell_at(grid, row, 0);
    counts &= !is_fraction(text) && strtol(text, NULL, 10) == row - made->header;
  }
  return counts || (!made->holds_values[0] && made->holds_values[made->width - 1]);
}

void find_header(table *made, const table_hints *hints) {
  made->header = -1;
  for (int i = 0; i < 2 && made->header < 0 && hints->header != HEADER_NO; i++)
    made->header = find_named_header(made, hints->names[i]);
  made->first_row = made->header + 1;
  if (made->header < 0) {
    guess_header(made, hints);
    if (made->header >= 0 && hints->header == HEADER_GUESS && !any_column(made, true) &&
        made->first_row < made->grid.row_count)
      note(made->grid.path, "line %" PRId64 " is read as the header; --header no makes it data",
           row_line(&made->grid, made->header));
  }
  if (made->header < 0)
    check_headless_start(made, hints);
  else if (lacks_heading_of_row_names(made))
    cells_indent_row(&made->grid, made->header);
}
