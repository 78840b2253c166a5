#include "cuda/context.h"

#include <utility>

#include "core/error.h"

namespace detops::cuda {

void* Context::Allocate(int index, const Shape& shape) {
  const TensorSpec& output = spec_.Output(index);
  const bool needed = CheckedElementCount(shape, output.name) > 0 && output.arity != Arity::kOptional;
  void* data = outputs_.Allocate(index, spec_.OutputType(index, leading_type_), shape);
  if (needed && !data) Refuse("the node lacks its output ", output.name);
  return data;
}

int32_t* Context::Cleared(int32_t* values, int64_t count) {
  if (count > 0) Check(cudaMemsetAsync(values, 0, count * sizeof *values, stream_));
  return values;
}

int32_t* Context::Fault(std::function<void()> explain) {
  if (!fault_) fault_ = Zeros(1);
  explanations_.push_back(std::move(explain));
  return fault_;
}

Tensor Context::OnHost(const Tensor& tensor) {
  Tensor copy = tensor;
  copy.data = host_copies_.emplace_back(tensor.size()).data();
  CopyToHost(host_copies_.back().data(), tensor.data, tensor.size() * SizeOf(tensor.dtype));
  Check(cudaStreamSynchronize(stream_));
  return copy;
}

void Context::ReportFaults() {
  if (fault_ && !IsCapturing(stream_)) Wait();
}

std::vector<int32_t> Context::Read(const int32_t* values, int count) {
  if (IsCapturing(stream_)) {
    Refuse("the size of its output depends on the data, so it can't be captured in a CUDA graph; ",
           "the ops that have the attribute `padded` can, with it set");
  }
  std::vector<int32_t> copy(count);
  CopyToHost(copy.data(), values, count * sizeof *values);
  Wait();
  return copy;
}

void Context::CopyToHost(void* to, const void* from, size_t bytes) {
  if (bytes > 0) Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_));
}

void Context::Wait() {
  int32_t faulty = 0;
  if (fault_) CopyToHost(&faulty, std::exchange(fault_, nullptr), sizeof faulty);
  Check(cudaStreamSynchronize(stream_));
  if (!faulty) return;
  for (const std::function<void()>& explain : explanations_) explain();
  Refuse("a count or an index is out of range, and changed while it was checked");
}

}  // namespace detops::cuda
