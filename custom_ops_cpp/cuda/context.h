// What a CUDA kernel gets from whoever runs it: a stream, outputs, scratch memory, and a way to fail.
#pragma once

#include <functional>

#include "core/spec.h"
#include "cuda/scratch.h"
#include "cuda/status.h"
#include "cuda/values.h"

namespace detops::cuda {

class Context {
 public:
  Context(const OpSpec& spec, DType leading_type, OutputAllocator& outputs, cudaStream_t stream,
          ScratchPool& scratch)
      : spec_(spec),
        leading_type_(leading_type),
        outputs_(outputs),
        stream_(stream),
        scratch_(scratch, stream) {}

  bool trusts_counts = false;  // The node's attribute, if its op has one.

  cudaStream_t stream() const { return stream_; }
  int output_count() const { return outputs_.count(); }

  // Allocates an output. Null only for an empty one, or an optional one that the node leaves out.
  template <class T>
  T* Output(int index, const Shape& shape) {
    return static_cast<T*>(Allocate(index, shape));
  }
  FloatOutput Output(int index, const Shape& shape) {
    return {Allocate(index, shape), spec_.OutputType(index, leading_type_) == DType::kFloat16};
  }

  // Device memory that is valid for the work that this run queues.
  template <class T>
  T* Scratch(int64_t count) {
    return static_cast<T*>(scratch_.Take(count * sizeof(T)));
  }
  int32_t* Zeros(int64_t count) { return Cleared(Scratch<int32_t>(count), count); }
  int32_t* Cleared(int32_t* values, int64_t count);

  // What `fill` makes of the op's weight. If that is constant, it is made once and kept.
  const float* Rearranged(int64_t count, const std::function<void(float*)>& fill) {
    return static_cast<const float*>(
        scratch_.Rearranged(count * sizeof(float), [&](void* to) { fill(static_cast<float*>(to)); }));
  }

  // A flag for the device to set when it finds a bad count or index. If it does, `explain` is called, and
  // must throw; it can use OnHost and the CPU's checks. While a graph is captured nothing can be reported, so
  // every kernel also has to stay in bounds whatever the values are.
  int32_t* Fault(std::function<void()> explain);
  Tensor OnHost(const Tensor& tensor);

  // Waits for the stream if there is a fault flag to look at.
  void ReportFaults();
  // Copies values to the host. It waits for the stream, and reports faults too.
  std::vector<int32_t> Read(const int32_t* values, int count);

 private:
  void* Allocate(int index, const Shape& shape);
  void CopyToHost(void* to, const void* from, size_t bytes);
  void Wait();

  const OpSpec& spec_;
  const DType leading_type_;
  OutputAllocator& outputs_;
  const cudaStream_t stream_;
  ScratchPool::Lease scratch_;
  int32_t* fault_ = nullptr;
  std::vector<std::function<void()>> explanations_;
  std::vector<std::vector<int64_t>> host_copies_;
};

}  // namespace detops::cuda
