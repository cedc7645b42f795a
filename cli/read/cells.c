#include "read/cells.h"

#include <strings.h>

// The cutting is our own, and in place, because libcsv alone takes longer than pandas does in all.
typedef struct {
  char *at;
  int64_t line;
  char separator;
} cutter;

static bool ends_cell(const cutter *work, char byte) {
  return byte == work->separator || byte == '\n' || byte == '\r' || byte == '\0';
}

// Beside a separator of spaces, a tab is text.
static bool is_padding(const cutter *work, char byte) {
  return (byte == ' ' || byte == '\t') && byte != work->separator && work->separator != ' ';
}

static char *skip_padding(const cutter *work, char *at) {
  while (is_padding(work, *at))
    at++;
  return at;
}

// Eight bytes at a time; it may read that far past the text's NUL.
static char *find_cell_end(const cutter *work, char *at) {
  const uint64_t each_byte = UINT64_MAX / 0xff;
  for (;;) {
    uint64_t word = little_endian_word(at), other = word ^ (each_byte * (uint8_t)work->separator);
    // The lowest byte marked is a separator, or at most '\r'.
    uint64_t marks = ((word - each_byte * ('\r' + 1)) & ~word) | ((other - each_byte) & ~other);
    marks &= each_byte << 7;
    if (!marks) {
      at += sizeof word;
      continue;
    }
    at += __builtin_ctzll(marks) / 8;
    if (ends_cell(work, *at))
      return at;
    at++;
  }
}

// Moves the text of a quoted cell down over its opening quote. Returns its end, or NULL if the
// quotation never closes. A lone quote that does not end the cell is text.
static char *unquote(cutter *work) {
  char *to = work->at;
  for (char *at = work->at + 1; *at; *to++ = *at++) {
    if (*at == '"' && at[1] == '"') {
      at++;
    } else if (*at == '"' && ends_cell(work, *skip_padding(work, at + 1))) {
      work->at = skip_padding(work, at + 1);
      return to;
    }
    work->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
  }
  return NULL;
}

// Adds a line's cells, and goes on to the next line. Returns false if a quotation never closes.
static bool cut_row(cutter *work, buffer *cells) {
  char ending;
  bool is_first = true;
  do {
    char *start = work->at = skip_padding(work, work->at), *end;
    bool is_quoted = *start == '"';
    if (is_quoted)
      end = unquote(work);
    else
      end = work->at = find_cell_end(work, start);
    if (!end)
      return false;
    ending = *work->at;
    work->at += ending == '\r' && work->at[1] == '\n' ? 2 : ending != '\0';
    while (end > start && (end[-1] == ' ' || (!is_quoted && is_padding(work, end[-1]))))
      end--;
    *end = '\0';
    while (*start == ' ')
      start++;
    bool is_blank_line = is_first && !is_quoted && (!ending || ending != work->separator);
    if (*start || !(is_blank_line || work->separator == ' '))
      BUFFER_PUSH(cells, start);
    is_first = false;
  } while (ending && ending == work->separator);
  work->line++;
  return true;
}

// Returns false if a quotation never closes. The row after the last then has its line.
static bool cut(cell_grid *grid, char *text) {
  enum { ROWS_THAT_FORETELL = 4096 };
  cutter work = {text, 1, grid->separator};
  cell_row row = {1, 0};
  bool closed = true;
  while (*work.at && (closed = cut_row(&work, &grid->cells))) {
    if (BUFFER_COUNT(&grid->cells, char *) > row.first_cell) {
      BUFFER_PUSH(&grid->rows, row);
      if (++grid->row_count == ROWS_THAT_FORETELL) {
        double growth = 1.1 * (double)grid->texts.size / (double)(work.at - text);
        expect_bytes(&grid->rows, growth * (double)grid->rows.size);
        expect_bytes(&grid->cells, growth * (double)grid->cells.size);
      }
    }
    row = (cell_row){work.line, BUFFER_COUNT(&grid->cells, char *)};
  }
  BUFFER_PUSH(&grid->rows, row);
  if (grid->rows.failed || grid->cells.failed)
    fail(grid->path, "out of memory");
  return closed;
}

// Makes the bytes safe for find_cell_end.
static char *padded_text(buffer *bytes) {
  memset(have(buffer_reserve(bytes, sizeof(uint64_t))), 0, sizeof(uint64_t));
  return bytes->data;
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

static bool is_two_integers(const char *text) {
  size_t first = strspn(text, "0123456789"), gap = strspn(text + first, " -");
  const char *second = text + first + gap;
  return first > 0 && text[first] == ' ' && *second && !second[strspn(second, "0123456789")];
}

// Whether a cut runs through values: "0,5 1,25" at its commas, or "light rain" below a lone heading
// at its space.
static bool cuts_through_values(const cell_grid *grid) {
  const int64_t last = grid->row_count - 1, width = row_width(grid, last);
  bool has_digit = false, are_halves = width > 2;
  for (int64_t column = 0; column < width; column++) {
    const char *text = cell_at(grid, last, column);
    has_digit |= strpbrk(text, "0123456789") != NULL;
    are_halves &= column > 0 && column + 1 < width ? is_two_integers(text)
                                                   : !text[strspn(text, " -0123456789")];
  }
  return grid->separator == ' ' ? row_width(grid, 0) == 1 && !has_digit
                                : grid->separator == ',' && are_halves;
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
    cell_grid sample = {.path = path, .separator = *separator};
    buffer_add(&sample.texts, text, (size_t)(end - text));
    cut(&sample, padded_text(&sample.texts));
    double share = sample.row_count > 0 && !cuts_through_values(&sample) ? regularity(&sample) : 0;
    cells_free(&sample);
    if (share >= (*separator == ' ' ? 0.9 : 0.5))
      return *separator;
  }
  return '\0';
}

cell_grid cells_read(source *from) {
  const char *after_mark = source_text(from);
  size_t first = (size_t)(after_mark - from->bytes.data);
  cell_grid grid = {.path = from->path, .texts = from->bytes};
  from->bytes = (buffer){0};
  if (grid.texts.size > 0 && grid.texts.data[grid.texts.size - 1] == 0x1a) // DOS's end of file
    grid.texts.size--;
  char *text = padded_text(&grid.texts) + first;
  if (strncasecmp(text, "sep=", 4) == 0 && text[4] && !strchr("\r\n", text[4]) &&
      strcspn(text + 5, "\r\n") == 0) {
    grid.separator = text[4]; // Excel's way to say it
    text += 5;
  } else {
    grid.separator = find_separator(from->path, text, grid.texts.size - first);
  }
  if (!cut(&grid, text))
    fail(from->path, "line %" PRId64 ": a quotation never closes", row_line(&grid, grid.row_count));
  return grid;
}

void cells_free(cell_grid *grid) {
  free(grid->texts.data);
  free(grid->cells.data);
  free(grid->rows.data);
}

int64_t filled_cells(const cell_grid *grid, int64_t row) {
  int64_t count = 0;
  for (int64_t column = 0; column < row_width(grid, row); column++)
    count += *cell_at(grid, row, column) != '\0';
  return count;
}

int64_t find_cell(const cell_grid *grid, int64_t row, const char *name, int64_t from) {
  for (int64_t column = from; column < row_width(grid, row); column++)
    if (strcasecmp(cell_at(grid, row, column), name) == 0)
      return column;
  return -1;
}

void cells_indent_row(cell_grid *grid, int64_t row) {
  cell_row *rows = BUFFER_ITEMS(&grid->rows, cell_row);
  const char *empty = "";
  BUFFER_PUSH(&grid->cells, empty);
  const char **first = (const char **)have(tofro_buffer_text(&grid->cells)) + rows[row].first_cell;
  memmove(first + 1, first,
          (size_t)(rows[grid->row_count].first_cell - rows[row].first_cell) * sizeof *first);
  *first = empty;
  while (row < grid->row_count)
    rows[++row].first_cell++;
}
