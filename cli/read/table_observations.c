// A table as the data of an HMM: picks the columns, gathers the groups and reads the cells.
#include "base/parallel.h"
#include "decimal.h"
#include "read/observations.h"

#include <jansson.h>

typedef struct {
  const data_request *request;
  table table;
  int64_t *columns, column_count;
  int64_t *kept, group, known, weight; // the last three are -1 if not asked for
  int64_t last_needed;
  // The rows that are data, group by group.
  int64_t *rows, row_count;
  int64_t *lengths, sequences;
  const char **names;
} table_data;

static bool is_any_symbol(const void *context, const char *text) {
  const data_request *request = context;
  for (int64_t c = 0; c < request->columns; c++)
    if (request->has_symbols(request->context, c) &&
        request->symbol_code(request->context, c, text, false) >= 0)
      return true;
  return false;
}

static int64_t need_column(table_data *work, const char *name) {
  int64_t column = name ? table_column(&work->table, name) : -1;
  work->last_needed = max64(work->last_needed, column);
  return column;
}

static bool is_taken(const table_data *work, int64_t column) {
  for (int64_t i = 0; i < work->request->keep.count; i++)
    if (work->kept[i] == column)
      return true;
  return column == work->group || column == work->known || column == work->weight;
}

// Lists the columns that have no other use: all, or those of values, or those that are no index
// either.
static void list_free_columns(table_data *work, int strictness) {
  const table *from = &work->table;
  bool may_hold_words =
      work->request->columns == 0 && work->request->has_symbols(work->request->context, 0);
  work->column_count = 0;
  for (int64_t column = 0; column < from->width; column++)
    if (!is_taken(work, column) &&
        (strictness < 1 || from->holds_values[column] || may_hold_words) &&
        (strictness < 2 || !table_is_index(from, column)))
      work->columns[work->column_count++] = column;
}

static void guess_columns(table_data *work) {
  const table *from = &work->table;
  int64_t wanted = work->request->columns;
  list_free_columns(work, 0);
  int64_t all = work->column_count;
  for (int strictness = 1; strictness <= 2 && work->column_count != (wanted ? wanted : 1);
       strictness++)
    list_free_columns(work, strictness);
  bool found = wanted ? work->column_count == wanted : work->column_count > 0;
  if (!found)
    list_free_columns(work, 0);
  buffer names = {0};
  for (int64_t i = 0; i < min64(work->column_count, 30); i++)
    tofro_buffer_print(&names, "%s%.40s", i ? ", " : "", table_column_name(from, work->columns[i]));
  if (all == 0)
    fail(from->grid.path,
         "the options use every column for something else; name the model's with --columns");
  if (!found)
    fail(from->grid.path,
         "the model takes %" PRId64 " of the columns; say which with --columns. They are: %s",
         max64(wanted, 1), (char *)have(tofro_buffer_text(&names)));
  if (work->column_count < all || (from->header >= 0 && work->request->model_names.count > 0))
    note(from->grid.path, "using the column%s %s; --columns picks others",
         work->column_count > 1 ? "s" : "", (char *)have(tofro_buffer_text(&names)));
  free(names.data);
}

static void choose_columns(table_data *work) {
  const data_request *request = work->request;
  work->kept = ALLOCATE(int64_t, request->keep.count);
  for (int64_t i = 0; i < request->keep.count; i++)
    work->kept[i] = need_column(work, request->keep.items[i]);
  work->group = need_column(work, request->group_by);
  work->known = need_column(work, request->known);
  work->weight = need_column(work, request->weights);

  text_list names = request->names;
  // The model's own names hold if the table has any of them; with none, it may be named otherwise.
  for (int64_t i = 0; request->names.count == 0 && i < request->model_names.count; i++)
    if (table_find_column(&work->table, request->model_names.items[i]) >= 0)
      names = request->model_names;
  work->columns = ALLOCATE(int64_t, max64(names.count, work->table.width));
  for (; work->column_count < names.count; work->column_count++)
    work->columns[work->column_count] = table_column(&work->table, names.items[work->column_count]);
  if (names.count == 0)
    guess_columns(work);
  for (int64_t i = 0; i < work->column_count; i++)
    work->last_needed = max64(work->last_needed, work->columns[i]);
}

// If a row has only the model's columns, an empty one is a step at which all is missing. If it
// should have a date or the like too, it is a spreadsheet's blank line.
static void list_rows(table_data *work) {
  const table *from = &work->table;
  bool keeps_empty = work->column_count == from->width;
  work->rows = ALLOCATE(int64_t, from->grid.row_count);
  for (int64_t row = from->first_row; row < from->grid.row_count; row++) {
    if (!keeps_empty && table_row_is_empty(from, row))
      continue;
    table_check_row(from, row, work->last_needed);
    if (from->width == 1 && (row > from->first_row || from->header >= 0) &&
        row_line(&from->grid, row) > row_line(&from->grid, row - 1) + 1)
      fail(from->grid.path,
           "line %" PRId64 " is blank, which in a table of one column could be a missing value; "
           "write NA there, or delete it",
           row_line(&from->grid, row - 1) + 1);
    work->rows[work->row_count++] = row;
  }
  if (work->row_count == 0)
    fail(from->grid.path, "the table has no rows of data");
}

// Groups come in the order of their first rows, and keep their rows' order.
static void gather_groups(table_data *work) {
  int64_t count = work->row_count, *group_of = ALLOCATE(int64_t, count);
  work->lengths = ALLOCATE(int64_t, count);
  work->names = ALLOCATE(const char *, count);
  json_t *numbers = have(json_object());
  for (int64_t i = 0; i < count; i++) {
    const char *name = cell_at(&work->table.grid, work->rows[i], work->group);
    if (!*name)
      table_fail(&work->table, work->rows[i], work->group, "the row is in no group");
    if (!json_object_get(numbers, name)) {
      if (json_object_set_new(numbers, name, json_integer(work->sequences)) != 0)
        have(NULL);
      work->names[work->sequences++] = name;
    }
    group_of[i] = json_integer_value(json_object_get(numbers, name));
    work->lengths[group_of[i]]++;
  }
  int64_t *next = ALLOCATE(int64_t, work->sequences), *rows = ALLOCATE(int64_t, count);
  for (int64_t s = 1; s < work->sequences; s++)
    next[s] = next[s - 1] + work->lengths[s - 1];
  for (int64_t i = 0; i < count; i++)
    rows[next[group_of[i]]++] = work->rows[i];
  json_decref(numbers);
  free(next);
  free(group_of);
  free(work->rows);
  work->rows = rows;
}

// A number is the same symbol however it is written: 2.0 is 2.
static double read_symbol(const table_data *work, int64_t row, int64_t c) {
  const data_request *request = work->request;
  const char *text = cell_at(&work->table.grid, row, work->columns[c]);
  int64_t code = request->symbol_code(request->context, c, text, false);
  if (code >= 0 || is_missing_mark(text))
    return code >= 0 ? (double)code : NAN;
  double number;
  char plain[DECIMAL_ROOM + 1];
  bool is_whole = table_parse_number(&work->table, text, &number) && fabs(number) < 1e15 &&
                  number == floor(number);
  if (is_whole)
    *decimal_write_integer(plain, (int64_t)number) = '\0';
  code = request->symbol_code(request->context, c, is_whole ? plain : text, true);
  if (code < 0)
    table_fail(&work->table, row, work->columns[c], "the symbol '%.100s' is not in the alphabet",
               text);
  return (double)code;
}

enum { ROWS_PER_TASK = 4096 };

typedef struct {
  const table_data *work;
  const bool *has_symbols;
  double *values;
} number_job;

// Leaves NaN for all but plain numbers, since only the main thread may fail.
static void numbers_task(void *context, int64_t task, int worker) {
  (void)worker;
  const number_job *job = context;
  const table_data *work = job->work;
  int64_t first = task * ROWS_PER_TASK, end = min64(first + ROWS_PER_TASK, work->row_count);
  double *next = job->values + first * work->column_count;
  for (int64_t i = first; i < end; i++)
    for (int64_t c = 0; c < work->column_count; c++, next++)
      if (job->has_symbols[c] ||
          !table_parse_number(&work->table,
                              cell_at(&work->table.grid, work->rows[i], work->columns[c]), next))
        *next = NAN;
}

static double *read_values(const table_data *work) {
  const data_request *request = work->request;
  double *values = ALLOCATE(double, work->row_count * work->column_count), *next = values;
  bool *has_symbols = ALLOCATE(bool, work->column_count);
  for (int64_t c = 0; c < work->column_count; c++)
    has_symbols[c] = request->has_symbols(request->context, c);
  tofro_parallel_for(tofro_parallel_threads(&request->options),
                     divide_up(work->row_count, ROWS_PER_TASK), numbers_task,
                     &(number_job){work, has_symbols, values});
  for (int64_t i = 0; i < work->row_count; i++)
    for (int64_t c = 0; c < work->column_count; c++, next++)
      if (isnan(*next))
        *next = has_symbols[c] ? read_symbol(work, work->rows[i], c)
                               : table_number(&work->table, work->rows[i], work->columns[c]);
  free(has_symbols);
  return values;
}

static int32_t *read_known_states(const table_data *work) {
  int32_t *states = ALLOCATE(int32_t, work->row_count);
  for (int64_t i = 0; i < work->row_count; i++) {
    const char *name = cell_at(&work->table.grid, work->rows[i], work->known);
    states[i] = is_missing_mark(name)
                    ? -1
                    : (int32_t)work->request->state_number(work->request->context, name);
    if (states[i] < 0 && !is_missing_mark(name))
      table_fail(&work->table, work->rows[i], work->known, "the model has no state '%.100s'", name);
  }
  return states;
}

static double *read_weights(const table_data *work) {
  double *weights = ALLOCATE(double, work->sequences);
  for (int64_t s = 0, i = 0; s < work->sequences; s++) {
    weights[s] = table_number(&work->table, work->rows[i], work->weight);
    for (int64_t end = i + work->lengths[s]; i < end; i++)
      if (!(table_number(&work->table, work->rows[i], work->weight) == weights[s]))
        table_fail(&work->table, work->rows[i], work->weight,
                   "a sequence has one weight, the same in all its rows");
  }
  return weights;
}

static table read_with_hints(source *from, const data_request *request) {
  buffer named = {0};
  buffer_add(&named, request->names.items, (size_t)request->names.count * sizeof(char *));
  buffer_add(&named, request->keep.items, (size_t)request->keep.count * sizeof(char *));
  const char *others[] = {request->group_by, request->known, request->weights};
  for (int i = 0; i < 3; i++)
    buffer_add(&named, &others[i], others[i] ? sizeof(char *) : 0);
  table_hints hints = {
      request->header,
      {{have(tofro_buffer_text(&named)), BUFFER_COUNT(&named, char *)}, request->model_names},
      is_any_symbol,
      request};
  table made = table_read(from, hints);
  free(named.data);
  return made;
}

void read_table_observations(source *from, const data_request *request, batch_user *use,
                             void *context) {
  table_data work = {.request = request};
  if (request->split_gaps)
    fail(from->path, "this is a table, but --split-n is for FASTA and FASTQ");
  work.table = read_with_hints(from, request);
  choose_columns(&work);
  if (request->columns && work.column_count != request->columns)
    fail(from->path, "--columns names %" PRId64 ", but the model takes %" PRId64, work.column_count,
         request->columns);
  list_rows(&work);
  if (work.group >= 0) {
    gather_groups(&work);
  } else {
    work.sequences = 1;
    *(work.lengths = ALLOCATE(int64_t, 1)) = work.row_count;
    *(work.names = ALLOCATE(const char *, 1)) = name_of_file(from->path);
  }

  observations batch = {
      from->path,
      {read_values(&work), TOFRO_FLOAT64, TOFRO_CODES, work.row_count, work.column_count,
       work.lengths, work.sequences, work.known < 0 ? NULL : read_known_states(&work),
       work.weight < 0 ? NULL : read_weights(&work), work.names, ALLOCATE(int64_t, work.sequences)},
      {ALLOCATE(const char *, work.column_count), work.table.header < 0 ? 0 : work.column_count},
      ALLOCATE(const char *, work.row_count * request->keep.count)};
  for (int64_t c = 0; c < batch.column_names.count; c++)
    batch.column_names.items[c] = table_column_name(&work.table, work.columns[c]);
  for (int64_t i = 0, at = 0; i < work.row_count; i++)
    for (int64_t k = 0; k < request->keep.count; k++)
      batch.kept[at++] = cell_at(&work.table.grid, work.rows[i], work.kept[k]);
  use(context, &batch);

  const void *all[] = {batch.data.values,
                       batch.data.known_states,
                       batch.data.weights,
                       batch.data.offsets,
                       batch.column_names.items,
                       batch.kept,
                       work.columns,
                       work.kept,
                       work.rows,
                       work.lengths,
                       work.names};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++)
    free((void *)all[i]);
  table_free(&work.table);
}
