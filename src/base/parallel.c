#include "base/parallel.h"

#include "simd/flush.h"

#ifdef _OPENMP
#include <omp.h>
#endif
#if defined(_OPENMP) && !defined(_WIN32)
#include <pthread.h>
#endif

// libgomp's threads do not survive a fork, and a child that asks for them hangs.
static bool forked;

#if defined(_OPENMP) && !defined(_WIN32)
static void note_fork(void) { forked = true; }
__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, note_fork);
}
#endif

int tofro_parallel_threads(const tofro_options *options) {
  enum { MOST_THREADS = 1024 };
  int threads = options ? options->threads : 0;
#ifdef _OPENMP
  if (threads <= 0)
    threads = omp_get_max_threads();
#else
  threads = 1;
#endif
  if (forked)
    return 1;
  return threads < MOST_THREADS ? threads : MOST_THREADS;
}

static void take_tasks(atomic_int_fast64_t *next, int64_t count, parallel_task *run, void *context,
                       int worker) {
  bool previous = set_flush_to_zero(true);
  for (int64_t task; (task = atomic_fetch_add_explicit(next, 1, memory_order_relaxed)) < count;)
    run(context, task, worker);
  set_flush_to_zero(previous);
}

void tofro_parallel_for(int threads, int64_t count, parallel_task *run, void *context) {
  if (count == 0)
    return;
  atomic_int_fast64_t next = 0;
#ifdef _OPENMP
  if (threads > 1 && count > 1) {
    // The team keeps its full size, because libgomp ends and restarts threads when the size
    // changes.
#pragma omp parallel num_threads(threads)
    if (omp_get_thread_num() < count)
      take_tasks(&next, count, run, context, omp_get_thread_num());
    return;
  }
#endif
  (void)threads;
  take_tasks(&next, count, run, context, 0);
}

bool tofro_parallel_poll(progress_meter *meter, int worker) {
  const tofro_options *options = meter->options;
  if (worker == 0 && options && options->progress && !meter->stopped) {
    meter->reported = atomic_load_explicit(&meter->done, memory_order_relaxed);
    double fraction = (double)meter->reported / meter->total;
    bool previous = set_flush_to_zero(false);
    meter->stopped = !options->progress(options->progress_context, fraction < 1 ? fraction : 1);
    set_flush_to_zero(previous);
  }
  return !meter->stopped;
}

bool tofro_parallel_advance(progress_meter *meter, int worker, int64_t work) {
  enum { WORK_WORTH_SHARING = 1 << 20, WORK_BETWEEN_REPORTS = 1 << 26 };
  // Threads that all wrote to the meter at every step would spend their time on its cache line.
  static _Thread_local int64_t unshared;
  if (!meter->options || !meter->options->progress)
    return true;
  unshared += work;
  if (unshared < WORK_WORTH_SHARING)
    return !meter->stopped;
  int64_t done = atomic_fetch_add_explicit(&meter->done, unshared, memory_order_relaxed) + unshared;
  unshared = 0;
  return worker == 0 && done - meter->reported >= WORK_BETWEEN_REPORTS
             ? tofro_parallel_poll(meter, worker)
             : !meter->stopped;
}
