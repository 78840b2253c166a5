// Runs a grid. Each thread of a block is a fiber, which runs until it meets a barrier or a warp operation.
//
// Blocks, warps and lanes take their turns in a shuffled order, and a warp runs as far ahead as it may. So a
// result that depends on a missing barrier comes out wrong.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "device.h"

dim3 threadIdx, blockIdx, blockDim;
uint4 detops::cuda::shared_memory[emulation::kMaxSharedBytes / sizeof(uint4)];

namespace emulation {
namespace {

constexpr unsigned kLanes = 32;
constexpr size_t kStackBytes = 256 << 10;

enum class Stop { kWarpOperation, kBarrier, kEnd };

struct Place {
  void* registers[5];
};

struct Fiber {
  Place place;
  bool started;
  Stop stop;
  int line;
  uint64_t value;
};

Fiber fibers[kMaxThreads];
Place scheduler;
const std::function<void()>* kernel;
uint64_t warp_values[kLanes + 1];
std::minstd_rand chance;

// These builtins switch stacks without the two system calls of swapcontext.
[[gnu::noinline, gnu::no_sanitize_address]] void Jump(Place& to) { __builtin_longjmp(to.registers, 1); }

[[gnu::noinline, gnu::no_sanitize_address]] void Switch(Place& from, Place& to) {
  if (__builtin_setjmp(from.registers) == 0) Jump(to);
}

void Pause(Stop stop, int line, uint64_t value = 0) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.stop = stop;
  fiber.line = line;
  fiber.value = value;
  Switch(fiber.place, scheduler);
}

void FiberMain() {
  while (true) {
    (*kernel)();
    Pause(Stop::kEnd, 0);
  }
}

[[gnu::noinline, gnu::no_sanitize_address]] void Start(unsigned thread) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  context.uc_stack.ss_size = kStackBytes - thread % 64 * 320;  // Spreads the stacks over the cache.
  makecontext(&context, FiberMain, 0);
  if (__builtin_setjmp(scheduler.registers) == 0) setcontext(&context);
}

void Resume(unsigned thread) {
  threadIdx.x = thread;
  if (std::exchange(fibers[thread].started, true)) return Switch(scheduler, fibers[thread].place);
  Start(thread);
}

void RequireSameStop(const Fiber& a, const Fiber& b) {
  if (a.stop == b.stop && a.line == b.line) return;
  const bool in_warp = a.stop == Stop::kWarpOperation || b.stop == Stop::kWarpOperation;
  Fail(in_warp ? "not all lanes reach a warp operation" : "not all threads reach a barrier",
       std::max(a.line, b.line));
}

// Until its lanes are at a barrier or at their end.
void RunWarp(unsigned first) {
  const unsigned lanes = std::min(kLanes, blockDim.x - first);
  while (true) {
    const unsigned start = chance() >> 8;    // The low bits are the least random.
    const unsigned step = (start >> 8) | 1;  // An odd step reaches every lane.
    for (unsigned turn = 0; turn < kLanes; ++turn) {
      if (const unsigned lane = (start + turn * step) % kLanes; lane < lanes) Resume(first + lane);
    }
    for (unsigned lane = 1; lane < lanes; ++lane) RequireSameStop(fibers[first], fibers[first + lane]);
    if (fibers[first].stop != Stop::kWarpOperation) return;
    if (lanes < kLanes) Fail("a warp operation names lanes that the block lacks", fibers[first].line);
    warp_values[kLanes] = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      warp_values[lane] = fibers[first + lane].value;
      warp_values[kLanes] |= uint64_t{warp_values[lane] != 0} << lane;
    }
  }
}

std::vector<unsigned> Numbers(unsigned count) {
  std::vector<unsigned> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

void MeetBlock(int line) { Pause(Stop::kBarrier, line); }

const uint64_t* MeetWarp(unsigned mask, uint64_t value, int line) {
  if (mask != ~0u) Fail("only operations of whole warps are emulated", line);
  Pause(Stop::kWarpOperation, line, value);
  return warp_values;
}

void RunGrid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  using detops::cuda::shared_memory;
  kernel = &thread;
  blockDim = config.blockDim;
  ASAN_POISON_MEMORY_REGION(shared_memory, kMaxSharedBytes);
  ASAN_UNPOISON_MEMORY_REGION(shared_memory, config.dynamicSmemBytes);
  std::vector<unsigned> blocks = Numbers(config.gridDim.x);
  std::vector<unsigned> warps = Numbers((blockDim.x + kLanes - 1) / kLanes);
  std::shuffle(blocks.begin(), blocks.end(), chance);
  for (const unsigned block : blocks) {
    blockIdx.x = block;
    memset(shared_memory, kJunk, config.dynamicSmemBytes);
    do {
      std::shuffle(warps.begin(), warps.end(), chance);
      for (const unsigned warp : warps) RunWarp(warp * kLanes);
      for (const unsigned warp : warps) RequireSameStop(fibers[0], fibers[warp * kLanes]);
    } while (fibers[0].stop != Stop::kEnd);
  }
}

}  // namespace emulation
