#include "read/table.h"

#include "decimal.h"

#include <stdarg.h>
#include <strings.h>

// --- Cells ---

bool is_missing_mark(const char *text) {
  if (*text && *text != '#' && *text != '<' && (*text | 32) != 'n')
    return false;
  static const char *const marks[] = {"", "NA", "NaN", "null", "N/A", "#N/A", "<NA>", NULL};
  for (const char *const *mark = marks; *mark; mark++)
    if (strcasecmp(text, *mark) == 0)
      return true;
  return false;
}

static bool parse_with_mark(const char *text, char mark, double *value) {
  enum { LONGEST = 400 };
  size_t length = strlen(text);
  bool has_true_minus = strncmp(text, "\xe2\x88\x92", 3) == 0;
  if (mark == '.' && !has_true_minus)
    return decimal_read(text, text + length, value) && !isnan(*value);
  if (length > LONGEST || (mark == ',' && strchr(text, '.')))
    return false;
  char plain[LONGEST + 2];
  snprintf(plain, sizeof plain, "%s%s", has_true_minus ? "-" : "", text + (has_true_minus ? 3 : 0));
  char *found = strchr(plain, mark);
  if (found)
    *found = '.';
  return decimal_read(plain, plain + strlen(plain), value) && !isnan(*value);
}

bool table_parse_number(const table *from, const char *text, double *value) {
  return parse_with_mark(text, from->decimal_comma ? ',' : '.', value);
}

static bool is_number(const char *text) {
  double value;
  return parse_with_mark(text, strchr(text, ',') ? ',' : '.', &value);
}

void table_fail(const table *from, int64_t row, int64_t column, const char *format, ...) {
  char cause[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  const char *quote = from->header < 0 ? "" : "'";
  fail(from->grid.path, "line %" PRId64 ", column %s%.100s%s: %s", row_line(&from->grid, row),
       quote, table_column_name(from, column), quote, cause);
}

double table_number(const table *from, int64_t row, int64_t column) {
  const char *text = cell_at(&from->grid, row, column);
  double value;
  if (table_parse_number(from, text, &value))
    return value;
  if (is_missing_mark(text))
    return NAN;
  if (!is_number(text))
    table_fail(from, row, column, "'%.100s' is not a number", text);
  table_fail(from, row, column,
             "in '%.100s' the %s could mark decimals or thousands; write numbers with a decimal "
             "point and nothing else",
             text, from->decimal_comma ? "point" : "comma");
}

// 1,234 could be either; 0,234 and 1,23 and 1234,567 cannot.
static bool could_be_thousands(const char *text) {
  text += *text == '-' || *text == '+';
  size_t before = strspn(text, "0123456789");
  return *text != '0' && before >= 1 && before <= 3 && text[before] == ',' &&
         strspn(text + before + 1, "0123456789") == 3 && !text[before + 4];
}

static bool uses_decimal_comma(const table *from) {
  const cell_grid *grid = &from->grid;
  if (!grid->texts.data || !memchr(grid->texts.data, ',', grid->texts.size))
    return false;
  for (int64_t row = from->first_row; row < grid->row_count; row++)
    for (int64_t column = 0; column < from->width; column++) {
      const char *text = cell_at(grid, row, column);
      if (from->holds_values[column] && strchr(text, ',') && is_number(text) &&
          !could_be_thousands(text))
        return true;
    }
  return false;
}

// --- Rows ---

static int64_t filled_cells(const cell_grid *grid, int64_t row) {
  int64_t count = 0;
  for (int64_t column = 0; column < row_width(grid, row); column++)
    count += *cell_at(grid, row, column) != '\0';
  return count;
}

bool table_row_is_empty(const table *from, int64_t row) {
  return !*cell_at(&from->grid, row, 0) && filled_cells(&from->grid, row) == 0;
}

void table_check_row(const table *from, int64_t row, int64_t column) {
  int64_t width = row_width(&from->grid, row);
  while (width > from->width && !*cell_at(&from->grid, row, width - 1))
    width--;
  if (width > from->width || width <= column)
    fail(from->grid.path,
         "line %" PRId64 " has %" PRId64 " cells, but the table has %" PRId64 " columns",
         row_line(&from->grid, row), width, from->width);
}

static bool is_value(const table_hints *hints, const char *text) {
  return is_number(text) ||
         (hints->is_symbol && !is_missing_mark(text) && hints->is_symbol(hints->context, text));
}

// Judges the width and the columns from rows spread over the later part of the table.
static void survey(table *made, const table_hints *hints) {
  enum { SAMPLES = 200 };
  const cell_grid *grid = &made->grid;
  int64_t first = grid->row_count / 2, step = 1 + (grid->row_count - first) / SAMPLES, votes = 0;
  for (int64_t row = first; row < grid->row_count; row += step) { // a majority vote
    if (votes == 0)
      made->width = row_width(grid, row);
    votes += made->width == row_width(grid, row) ? 1 : -1;
  }
  made->holds_values = ALLOCATE(bool, made->width);
  for (int64_t column = 0; column < made->width; column++) {
    int64_t balance = 0;
    for (int64_t row = first; row < grid->row_count; row += step)
      if (!is_missing_mark(cell_at(grid, row, column)))
        balance += is_value(hints, cell_at(grid, row, column)) ? 1 : -1;
    made->holds_values[column] = balance >= 0;
  }
}

static bool is_empty_column(const table *made, int64_t column) {
  for (int64_t row = made->header < 0 ? made->first_row : made->header; row < made->grid.row_count;
       row++)
    if (*cell_at(&made->grid, row, column))
      return false;
  return true;
}

static int64_t find_heading(const cell_grid *grid, int64_t row, const char *name, int64_t from) {
  for (int64_t column = from; column < row_width(grid, row); column++)
    if (strcasecmp(cell_at(grid, row, column), name) == 0)
      return column;
  return -1;
}

// Rows that come this early and could be a title or a header.
enum { MOST_ROWS_ABOVE = 1000 };

static int64_t find_named_header(const cell_grid *grid, text_list names) {
  for (int64_t row = 0; row < min64(grid->row_count, MOST_ROWS_ABOVE); row++) {
    int64_t found = 0, wanted = 0;
    for (int64_t i = 0; i < names.count; i++) {
      wanted += !is_number(names.items[i]);
      found += !is_number(names.items[i]) && find_heading(grid, row, names.items[i], 0) >= 0;
    }
    if (wanted > 0 && found == wanted)
      return row;
  }
  return -1;
}

// pandas heads unnamed columns 0, 1, 2 and so on, after an empty cell if it writes the index.
static bool numbers_the_columns(const table *made, int64_t row) {
  const cell_grid *grid = &made->grid;
  int64_t skipped = !*cell_at(grid, row, 0);
  bool has_fractions_below = false;
  for (int64_t column = skipped; column < made->width; column++) {
    char number[DECIMAL_ROOM + 1];
    *decimal_write_integer(number, column - skipped) = '\0';
    if (strcmp(cell_at(grid, row, column), number) != 0)
      return false;
    has_fractions_below |=
        row + 1 < grid->row_count && strpbrk(cell_at(grid, row + 1, column), ".,");
  }
  return made->width > 1 && (skipped || has_fractions_below);
}

typedef enum { DATA_ROW, HEADING_ROW, TITLE_ROW } row_kind;

static row_kind kind_of_row(const table *made, const table_hints *hints, int64_t row) {
  const cell_grid *grid = &made->grid;
  int64_t values = 0, words = 0, value_columns = 0, filled = filled_cells(grid, row);
  bool has_fraction = false;
  for (int64_t column = 0; column < made->width; column++) {
    const char *text = cell_at(grid, row, column);
    if (!made->holds_values[column])
      continue;
    value_columns++;
    has_fraction |= is_number(text) && strpbrk(text, ".,");
    values += is_value(hints, text);
    words += !is_value(hints, text) && !is_missing_mark(text);
  }
  bool is_comment = *cell_at(grid, row, 0) == '#' && !is_value(hints, cell_at(grid, row, 0)) &&
                    !is_missing_mark(cell_at(grid, row, 0));
  if (filled == 0 || (is_comment && (made->width == 1 || row_width(grid, row) != made->width)))
    return TITLE_ROW;
  if (numbers_the_columns(made, row))
    return HEADING_ROW;
  // Headings may be whole numbers, but a row is rather bad data, and reported, than dropped.
  if ((values > 0 && words <= values) || has_fraction ||
      (words == 0 && value_columns > 0 && (filled > 1 || made->width == 1)))
    return DATA_ROW;
  bool is_narrow = made->width > 1 && filled < max64(2, (made->width + 1) / 2) &&
                   !(made->width == 2 && !*cell_at(grid, row, 0));
  bool is_prose = row_width(grid, row) > made->width && *cell_at(grid, row, made->width);
  return is_narrow || is_prose ? TITLE_ROW : HEADING_ROW;
}

static bool has_value_column(const table *made) {
  for (int64_t column = 0; column < made->width; column++)
    if (made->holds_values[column])
      return true;
  return false;
}

// The header is the first row of headings in the run of lines that leads into the data. Whatever
// follows it is data, so a bad first row is reported and never taken for the header.
static void find_header(table *made, const table_hints *hints) {
  const cell_grid *grid = &made->grid;
  bool sees_data = has_value_column(made);
  int64_t row = 0;
  for (bool after_gap = true; row < min64(grid->row_count, MOST_ROWS_ABOVE); row++) {
    row_kind kind = kind_of_row(made, hints, row);
    after_gap |= row > 0 && row_line(grid, row) > row_line(grid, row - 1) + 1;
    if (kind == DATA_ROW || (made->header >= 0 && !sees_data))
      break;
    if (kind == HEADING_ROW && after_gap)
      made->header = row;
    after_gap = kind == TITLE_ROW && (after_gap || table_row_is_empty(made, row));
  }
  made->first_row = made->header >= 0 ? made->header + 1 : row;
  // Below a lone word, "1,5" may be one number as well as two.
  if (made->header < 0 && row > 0 && made->width == 2 && grid->separator == ',' &&
      row_width(grid, row - 1) == 1)
    fail(grid->path,
         "line %" PRId64
         " has one cell and the rows below have two; if their commas are decimal marks, "
         "write points, and otherwise name both columns",
         row_line(grid, row - 1));
}

// A spreadsheet's closing row of sums would pass for one more step of the data.
static void refuse_totals(const table *made) {
  static const char *const words[] = {"total", "totals", "total:", "grand total", "sum", NULL};
  int64_t last = made->grid.row_count - 1;
  while (last > made->first_row && table_row_is_empty(made, last))
    last--;
  if (last <= made->first_row || made->width < 2 ||
      !is_number(cell_at(&made->grid, last, made->width - 1)))
    return;
  const char *label = cell_at(&made->grid, last, 0);
  bool is_totals = false;
  for (const char *const *word = words; *word; word++)
    is_totals |= strcasecmp(label, *word) == 0;
  // A word that comes earlier too is a symbol, or a sequence's name.
  for (int64_t row = made->first_row; is_totals && row < last; row++)
    is_totals = strcmp(cell_at(&made->grid, row, 0), label) != 0;
  if (is_totals)
    table_fail(made, last, 0,
               "'%s' looks like a row of totals; remove it, or rename it if it is data", label);
}

table table_read(source *from, table_hints hints) {
  table made = {.grid = cells_read(from)};
  if (made.grid.row_count == 0)
    fail(from->path, "the file is empty");
  survey(&made, &hints);
  made.header = find_named_header(&made.grid, hints.names);
  made.first_row = made.header + 1;
  if (made.header < 0)
    find_header(&made, &hints);
  if (made.header >= 0 && row_width(&made.grid, made.header) < made.width &&
      !is_empty_column(&made, made.width - 1))
    fail(from->path,
         "line %" PRId64 " names %" PRId64 " columns, but the rows below have %" PRId64 " cells",
         row_line(&made.grid, made.header), row_width(&made.grid, made.header), made.width);
  while (made.width > 1 && is_empty_column(&made, made.width - 1))
    made.width--;
  for (int64_t column = 0; column + 1 < made.width && is_empty_column(&made, column); column++)
    made.holds_values[column] = false; // a margin
  made.decimal_comma = uses_decimal_comma(&made);
  refuse_totals(&made);
  return made;
}

void table_free(table *from) {
  cells_free(&from->grid);
  free(from->holds_values);
}

// --- Columns ---

const char *table_column_name(const table *from, int64_t column) {
  if (from->header >= 0 && *cell_at(&from->grid, from->header, column))
    return cell_at(&from->grid, from->header, column);
  char number[DECIMAL_ROOM];
  return keep_text(number, (size_t)(decimal_write_integer(number, column + 1) - number));
}

int64_t table_find_column(const table *from, const char *name) {
  int64_t found = -1, exact = 0, matches = 0;
  for (int64_t column = -1; from->header >= 0 && (column = find_heading(&from->grid, from->header,
                                                                        name, column + 1)) >= 0;) {
    bool is_exact = strcmp(cell_at(&from->grid, from->header, column), name) == 0;
    found = is_exact || exact == 0 ? column : found;
    exact += is_exact;
    matches++;
  }
  if (matches > 1 && exact != 1)
    fail(from->grid.path, "%" PRId64 " columns are named '%s'; give the one meant by its number",
         matches, name);
  return found < from->width ? found : -1;
}

int64_t table_column(const table *from, const char *name) {
  int64_t column = table_find_column(from, name);
  double number;
  if (column >= 0)
    return column;
  if (parse_with_mark(name, '.', &number) && number >= 1 && number <= (double)from->width &&
      number == floor(number))
    return (int64_t)number - 1;
  buffer names = {0};
  for (column = 0; column < min64(from->width, 30); column++)
    tofro_buffer_print(&names, "%s%.40s", column ? ", " : "", table_column_name(from, column));
  fail(from->grid.path, "there is no column '%s'; the columns are %s%s", name,
       (char *)have(tofro_buffer_text(&names)), column < from->width ? ", ..." : "");
}

bool table_is_index(const table *from, int64_t column) {
  enum { FEWEST_ROWS = 5 };
  double previous = NAN, step = NAN, value;
  int64_t count = 0;
  for (int64_t row = from->first_row; row < from->grid.row_count; row++) {
    if (table_row_is_empty(from, row))
      continue;
    if (!table_parse_number(from, cell_at(&from->grid, row, column), &value) ||
        value != floor(value) || (count > 1 && value - previous != step))
      return false;
    step = value - previous;
    previous = value;
    count++;
  }
  bool is_unnamed = from->header >= 0 && !*cell_at(&from->grid, from->header, column);
  return is_unnamed || (count >= FEWEST_ROWS && step > 0);
}
