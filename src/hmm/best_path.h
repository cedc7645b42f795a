// The best path through one sequence, on any number of threads and in bounded memory.
//
// Threads: each starts its own part of the rows from a guess. Best paths soon forget where they
// began, so when a part is then entered with the true scores, these become equal to the guessed
// run's within a block or two, and the rest stands. Scores are exact, so the result is the same as
// that of one thread, which is also the cost if they never become equal.
//
// Memory: back pointers are kept for one segment of rows. A longer sequence is swept once to find
// the scores at each segment's start, and then again from the last segment back.
#ifndef TOFRO_HMM_BEST_PATH_H
#define TOFRO_HMM_BEST_PATH_H

#include "hmm/call.h"

typedef struct {
  hmm_block block;
  double *scores;
} path_thread;

typedef struct path_finder {
  hmm_call *call;
  const tofro_hmm_path *path;
  // If set, it is called before each segment is swept, and puts it at the start of the call's data.
  tofro_status (*fetch)(void *context, int64_t segment);
  void *fetch_context;

  int64_t segment_rows;
  int threads;
  path_thread *each;
  char *pointers;
  double *segment_scores;
  double *block_scores, *block_shifts; // after each block of the segment
} path_finder;

// The most rows whose back pointers are worth keeping at once.
int64_t tofro_path_segment_rows(const tofro_hmm *model);

// For sequences of up to `longest` rows. Set the members above segment_rows, and it, first.
void tofro_path_take(path_finder *finder, int threads, int64_t longest);

// Writes the path of `length` rows from `first`. The score is -inf if there is none or a value is
// bad. `worker` is the calling one.
tofro_status tofro_path_find(path_finder *finder, int64_t first, int64_t length, double *score,
                             int worker);

#endif
