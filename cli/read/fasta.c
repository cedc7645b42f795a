// Lines end in LF, CRLF or CR, and can be of any length. Blank lines, lines that start with a
// semicolon, white space within sequences, and prose before the first record are passed over.
#include "read/fasta.h"

#include "text/unicode.h"

static const char *next_line(const char *line) {
  line += strcspn(line, "\r\n");
  return line + strspn(line, "\r\n \t");
}

static bool starts_fastq(const char *line) {
  if (*line != '@')
    return false;
  // A first read can be longer than what has been read of the file.
  for (line = next_line(line); *line && *line != '+'; line = next_line(line))
    if (strcspn(line, ",;\t") < strcspn(line, "\r\n"))
      return false;
  return true;
}

bool fasta_open(fasta_reader *reader, source *from, bool allows_prose) {
  enum { MOST_LINES_OF_PROSE = 20, LONGEST_WORD = 30 };
  const char *line = skip_byte_order_mark(from->bytes.data);
  line += strspn(line, "\r\n \t");
  *reader = (fasta_reader){.from = from, .is_fastq = starts_fastq(line)};
  const char *bare_letters = NULL;
  int prose = 0, cells = 0; // lines, and those of them with no space
  for (; !reader->is_fastq && *line != '>'; line = next_line(line)) {
    bool is_comment = *line == ';' || *line == '#';
    prose += !is_comment;
    if (!*line || prose > (allows_prose ? MOST_LINES_OF_PROSE : 0))
      return false;
    if (!is_comment && !bare_letters && strcspn(line, " \t,;/\r\n") > LONGEST_WORD)
      bare_letters = line;
    cells += !is_comment && strcspn(line, " ") > strcspn(line, "\r\n");
  }
  if (!bare_letters && cells > 1 && 2 * cells > prose) // a table, with a cell such as ">10"
    return false;
  if (bare_letters)
    fail(from->path, "line %" PRId64 ": a sequence comes before the first '>' line",
         line_number(from->bytes.data, bare_letters));
  reader->at = (size_t)(line - from->bytes.data);
  return true;
}

// Returns false at the end of the file.
static bool has_bytes(fasta_reader *reader) {
  if (reader->at < reader->from->bytes.size)
    return true;
  reader->at = reader->from->bytes.size = 0;
  return source_read_more(reader->from);
}

// The first character of the next line that is not blank, or EOF.
static int peek(fasta_reader *reader) {
  for (; has_bytes(reader); reader->at++) {
    unsigned char next = (unsigned char)reader->from->bytes.data[reader->at];
    if (next != '\n' && next != '\r' && next != ' ' && next != '\t' &&
        next != 0x1a) // 0x1a: DOS's end of file
      return next;
  }
  return EOF;
}

// Appends the rest of the line, if `to` is not NULL. Returns its length.
static size_t take_line(fasta_reader *reader, buffer *to) {
  size_t length = 0;
  while (has_bytes(reader)) {
    const char *start = reader->from->bytes.data + reader->at;
    size_t piece = strcspn(start, "\r\n");
    if (to)
      buffer_add(to, start, piece);
    length += piece;
    reader->at += piece;
    if (reader->at == reader->from->bytes.size)
      continue;
    if (start[piece] == '\0')
      fail(reader->from->path, "record %" PRId64 " holds a NUL byte", reader->records);
    break;
  }
  return length;
}

static void drop_white_space(buffer *letters, size_t first) {
  char *start = (char *)have(tofro_buffer_text(letters)) + first;
  start += strcspn(start, " \t");
  for (const char *from = start; *from; from++) {
    *start = *from;
    start += *from != ' ' && *from != '\t';
  }
  letters->size = (size_t)(start - letters->data);
}

static void take_name(fasta_reader *reader, buffer *names) {
  size_t first = names->size;
  reader->at++;
  take_line(reader, names);
  char *header = (char *)have(tofro_buffer_text(names)) + first,
       *word = header + strspn(header, " \t");
  size_t length = strcspn(word, " \t");
  memmove(header, word, length);
  names->size = first + length;
  if (length == 0)
    tofro_buffer_print(names, "%" PRId64, reader->records);
  buffer_add_byte(names, '\0');
}

static void skip_qualities(fasta_reader *reader, size_t letters) {
  bool has_mark = peek(reader) == '+';
  take_line(reader, NULL);
  size_t qualities = 0;
  while (qualities < letters && peek(reader) != EOF)
    qualities += take_line(reader, NULL);
  if (!has_mark || qualities != letters)
    fail(reader->from->path,
         "record %" PRId64 " has %zu letters and %zu qualities; is the file cut off?",
         reader->records, letters, qualities);
}

bool fasta_next(fasta_reader *reader, buffer *letters, buffer *names) {
  int next = peek(reader);
  if (next == EOF)
    return false;
  reader->records++;
  if (reader->is_fastq && next != '@')
    fail(reader->from->path, "record %" PRId64 " does not start with '@'", reader->records);
  take_name(reader, names);
  size_t first = letters->size;
  while ((next = peek(reader)) != EOF && next != (reader->is_fastq ? '+' : '>'))
    take_line(reader, next == ';' ? NULL : letters);
  drop_white_space(letters, first);
  if (reader->is_fastq)
    skip_qualities(reader, letters->size - first);
  have(tofro_buffer_text(names));
  return true;
}
