// What a CPU kernel gets from whoever runs it: outputs and threads.
#pragma once

#include <algorithm>
#include <exception>
#include <mutex>

#include "core/spec.h"
#include "cpu/buffer.h"
#include "cpu/weight_cache.h"

namespace detops::cpu {

class ThreadPool {
 public:
  virtual ~ThreadPool() = default;
  // Calls `task(state, i)` for each i below `count`, and returns when all have.
  virtual void Run(size_t count, void (*task)(void*, size_t), void* state) const = 0;
};

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t RoundUp(int64_t value, int64_t unit) { return CeilDiv(value, unit) * unit; }

// Kernels compute in float32. This widens float16 inputs, and narrows the outputs when the kernel is done.
class Context {
 public:
  Context(const OpSpec& spec, std::vector<Tensor>& node_inputs, OutputAllocator& outputs,
          const ThreadPool& pool, const WeightCache& weights);

  const WeightCache& weights() const { return weights_; }
  int output_count() const { return outputs_.count(); }

  // Allocates an output. Null only for an empty one, or an optional one that the node leaves out.
  template <class T = float>
  T* Output(int index, const Shape& shape) {
    return static_cast<T*>(Allocate(index, shape));
  }

  void NarrowOutputs();

  // Calls `task(i)` for each i below `count`. An inner loop gets the threads only if the outer has one task.
  template <class Task>
  void ParallelFor(int64_t count, const Task& task) {
    if (count <= 1 || parallel_) {
      for (int64_t i = 0; i < count; ++i) task(i);
      return;
    }
    struct State {
      const Task& task;
      std::once_flag failed;
      std::exception_ptr error;
    } state{task, {}, nullptr};
    // An exception that leaves a task hangs the runtime's pool.
    const auto guarded = [](void* pointer, size_t i) {
      State& shared = *static_cast<State*>(pointer);
      try {
        shared.task(static_cast<int64_t>(i));
      } catch (...) {
        std::call_once(shared.failed, [&] { shared.error = std::current_exception(); });
      }
    };
    parallel_ = true;
    pool_.Run(count, guarded, &state);
    parallel_ = false;
    if (state.error) std::rethrow_exception(state.error);
  }

  // Calls `task(begin, end)` on ranges that cover [0, count), each worth waking a thread for.
  // `cost` is about the number of floats that one item writes.
  template <class Task>
  void ParallelRanges(int64_t count, int64_t cost, const Task& task) {
    const int64_t length = CeilDiv(kTaskCost, std::max<int64_t>(cost, 1));
    ParallelFor(CeilDiv(count, length),
                [&](int64_t i) { task(i * length, std::min(count, (i + 1) * length)); });
  }

 private:
  static constexpr int64_t kTaskCost = 1 << 16;  // Floats to write that are worth waking a thread for.

  struct HalfOutput {
    Buffer<float> wide;
    uint16_t* narrow;
    int64_t size;
  };

  void* Allocate(int index, const Shape& shape);

  const OpSpec& spec_;
  OutputAllocator& outputs_;
  const ThreadPool& pool_;
  const WeightCache& weights_;
  DType leading_type_ = DType::kFloat32;
  bool parallel_ = false;
  std::vector<Buffer<float>> scratch_;
  std::vector<HalfOutput> half_outputs_;
};

}  // namespace detops::cpu
