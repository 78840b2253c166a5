// The factors of box deltas, which may come for each prior, once for all, or not at all.
#pragma once

#include "core/tensor.h"
#include "cpu/simd/kernels.h"

namespace detops::cpu {

class DeltaFactors {
 public:
  explicit DeltaFactors(const Tensor& each, const std::vector<float>& all = {}) : each_(each.floats()) {
    if (!all.empty()) memcpy(all_, all.data(), sizeof all_);
  }

  BoxRow From(int64_t prior) const { return each_ ? BoxRow{each_ + 4 * prior, false} : BoxRow{all_, true}; }
  const float* Of(int64_t prior) const { return From(prior).data; }

 private:
  const float* each_;
  float all_[4] = {1, 1, 1, 1};
};

}  // namespace detops::cpu
