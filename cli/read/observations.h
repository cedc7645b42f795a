// The data of an HMM command, from FASTA, FASTQ, npy or a table, in batches of whole sequences.
#ifndef TOFRO_CLI_READ_OBSERVATIONS_H
#define TOFRO_CLI_READ_OBSERVATIONS_H

#include "read/fasta.h"
#include "read/table.h"

typedef struct {
  int64_t columns;       // that the model takes, or 0 for any number
  text_list model_names; // its own names for them, if it has any
  // What the user asked for. Names are those of a table's columns.
  text_list names, keep;
  const char *group_by, *known, *weights;
  header_choice header;
  int64_t split_gaps; // sequences are cut at runs of this many Ns; 0 for never
  tofro_options options;

  // For a column of symbols, the code of one, or -1. With `learn` it may add a symbol it has not
  // met.
  bool (*has_symbols)(const void *context, int64_t column);
  int64_t (*symbol_code)(const void *context, int64_t column, const char *text, bool learn);
  int64_t (*state_number)(const void *context,
                          const char *name); // for `known`; -1 if there is none
  const void *context;
} data_request;

typedef struct {
  const char *path;
  tofro_hmm_data data; // with lengths, names and offsets
  // From a table, else empty.
  text_list column_names;
  const char **kept; // per row, the cells to keep
} observations;

// Calls `use` with each batch, which lasts until it returns.
typedef void batch_user(void *context, const observations *batch);
void read_observations(const char *path, const data_request *request, batch_user *use,
                       void *context);

// The part of that for tables.
void read_table_observations(source *from, const data_request *request, batch_user *use,
                             void *context);

// What a file's one sequence is called: its name without folder and endings.
const char *name_of_file(const char *path);

#endif
