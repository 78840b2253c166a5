// What the parts of the emulation share.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

namespace emulation {

constexpr size_t kMaxThreads = 1024;
constexpr size_t kMaxSharedBytes = 48 << 10;
constexpr int kJunk = 0xfe;  // Fills fresh memory. It makes an enormous float and a negative index.

[[noreturn]] inline void Fail(const char* cause, int line = 0) {
  fprintf(stderr, line ? "CUDA emulation: %s (line %d)\n" : "CUDA emulation: %s\n", cause, line);
  abort();
}

void RunGrid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

}  // namespace emulation
