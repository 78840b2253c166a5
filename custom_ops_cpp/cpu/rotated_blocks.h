// Rotated boxes as one array for each of their numbers.
#pragma once

#include <vector>

#include "cpu/simd/kernels.h"

namespace detops::cpu {

class RotatedBlocks {
 public:
  // At first they have no area.
  explicit RotatedBlocks(size_t count) : blocks_((count + kBlock - 1) / kBlock) {}

  const RotatedBlock* blocks() const { return blocks_.data(); }

  void Set(size_t index, const RotatedBox& box) {
    RotatedBlock& block = blocks_[index / kBlock];
    const size_t lane = index % kBlock;
    block.x[lane] = box.x;
    block.y[lane] = box.y;
    block.half_w[lane] = box.half_w;
    block.half_h[lane] = box.half_h;
    block.cos[lane] = box.cos;
    block.sin[lane] = box.sin;
  }

 private:
  std::vector<RotatedBlock> blocks_;
};

}  // namespace detops::cpu
