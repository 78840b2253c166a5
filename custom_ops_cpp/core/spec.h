// An op's inputs and outputs as data, for code that serves every op.
#pragma once

#include <algorithm>

#include "core/tensor.h"

namespace detops {

enum class Arity { kOne, kOptional, kList };

struct TensorSpec {
  const char* name;
  Arity arity;
  std::vector<DType> types;  // Empty for an output that has the op's leading type.
  std::vector<int> ranks;
  const char* shape;
  bool shape_only = false;
};

struct OpSpec {
  const char* name;
  // In the node's order: lists come last, one after another, and are equally long.
  std::vector<TensorSpec> inputs;
  // Only the last may be a list.
  std::vector<TensorSpec> outputs;
  // The input whose element type is the leading type.
  size_t leading_input;

  size_t ListCount() const {
    return std::count_if(inputs.begin(), inputs.end(),
                         [](auto& input) { return input.arity == Arity::kList; });
  }
  const TensorSpec& Input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
  const TensorSpec& Output(size_t index) const { return outputs[std::min(index, outputs.size() - 1)]; }
  DType OutputType(size_t index, DType leading) const {
    return Output(index).types.empty() ? leading : Output(index).types[0];
  }
};

}  // namespace detops
