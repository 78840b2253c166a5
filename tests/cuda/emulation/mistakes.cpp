// Makes the mistake that its argument names, to show that the emulation catches it. Prints a result if it
// doesn't.
#include <cstdio>
#include <string>

#include "cuda/launch.cuh"

using namespace detops::cuda;

namespace {

constexpr int kCount = 64;
using Numbers = int[kCount];

__global__ void Reverse(int* numbers, std::size_t mistake) {
  const auto makes = [=](const char* name) { return mistake == std::hash<std::string>()(name); };
  Numbers& staged = Shared<Numbers>();
  staged[Thread()] = Thread();
  if (makes("divergent barrier") && Thread() == 40) return;
  if (makes("divergent warp") && Lane() < 5) __syncwarp();
  if (!makes("missing barrier")) __syncthreads();
  numbers[Thread() + makes("overrun")] = staged[kCount - 1 - Thread()];
}

}  // namespace

int main(int, char** arguments) {
  const std::string mistake = arguments[1];
  cudaLaunchConfig_t config{1, kCount, sizeof(Numbers), nullptr};
  if (mistake != "default stream") cudaStreamCreateWithFlags(&config.stream, cudaStreamNonBlocking);
  if (mistake == "too many threads") config.blockDim = 1025;
  if (mistake == "too much shared memory") config.dynamicSmemBytes = 49 << 10;
  if (mistake == "too little shared memory") config.dynamicSmemBytes /= 2;
  void* device;
  cudaMalloc(&device, sizeof(Numbers));
  const cudaError_t error =
      cudaLaunchKernelEx(&config, Reverse, static_cast<int*>(device), std::hash<std::string>()(mistake));
  if (error != cudaSuccess) return puts(cudaGetErrorString(error));
  Numbers host = {};
  cudaMemcpyAsync(host, device, sizeof host, cudaMemcpyDeviceToHost, config.stream);
  if (mistake != "missing wait") cudaStreamSynchronize(config.stream);
  const int* result = mistake == "host read" ? static_cast<int*>(device) : host;
  int right = 0;
  for (int i = 0; i < kCount; ++i) right += result[i] == kCount - 1 - i;
  puts(right == kCount ? "right result" : "wrong result");
}
