// Results along a genome, as BED and bedGraph.
#ifndef TOFRO_CLI_TRACKS_H
#define TOFRO_CLI_TRACKS_H

#include "program.h"

typedef struct {
  int32_t *label_of; // per state: the first state with its label
  // Per label: the fields between a line's two pairs of positions, and after them.
  buffer *middles, *colours;
  buffer pending;
} bed_writer;

bed_writer bed_begin(const tofro_hmm_spec *spec);

// Writes the runs of one label in a path, whose first row is `offset` into the sequence `name`.
void bed_write(bed_writer *writer, const char *name, int64_t offset, tofro_integers path,
               int64_t length);

typedef struct {
  int64_t columns;
  int64_t *states, state_count; // those whose probabilities are summed
  int64_t bin;
  double grid; // values are multiples of 1 over this
  buffer name, pending;
  // The bin being summed, and the run of equal bins before it.
  int64_t run_start, bin_start, reached;
  double run_value, sum;
} bedgraph_writer;

// `state` is a label or a name. Values get `digits` decimals.
bedgraph_writer bedgraph_begin(const tofro_hmm_spec *spec, const char *state, int64_t bin,
                               int digits);
void bedgraph_start_sequence(bedgraph_writer *writer, const char *name, int64_t offset);
void bedgraph_add(bedgraph_writer *writer, const double *rows, int64_t count);
void bedgraph_end_sequence(bedgraph_writer *writer);

#endif
