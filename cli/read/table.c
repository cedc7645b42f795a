#include "read/table.h"

#include "decimal.h"
#include "read/header.h"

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

bool is_number(const char *text) {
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
  if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
    return (*text | 32) == 't';
  if (!is_number(text))
    table_fail(from, row, column, "'%.100s' is not a number", text);
  table_fail(from, row, column, "in '%.100s' the %s could mark decimals or thousands; %s", text,
             from->decimal_comma ? "point" : "comma",
             from->decimal_comma ? "write numbers with a decimal comma and nothing else, or save "
                                   "the table with commas or tabs"
                                 : "write numbers with a decimal point and nothing else");
}

// 1,234 could be either; 0,234 and 1,23 and 1234,567 cannot.
static bool could_be_thousands(const char *text, char mark) {
  text += *text == '-' || *text == '+';
  size_t before = strspn(text, "0123456789");
  return *text != '0' && before >= 1 && before <= 3 && text[before] == mark &&
         strspn(text + before + 1, "0123456789") == 3 && !text[before + 4];
}

typedef enum { MARK_UNUSED, MARK_DOUBTFUL, MARK_DECIMAL } mark_use;

// Doubtful if, in every number that has it, it could part thousands.
static mark_use use_of_mark(const table *from, char mark) {
  const cell_grid *grid = &from->grid;
  mark_use use = MARK_UNUSED;
  if (!memchr(grid->texts.data, mark, grid->texts.size))
    return use;
  for (int64_t row = from->first_row; row < grid->row_count; row++)
    for (int64_t column = 0; column < from->width; column++) {
      const char *text = cell_at(grid, row, column);
      if (!from->holds_values[column] || !strchr(text, mark) || !is_number(text))
        continue;
      if (!could_be_thousands(text, mark))
        return MARK_DECIMAL;
      use = MARK_DOUBTFUL;
    }
  return use;
}

// Where semicolons part the cells, points part thousands as often as they mark decimals.
static bool uses_decimal_comma(const table *from) {
  return use_of_mark(from, ',') == MARK_DECIMAL ||
         (from->grid.separator == ';' && use_of_mark(from, '.') == MARK_DOUBTFUL);
}

// --- Rows ---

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

bool is_symbol(const table_hints *hints, const char *text) {
  return hints->is_symbol && !is_missing_mark(text) && hints->is_symbol(hints->context, text);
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
  if (votes == 0) // a tie, in which a short row is the likelier fault
    made->width = max64(made->width, row_width(grid, grid->row_count - 1));
  made->holds_values = ALLOCATE(bool, made->width);
  for (int64_t column = 0; column < made->width; column++) {
    int64_t balance = 0;
    for (int64_t row = first; row < grid->row_count; row += step) {
      const char *text = cell_at(grid, row, column);
      if (!is_missing_mark(text))
        balance += is_number(text) || is_symbol(hints, text) ? 1 : -1;
    }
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

// A spreadsheet's closing row of sums would pass for one more step of the data.
static void refuse_totals(const table *made) {
  static const char *const words[] = {"total", "totals", "total:", "grand total", "sum", NULL};
  int64_t last = made->grid.row_count - 1;
  while (last > made->first_row && table_row_is_empty(made, last))
    last--;
  bool has_number = false;
  for (int64_t column = 1; column < made->width; column++)
    has_number |= is_number(cell_at(&made->grid, last, column));
  if (last <= made->first_row || !has_number)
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
  find_header(&made, &hints);
  if (made.first_row == made.grid.row_count)
    fail(from->path, "the table has no rows of data");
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
  for (int64_t column = -1; from->header >= 0 && (column = find_cell(&from->grid, from->header,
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

int64_t table_numbered_column(const table *from, const char *name) {
  double number;
  bool is_place = parse_with_mark(name, '.', &number) && number >= 1 &&
                  number <= (double)from->width && number == floor(number);
  return is_place ? (int64_t)number - 1 : -1;
}

int64_t table_column(const table *from, const char *name) {
  int64_t column = table_find_column(from, name);
  column = column >= 0 ? column : table_numbered_column(from, name);
  if (column >= 0)
    return column;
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
