// As much of CUDA as the kernels use, on the host, so that they can be tested with no GPU. Each
// thread is a coroutine that runs until it must wait for others. It shows that the logic is right,
// and says nothing of a device's memory model or speed.
#ifndef TOFRO_TESTS_CUDA_RUNTIME_H
#define TOFRO_TESTS_CUDA_RUNTIME_H

#include <cstdint>
#include <cstring>
#include <functional>

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static // blocks run one at a time

struct dim3 {
  unsigned x, y;
  constexpr dim3(unsigned across = 1, unsigned down = 1) noexcept : x(across), y(down) {}
};
extern dim3 threadIdx, blockIdx, blockDim;

void __syncthreads();

// Waits for the thread's warp, and returns what each of its lanes gave.
const double *emulator_exchange(double value);
int emulator_lane();

inline double __shfl_up_sync(unsigned /*lanes*/, double value, int by) {
  const double *all = emulator_exchange(value);
  return emulator_lane() >= by ? all[emulator_lane() - by] : value;
}

inline double __shfl_down_sync(unsigned /*lanes*/, double value, int by) {
  const double *all = emulator_exchange(value);
  return emulator_lane() + by < 32 ? all[emulator_lane() + by] : value;
}

inline double __shfl_xor_sync(unsigned /*lanes*/, double value, int bits) {
  const double *all = emulator_exchange(value);
  return all[emulator_lane() ^ bits];
}

inline unsigned __ballot_sync(unsigned /*lanes*/, bool vote) {
  const double *all = emulator_exchange(vote);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; lane++)
    bits |= (unsigned)all[lane] << lane;
  return bits;
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline uint64_t emulator_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

inline int __double2loint(double value) { return (int)emulator_bits(value); }
inline int __double2hiint(double value) { return (int)(emulator_bits(value) >> 32); }

inline double __hiloint2double(int high, int low) {
  uint64_t bits = (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}
// NOLINTEND(bugprone-reserved-identifier)

using cudaStream_t = void *;
using cudaError_t = const char *;
constexpr cudaError_t cudaSuccess = nullptr;
inline const char *cudaGetErrorString(cudaError_t error) { return error; }

cudaError_t emulator_run(const std::function<void()> &kernel, dim3 blocks, dim3 threads);

template <class Argument>
cudaError_t cudaLaunchKernel(void (*kernel)(Argument), dim3 blocks, dim3 threads, void **arguments,
                             size_t /*shared_bytes*/, cudaStream_t /*stream*/) {
  return emulator_run([=] { kernel(*static_cast<Argument *>(*arguments)); }, blocks, threads);
}

#endif
