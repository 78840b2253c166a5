#include "cpu/context.h"

#include "core/inputs.h"
#include "cpu/simd/kernels.h"

namespace detops::cpu {

Context::Context(const OpSpec& spec, std::vector<Tensor>& node_inputs, OutputAllocator& outputs,
                 const ThreadPool& pool, const WeightCache& weights)
    : spec_(spec), outputs_(outputs), pool_(pool), weights_(weights) {
  const std::vector<size_t> specs = SpecIndices(spec, node_inputs.size());
  if (spec.leading_input < node_inputs.size()) leading_type_ = node_inputs[spec.leading_input].dtype;
  for (size_t i = 0; i < node_inputs.size(); ++i) {
    Tensor& tensor = node_inputs[i];
    const TensorSpec& input = spec.inputs[specs[i]];
    // Where float16 is not allowed it stays, for the input checks to refuse by that name.
    const bool allowed = std::count(input.types.begin(), input.types.end(), DType::kFloat16) > 0;
    if (tensor.dtype != DType::kFloat16 || !allowed || input.shape_only) continue;
    const int64_t size = CheckedElementCount(tensor.shape, input.name);
    float* wide = scratch_.emplace_back(size).data();
    ParallelRanges(size, 1, [&](int64_t begin, int64_t end) {
      Simd().Widen(tensor.values<uint16_t>() + begin, end - begin, wide + begin);
    });
    tensor.data = wide;
    tensor.dtype = DType::kFloat32;
  }
}

void* Context::Allocate(int index, const Shape& shape) {
  const TensorSpec& output = spec_.Output(index);
  const int64_t size = CheckedElementCount(shape, output.name);
  const DType dtype = spec_.OutputType(index, leading_type_);
  void* data = outputs_.Allocate(index, dtype, shape);
  if (!data && size > 0 && output.arity != Arity::kOptional) {
    Refuse("the node lacks its output ", output.name);
  }
  if (!data || dtype != DType::kFloat16) return data;
  half_outputs_.push_back({Buffer<float>(size), static_cast<uint16_t*>(data), size});
  return half_outputs_.back().wide.data();
}

void Context::NarrowOutputs() {
  for (const HalfOutput& output : half_outputs_) {
    ParallelRanges(output.size, 1, [&](int64_t begin, int64_t end) {
      Simd().Narrow(output.wide.data() + begin, end - begin, output.narrow + begin);
    });
  }
}

}  // namespace detops::cpu
