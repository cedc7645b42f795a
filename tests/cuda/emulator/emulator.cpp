// The scheduler behind cuda_runtime.h. Each warp runs as far as it can before the next one starts,
// and warps and blocks go in a random order, so a missing barrier tends to change a result.
#undef _FORTIFY_SOURCE // which refuses a jump to another stack
#include "cuda_runtime.h"

#include <algorithm>
#include <csetjmp>
#include <mutex>
#include <numeric>
#include <random>
#include <ucontext.h>
#include <vector>

dim3 threadIdx, blockIdx, blockDim;

namespace {

enum { WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 64 << 10 };
enum class waiting { for_warp, for_block, for_nothing };

struct thread {
  jmp_buf place;
  waiting state;
  unsigned exchanges;
  bool has_started;
  alignas(64) char stack[STACK_BYTES];
};

thread threads[MOST_THREADS];
double given[2][MOST_THREADS]; // in turn, as one lane may give again before another has taken
unsigned current;
jmp_buf scheduler;
const std::function<void()> *running;

void wait(waiting state) {
  threads[current].state = state;
  if (!_setjmp(threads[current].place))
    _longjmp(scheduler, 1);
}

[[noreturn]] void thread_main() {
  for (;;) {
    (*running)();
    wait(waiting::for_nothing);
  }
}

// Only a thread's first start goes through ucontext, whose every switch is a system call.
[[gnu::noinline]] void resume() {
  threadIdx = {current % blockDim.x, current / blockDim.x};
  if (_setjmp(scheduler))
    return;
  if (threads[current].has_started)
    _longjmp(threads[current].place, 1);
  threads[current].has_started = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {threads[current].stack, 0, STACK_BYTES};
  makecontext(&start, thread_main, 0);
  setcontext(&start);
}

// To its next barrier or its end. Returns false if its lanes part ways.
bool run_warp(unsigned first) {
  do {
    for (current = first; current < first + WARP; current++) {
      resume();
      if (threads[current].state != threads[first].state)
        return false;
    }
  } while (threads[first].state == waiting::for_warp);
  return true;
}

std::vector<unsigned> numbers(unsigned count) {
  std::vector<unsigned> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

} // namespace

void __syncthreads() { wait(waiting::for_block); } // NOLINT(bugprone-reserved-identifier)

int emulator_lane() { return (int)(current % WARP); }

const double *emulator_exchange(double value) {
  double *all = given[threads[current].exchanges++ % 2];
  all[current] = value;
  wait(waiting::for_warp);
  return all + current - emulator_lane();
}

cudaError_t emulator_run(const std::function<void()> &kernel, dim3 blocks, dim3 shape) {
  static std::mutex one_at_a_time;
  static std::minstd_rand random;
  const std::lock_guard<std::mutex> lock(one_at_a_time);
  const unsigned count = shape.x * shape.y;
  if (blocks.x == 0 || blocks.y == 0 || count == 0 || count > MOST_THREADS || count % WARP != 0)
    return "invalid configuration argument";
  running = &kernel;
  blockDim = shape;
  std::vector<unsigned> order = numbers(blocks.x * blocks.y);
  std::shuffle(order.begin(), order.end(), random);
  for (unsigned block : order) {
    blockIdx = {block % blocks.x, block / blocks.x};
    for (std::vector<unsigned> warps = numbers(count / WARP); !warps.empty();) {
      std::shuffle(warps.begin(), warps.end(), random);
      for (unsigned warp : warps)
        if (!run_warp(warp * WARP))
          return "the lanes of a warp reached different shuffles or barriers";
      auto has_ended = [](unsigned warp) {
        return threads[warp * WARP].state == waiting::for_nothing;
      };
      warps.erase(std::remove_if(warps.begin(), warps.end(), has_ended), warps.end());
    }
  }
  return cudaSuccess;
}
