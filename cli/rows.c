#include "rows.h"

#include "base/parallel.h"
#include "decimal.h"
#include "output.h"
#include "text/escape.h"

const option row_options[] = {{"digits", "N", "print this many significant digits (default: all)"},
                              {0}};

row_writer rows_begin(const command_line *line) {
  return (row_writer){
      .format = option_choice(line, "format", (const char *[]){"tsv", "csv", "json", NULL}),
      .digits = (int)min64(option_integer(line, "digits", 0, 1), 17),
      .threads = tofro_parallel_threads(&line->library)};
}

static char separator(const row_writer *writer) { return writer->format == ROWS_TSV ? '\t' : ','; }

void rows_escape(const row_writer *writer, const char *text, buffer *escaped) {
  if (writer->format == ROWS_JSON)
    tofro_escape_json(escaped, text);
  else
    tofro_escape_cell(escaped, text, separator(writer));
}

// Every JSON row starts with a comma, and that of the first is dropped when it is written.
void rows_add_column(row_writer *writer, const char *name) {
  bool is_first = writer->prefixes.size == 0;
  buffer prefix = {0};
  if (writer->format == ROWS_JSON) {
    buffer_add_text(&prefix, is_first ? ",\n{" : ", ");
    rows_escape(writer, name, &prefix);
    buffer_add_text(&prefix, ": ");
  } else {
    buffer_add(&prefix, (char[]){separator(writer)}, !is_first);
    buffer_add(&writer->pending, prefix.data, prefix.size);
    rows_escape(writer, name, &writer->pending);
  }
  have(tofro_buffer_text(&prefix));
  BUFFER_PUSH(&writer->prefixes, prefix);
  have(tofro_buffer_text(&writer->prefixes));
}

// Returns where the cell's value goes, with room for a number, or NULL.
static inline char *begin_cell(row_cells *into) {
  const buffer *prefix = &BUFFER_ITEMS(&into->writer->prefixes, buffer)[into->column++];
  char *end = buffer_reserve(into->to, prefix->size + 2 * (size_t)DECIMAL_ROOM);
  if (!end)
    return NULL;
  if (prefix->size == 1)
    *end = *prefix->data;
  else
    memcpy(end, prefix->data, prefix->size);
  into->to->size += prefix->size;
  return end + prefix->size;
}

void row_add_text(row_cells *into, const char *text) {
  begin_cell(into);
  rows_escape(into->writer, text, into->to);
}

void row_add_escaped(row_cells *into, const buffer *escaped) {
  begin_cell(into);
  buffer_add(into->to, escaped->data, escaped->size);
}

void row_add_integer(row_cells *into, int64_t value) {
  char *start = begin_cell(into);
  if (start)
    into->to->size += (size_t)(decimal_write_integer(start, value) - start);
}

static void add_number(row_cells *into, double value, int digits) {
  bool quoted = into->writer->format == ROWS_JSON && !isfinite(value); // JSON has no such numbers
  if (quoted || isnan(value)) {
    row_add_text(into, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    return;
  }
  char *start = begin_cell(into);
  if (start)
    into->to->size += (size_t)(decimal_write(start, value + 0, digits) - start);
}

void row_add_number(row_cells *into, double value) {
  add_number(into, value, into->writer->digits);
}

void row_add_exponential(row_cells *into, double value) {
  int digits =
      into->writer->digits ? into->writer->digits : 14; // the log's own rounding takes the rest
  if (isinf(value) || fabs(value) < 700) {
    add_number(into, exp(value), digits);
    return;
  }
  double power = floor(value / log(10));
  double mantissa = exp(value - power * log(10));
  bool rounds_to_ten = mantissa >= 10 - 5 * pow(10, -digits);
  add_number(into, rounds_to_ten ? 1 : fmax(mantissa, 1), digits);
  power += rounds_to_ten;
  tofro_buffer_print(into->to, "e%" PRId64, (int64_t)fmax(fmin(power, 1e18), -1e18));
}

static void emit(row_writer *writer, buffer *rows) {
  size_t skipped = 0;
  if (!writer->begun) {
    buffer_add_text(&writer->pending, writer->format == ROWS_JSON ? "[" : "\n");
    output_flush(&writer->pending);
    skipped = writer->format == ROWS_JSON && rows->size > 0;
    writer->begun = true;
  }
  output_write((char *)have(tofro_buffer_text(rows)) + skipped, rows->size - skipped);
  rows->size = 0;
}

typedef struct {
  const row_writer *writer;
  row_filler *fill;
  const void *context;
  int64_t first, end, rows_per_task;
  buffer *texts; // per task
} formatting;

static void format_task(void *context, int64_t task, int worker) {
  const formatting *job = context;
  (void)worker;
  buffer text = job->texts[task];
  int64_t first = job->first + task * job->rows_per_task;
  for (int64_t index = first; index < min64(first + job->rows_per_task, job->end); index++) {
    job->fill(job->context, index, &(row_cells){job->writer, &text, 0});
    buffer_add_byte(&text, job->writer->format == ROWS_JSON ? '}' : '\n');
  }
  job->texts[task] = text;
}

void rows_write(row_writer *writer, int64_t count, row_filler *fill, const void *context) {
  enum { CELLS_PER_TASK = 8192, TASKS = 16 };
  static buffer texts[TASKS];
  formatting job = {writer,
                    fill,
                    context,
                    .end = count,
                    .texts = texts,
                    .rows_per_task =
                        divide_up(CELLS_PER_TASK, BUFFER_COUNT(&writer->prefixes, buffer))};
  for (; job.first < count; job.first += TASKS * job.rows_per_task) {
    int64_t tasks = min64(TASKS, divide_up(count - job.first, job.rows_per_task));
    tofro_parallel_for(writer->threads, tasks, format_task, &job);
    for (int64_t task = 0; task < tasks; task++)
      emit(writer, &texts[task]);
  }
}

void rows_end(row_writer *writer) {
  static buffer nothing;
  emit(writer, &nothing);
  if (writer->format == ROWS_JSON)
    output_write("\n]\n", 3);
}
