// The one way in which the library uses threads, and the caller's way to follow and stop them.
#ifndef TOFRO_BASE_PARALLEL_H
#define TOFRO_BASE_PARALLEL_H

#include <stdatomic.h>
#include <tofro/base.h>

// The threads that these options allow: at least 1.
int tofro_parallel_threads(const tofro_options *options);

typedef void parallel_task(void *context, int64_t task, int worker);

// Runs tasks 0 to count - 1 on up to `threads` workers; worker 0 is the calling thread. Subnormal
// results are flushed to zero meanwhile, where they are slow.
void tofro_parallel_for(int threads, int64_t count, parallel_task *run, void *context);

// Work done, in any unit. Set `options` and `total` and zero the rest.
typedef struct {
  const tofro_options *options;
  double total;
  atomic_int_fast64_t done;
  atomic_bool stopped;
  int64_t reported; // used by worker 0 alone
} progress_meter;

// Counts work, of which a unit is roughly one state at one step, and now and then tells the
// caller. Returns false once the caller has asked to stop.
bool tofro_parallel_advance(progress_meter *meter, int worker, int64_t work);

// The same, but it tells the caller now.
bool tofro_parallel_poll(progress_meter *meter, int worker);

#endif
