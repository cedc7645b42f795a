// FASTA and FASTQ, a record at a time.
#ifndef TOFRO_CLI_READ_FASTA_H
#define TOFRO_CLI_READ_FASTA_H

#include "read/source.h"

typedef struct {
  source *from;
  size_t at; // in its bytes
  bool is_fastq;
  int64_t records;
} fasta_reader;

// Returns false, with nothing read, if the source is neither. Prose could be a table's first rows.
bool fasta_open(fasta_reader *reader, source *from, bool allows_prose);

// Appends the next record's letters, and its name (the header's first word) with a NUL after it.
// Returns false at the end.
bool fasta_next(fasta_reader *reader, buffer *letters, buffer *names);

#endif
