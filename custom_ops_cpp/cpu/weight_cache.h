// Keeps a node's constant weights in the forms that its kernel wants, from the first run that needs each.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "core/attributes.h"
#include "core/spec.h"
#include "cpu/buffer.h"

namespace detops::cpu {

// Tells apart the ways in which one tensor may be packed.
struct PackedForm {
  int layout;
  int64_t groups = 1;
  bool operator<(const PackedForm& other) const {
    return std::pair(layout, groups) < std::pair(other.layout, other.groups);
  }
};
using PackedWeights = std::shared_ptr<const Buffer<float>>;

// Memory for weights that are read from end to end in every run.
Buffer<float> AllocateWeights(size_t count);

class WeightCache {
 public:
  WeightCache() = default;  // Keeps nothing.
  WeightCache(const OpSpec& spec, const AttrSource& node) : is_constant_(HasConstantWeights(spec, node)) {}

  // What `pack` returns. No two of a node's tensors may ask for the same form.
  PackedWeights Get(const Tensor& weight, PackedForm form, const std::function<Buffer<float>()>& pack) const;

 private:
  bool is_constant_ = false;
  mutable std::mutex mutex_;
  mutable std::map<PackedForm, PackedWeights> forms_;
};

}  // namespace detops::cpu
