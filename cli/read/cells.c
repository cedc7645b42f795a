#include "read/cells.h"

#include <csv.h>
#include <strings.h>

typedef struct {
  cell_grid grid;
  int64_t line, row_line; // of the parser, and of the row in progress
  int64_t row_start;      // its first cell
  bool after_return;
} cutter;

static void take_cell(void *text, size_t length, void *context) {
  cutter *work = context;
  const char *cell = text ? text : "";
  work->after_return = false;
  for (size_t i = 0; i < length; i++) // quoted line ends
    work->line += cell[i] == '\n' || (cell[i] == '\r' && (i + 1 == length || cell[i + 1] != '\n'));
  for (; length > 0 && *cell == ' '; length--)
    cell++;
  while (length > 0 && cell[length - 1] == ' ')
    length--;
  if (length == 0 && work->grid.separator == ' ')
    return;
  BUFFER_PUSH(&work->grid.starts, work->grid.texts.size);
  buffer_add(&work->grid.texts, cell, length);
  buffer_add_byte(&work->grid.texts, '\0');
}

static void end_row(int terminator, void *context) {
  cutter *work = context;
  int64_t cells = BUFFER_COUNT(&work->grid.starts, size_t);
  if (cells > work->row_start) {
    cell_row row = {work->row_line, work->row_start};
    BUFFER_PUSH(&work->grid.rows, row);
    work->grid.row_count++;
  }
  work->line += !(terminator == '\n' && work->after_return);
  work->after_return = terminator == '\r';
  work->row_line = work->line;
  work->row_start = cells;
}

static int is_never_space(unsigned char byte) { return byte == '\0'; }

// Returns false if a quotation never closes.
static bool cut(cell_grid *grid, const char *text, size_t bytes, char separator) {
  cutter work = {.grid = {grid->path, separator}, .line = 1, .row_line = 1};
  struct csv_parser parser;
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, (unsigned char)separator);
  csv_set_blk_size(&parser, 1 << 16);
  if (separator == ' ')
    csv_set_space_func(&parser, is_never_space);
  size_t parsed = csv_parse(&parser, text, bytes, take_cell, end_row, &work);
  parsed += csv_parse(&parser, "\n", 1, take_cell, end_row, &work);
  // Inside a quotation that line end was no end, and the parser still holds a cell.
  size_t before = work.grid.texts.size;
  int64_t open_line = work.row_line;
  csv_fini(&parser, take_cell, end_row, &work);
  bool closed = work.grid.texts.size == before;
  csv_free(&parser);
  cell_row end = {open_line, BUFFER_COUNT(&work.grid.starts, size_t)};
  BUFFER_PUSH(&work.grid.rows, end);
  if (parsed <= bytes || work.grid.rows.failed || work.grid.starts.failed || work.grid.texts.failed)
    fail(grid->path, "out of memory");
  *grid = work.grid;
  return closed;
}

// The share of the later rows that have one same width, if that is over 1. Titles come early.
static double regularity(const cell_grid *grid) {
  int64_t first = grid->row_count / 3, end = grid->row_count, best = 0;
  for (int64_t sample = first; sample < end; sample += 1 + (end - first) / 8) {
    int64_t width = row_width(grid, sample), alike = 0;
    for (int64_t row = first; width > 1 && row < end; row++)
      alike += row_width(grid, row) == width;
    best = max64(best, alike);
  }
  return end > first ? (double)best / (double)(end - first) : 0;
}

// The order matters: commas can be decimal marks beside the first two, and spaces are in any text.
static char find_separator(const char *path, const char *text, size_t bytes) {
  enum { SAMPLE_LINES = 60 };
  const char *end = text;
  for (int lines = 0; lines < SAMPLE_LINES && end < text + bytes; lines++) {
    end += strcspn(end, "\r\n");
    end += strspn(end, "\r\n");
  }
  for (const char *separator = "\t;,| "; *separator; separator++) {
    if (!memchr(text, *separator, (size_t)(end - text)))
      continue;
    cell_grid sample = {.path = path};
    cut(&sample, text, (size_t)(end - text), *separator);
    double share = regularity(&sample);
    cells_free(&sample);
    if (share >= (*separator == ' ' ? 0.9 : 0.5))
      return *separator;
  }
  return '\0';
}

cell_grid cells_read(source *from) {
  const char *text = source_text(from);
  size_t bytes = strlen(text);
  bytes -= bytes > 0 && text[bytes - 1] == 0x1a; // DOS's end of file
  char separator;
  if (strncasecmp(text, "sep=", 4) == 0 && text[4] && strcspn(text + 5, "\r\n") == 0 &&
      bytes >= 5) {
    separator = text[4]; // Excel's way to say it
    text += 5;
    bytes -= 5;
  } else {
    separator = find_separator(from->path, text, bytes);
  }
  cell_grid grid = {.path = from->path};
  if (!cut(&grid, text, bytes, separator))
    fail(from->path, "line %" PRId64 ": a quotation never closes", row_line(&grid, grid.row_count));
  free(from->bytes.data);
  from->bytes = (buffer){0};
  return grid;
}

void cells_free(cell_grid *grid) {
  free(grid->texts.data);
  free(grid->starts.data);
  free(grid->rows.data);
}
