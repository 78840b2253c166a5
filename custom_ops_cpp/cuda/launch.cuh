// Queues kernels on the run's stream.
#pragma once

#include <algorithm>
#include <cstring>

#include "cuda/context.h"

namespace detops::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kThreads = 256;  // Any kernel can have this many in a block, however many registers it takes.
constexpr int kMaxThreads = 1024;

__host__ __device__ constexpr int64_t CeilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

__device__ inline int Thread() { return static_cast<int>(threadIdx.x); }
__device__ inline int Lane() { return Thread() % kWarp; }
__device__ inline int BlockSize() { return static_cast<int>(blockDim.x); }
__device__ inline int Block() { return static_cast<int>(blockIdx.x); }

extern __shared__ uint4 shared_memory[];

// The block's shared memory. The launch has asked for `sizeof(T)` bytes.
template <class T>
__device__ T& Shared() {
  return *reinterpret_cast<T*>(shared_memory);
}

// Combines the values of a warp. Every lane must call this, and gets the result.
template <class T, class Combine>
__device__ T ReduceWarp(T value, Combine combine) {
  for (int step = kWarp / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

struct Grid {
  int64_t blocks;
  int threads = kThreads;
  size_t shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void Launch(Context& context, void (*kernel)(Parameters...), Grid grid, const Arguments&... arguments) {
  if (grid.blocks == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = context.stream();
  Check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

template <class Body>
__global__ void ForEachKernel(unsigned count, Body body) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) body(static_cast<int>(i));
}

// Calls `body(i)` in a thread for each i below `count`, which fits an int.
template <class Body>
void ForEach(Context& context, int64_t count, const Body& body) {
  Launch(context, ForEachKernel<Body>, {CeilDiv(count, kThreads)}, static_cast<unsigned>(count), body);
}

const void* UploadWords(Context& context, const void* data, size_t words);

// Copies a small table to the device. It travels in the arguments of launches, so a CUDA graph keeps it.
template <class T>
const T* Upload(Context& context, const std::vector<T>& values) {
  static_assert(sizeof(T) % sizeof(uint32_t) == 0);
  return static_cast<const T*>(
      UploadWords(context, values.data(), values.size() * sizeof(T) / sizeof(uint32_t)));
}

}  // namespace detops::cuda
