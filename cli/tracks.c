#include "tracks.h"

#include "base/names.h"
#include "decimal.h"
#include "output.h"
#include "text/escape.h"

static void add_position(buffer *to, int64_t position) {
  char *start = have(buffer_reserve(to, DECIMAL_ROOM + 1));
  *start = '\t';
  to->size += (size_t)(decimal_write_integer(start + 1, position) - start);
}

static void add_interval(buffer *to, const buffer *name, int64_t start, int64_t end) {
  buffer_add(to, name->data, name->size);
  add_position(to, start);
  add_position(to, end);
}

static const char *colour_of(int64_t label) {
  // Okabe and Ito's palette, which people with any colour vision can tell apart.
  static const char *const colours[] = {"0,114,178",  "230,159,0", "0,158,115",  "204,121,167",
                                        "86,180,233", "213,94,0",  "240,228,66", "0,0,0"};
  return colours[label % (int64_t)(sizeof colours / sizeof *colours)];
}

bed_writer bed_begin(const tofro_hmm_spec *spec) {
  bed_writer writer = {ALLOCATE(int32_t, spec->states),
                       ALLOCATE(buffer, spec->states),
                       ALLOCATE(buffer, spec->states),
                       {0}};
  pool memory = {0};
  name_index labels;
  tofro_names_index(&labels, spec->labels, spec->states, &memory);
  have(labels.sorted);
  for (int64_t k = 0, seen = 0; k < spec->states; k++) {
    writer.label_of[k] = (int32_t)tofro_names_find(&labels, spec->labels[k]);
    if (writer.label_of[k] < k)
      continue;
    buffer_add_byte(&writer.middles[k], '\t');
    tofro_escape_field(&writer.middles[k], spec->labels[k]);
    buffer_add_text(&writer.middles[k], "\t0\t.");
    tofro_buffer_print(&writer.colours[k], "\t%s\n", colour_of(seen++));
    have(tofro_buffer_text(&writer.middles[k]));
    have(tofro_buffer_text(&writer.colours[k]));
  }
  tofro_pool_free(&memory);
  return writer;
}

void bed_write(bed_writer *writer, const char *name, int64_t offset, tofro_integers path,
               int64_t length) {
  buffer field = {0}, *to = &writer->pending;
  const int32_t *label_of = writer->label_of;
  tofro_escape_field(&field, name);
  have(tofro_buffer_text(&field));
  for (int64_t start = 0, end = 0; start < length; start = end) {
    int32_t label = label_of[integer_at(path, start)];
    while (end < length && label_of[integer_at(path, end)] == label)
      end++;
    add_interval(to, &field, offset + start, offset + end);
    add_interval(to, &writer->middles[label], offset + start, offset + end);
    buffer_add(to, writer->colours[label].data, writer->colours[label].size);
    output_flush_if_full(to);
  }
  output_flush(to);
  free(field.data);
}

bedgraph_writer bedgraph_begin(const tofro_hmm_spec *spec, const char *state, int64_t bin,
                               int digits) {
  bedgraph_writer writer = {.columns = spec->states,
                            .states = ALLOCATE(int64_t, spec->states),
                            .bin = bin,
                            .grid = pow(10, digits)};
  const char *const *choices[] = {spec->labels, spec->names};
  for (int i = 0; i < 2 && writer.state_count == 0; i++)
    for (int64_t k = 0; k < spec->states; k++)
      if (strcmp(choices[i][k], state) == 0)
        writer.states[writer.state_count++] = k;
  if (writer.state_count == 0)
    fail(NULL, "the model has no state or label '%s'", state);
  return writer;
}

void bedgraph_start_sequence(bedgraph_writer *writer, const char *name, int64_t offset) {
  writer->name.size = 0;
  tofro_escape_field(&writer->name, name);
  have(tofro_buffer_text(&writer->name));
  writer->run_start = writer->bin_start = writer->reached = offset;
}

static void end_run(bedgraph_writer *writer) {
  if (writer->run_start == writer->bin_start)
    return;
  buffer *to = &writer->pending;
  add_interval(to, &writer->name, writer->run_start, writer->bin_start);
  char *start = have(buffer_reserve(to, DECIMAL_ROOM + 2));
  *start = '\t';
  char *end = decimal_write(start + 1, writer->run_value / writer->grid, 0);
  *end++ = '\n';
  to->size += (size_t)(end - start);
  output_flush_if_full(to);
  writer->run_start = writer->bin_start;
}

static void end_bin(bedgraph_writer *writer) {
  double value =
      (double)(int64_t)(writer->sum / (double)(writer->reached - writer->bin_start) * writer->grid +
                        0.5);
  if (value != writer->run_value)
    end_run(writer);
  writer->run_value = value;
  writer->bin_start = writer->reached;
  writer->sum = 0;
}

// Bins start at multiples of their length, so tracks line up wherever their sequences were cut.
void bedgraph_add(bedgraph_writer *writer, const double *rows, int64_t count) {
  for (int64_t left = writer->bin - writer->reached % writer->bin; count > 0; left = writer->bin) {
    int64_t taken = min64(left, count);
    double sum = 0;
    for (int64_t i = 0; i < writer->state_count; i++)
      for (int64_t t = 0; t < taken; t++)
        sum += rows[t * writer->columns + writer->states[i]];
    writer->sum += sum;
    writer->reached += taken;
    rows += taken * writer->columns;
    count -= taken;
    if (taken == left)
      end_bin(writer);
  }
}

void bedgraph_end_sequence(bedgraph_writer *writer) {
  if (writer->reached > writer->bin_start)
    end_bin(writer);
  end_run(writer);
  output_flush(&writer->pending);
}
