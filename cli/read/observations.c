#include "read/observations.h"

#include "read/npy.h"

const char *name_of_file(const char *path) {
  const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
  char *stem = keep_text(name, strlen(name)), *dot = strrchr(stem, '.');
  if (dot && strcmp(dot, ".gz") == 0) {
    *dot = '\0';
    dot = strrchr(stem, '.');
  }
  if (dot && dot > stem)
    *dot = '\0';
  return strcmp(path, "-") == 0 ? "stdin" : stem;
}

static bool asks_for_table(const data_request *request) {
  return request->names.count || request->keep.count || request->group_by || request->known ||
         request->weights || request->header != HEADER_GUESS;
}

static void refuse_table_options(const char *path, const char *kind, const data_request *request) {
  if (asks_for_table(request))
    fail(path, "this is %s, but the options about columns and headers are for tables", kind);
}

// An npy file's numbers are places in the alphabet, which for one such as 1, 2, 3 few would mean.
static void refuse_numerals(const char *path, const data_request *request) {
  for (int64_t c = 0; c < request->columns; c++)
    for (int number = 0; number < 100 && request->has_symbols(request->context, c); number++) {
      char text[4];
      snprintf(text, sizeof text, "%d", number);
      int64_t code = request->symbol_code(request->context, c, text, false);
      if (code >= 0 && code != number)
        fail(path,
             "a %d here could be the symbol '%d' or a place in the alphabet; save the data as a "
             "table",
             number, number);
    }
}

static void read_npy(source *from, const data_request *request, batch_user *use, void *context) {
  refuse_table_options(from->path, "an npy file", request);
  refuse_numerals(from->path, request);
  matrix read = npy_read(from);
  const char *name = name_of_file(from->path);
  observations batch = {.path = from->path,
                        .data = {read.values, read.dtype, TOFRO_NUMBERS, read.rows, read.columns,
                                 &read.rows, 1, .names = &name, .offsets = (int64_t[]){0}}};
  use(context, &batch);
  free(read.values);
}

typedef struct {
  buffer letters, names;
  buffer lengths, offsets, name_starts; // of int64_t, per sequence
} letter_batch;

static void add_sequence(letter_batch *batch, int64_t length, int64_t offset, int64_t name_start) {
  BUFFER_PUSH(&batch->lengths, length);
  BUFFER_PUSH(&batch->offsets, offset);
  BUFFER_PUSH(&batch->name_starts, name_start);
}

// Makes a sequence of each stretch of the last record between its gaps, and closes the gaps up.
static void split_record(letter_batch *batch, size_t first, int64_t name_start,
                         size_t shortest_gap) {
  const char *record = (char *)have(tofro_buffer_text(&batch->letters)) + first;
  batch->letters.size = first;
  for (const char *start = record, *end = record; *start; end = start) {
    size_t gap = 0;
    do {
      end += gap + strcspn(end + gap, "Nn");
      gap = strspn(end, "Nn");
    } while (gap > 0 && gap < shortest_gap);
    if (end > start)
      add_sequence(batch, end - start, start - record, name_start);
    memmove(batch->letters.data + batch->letters.size, start, (size_t)(end - start));
    batch->letters.size += (size_t)(end - start);
    start = end + gap;
  }
}

static void use_letters(letter_batch *own, const char *path, batch_user *use, void *context) {
  const int64_t *starts = have(tofro_buffer_text(&own->name_starts));
  int64_t count = BUFFER_COUNT(&own->name_starts, int64_t);
  const char **names = ALLOCATE(const char *, count);
  for (int64_t s = 0; s < count; s++)
    names[s] = own->names.data + starts[s];
  observations batch = {.path = path,
                        .data = {have(tofro_buffer_text(&own->letters)), TOFRO_UINT8, TOFRO_LETTERS,
                                 (int64_t)own->letters.size, 1,
                                 have(tofro_buffer_text(&own->lengths)), count, .names = names,
                                 .offsets = have(tofro_buffer_text(&own->offsets))}};
  use(context, &batch);
  free(names);
  own->letters.size = own->names.size = own->lengths.size = own->offsets.size =
      own->name_starts.size = 0;
}

static void read_letters(fasta_reader *reader, const data_request *request, batch_user *use,
                         void *context) {
  enum { BATCH_BYTES = 4 << 20 };
  const char *path = reader->from->path;
  refuse_table_options(path, reader->is_fastq ? "FASTQ" : "FASTA", request);
  letter_batch batch = {0};
  for (;;) {
    size_t first = batch.letters.size;
    int64_t name_start = (int64_t)batch.names.size;
    bool more = fasta_next(reader, &batch.letters, &batch.names);
    if (more && request->split_gaps)
      split_record(&batch, first, name_start, (size_t)request->split_gaps);
    else if (more)
      add_sequence(&batch, (int64_t)(batch.letters.size - first), 0, name_start);
    if (!more || batch.letters.size + batch.names.size >= BATCH_BYTES)
      use_letters(&batch, path, use, context);
    if (!more)
      break;
  }
  buffer *all[] = {&batch.letters, &batch.names, &batch.lengths, &batch.offsets,
                   &batch.name_starts};
  for (size_t i = 0; i < sizeof all / sizeof(buffer *); i++)
    free(all[i]->data);
}

void read_observations(const char *path, const data_request *request, batch_user *use,
                       void *context) {
  source from = source_open(path);
  fasta_reader reader;
  if (is_npy(&from))
    read_npy(&from, request, use, context);
  else if (fasta_open(&reader, &from,
                      !asks_for_table(request) && request->has_symbols(request->context, 0)))
    read_letters(&reader, request, use, context);
  else
    read_table_observations(&from, request, use, context);
  free(from.bytes.data);
}
