// Keeps a node's constant weights in the forms that its kernel wants, from the first run that needs each.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "core/attributes.h"
#include "core/spec.h"
#include "cpu/buffer.h"

namespace detops::cpu {

using PackedWeights = std::shared_ptr<const Buffer<float>>;

// Memory for weights that are read from end to end in every run.
Buffer<float> AllocateWeights(size_t count);

class WeightCache {
 public:
  WeightCache() = default;  // Keeps nothing.
  // Keeps forms of the op's input named "weight", if it has one and the node's is constant.
  WeightCache(const OpSpec& spec, const AttrSource& node);

  // What `pack` returns. `form` tells apart the ways in which one tensor may be packed.
  PackedWeights Get(const Tensor& weight, int form, const std::function<Buffer<float>()>& pack) const;

 private:
  bool is_constant_ = false;
  mutable std::mutex mutex_;
  mutable std::map<int, PackedWeights> forms_;
};

}  // namespace detops::cpu
