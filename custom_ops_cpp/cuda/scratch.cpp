#include "cuda/scratch.h"

#include <algorithm>

namespace detops::cuda {

ScratchPool::~ScratchPool() {
  for (const auto& [bytes, data] : idle_) allocator_->Free(data);
}

ScratchPool::Block ScratchPool::Take(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto fit = idle_.lower_bound(bytes); fit != idle_.end()) {
    const Block block{fit->first, fit->second};
    idle_.erase(fit);
    return block;
  }
  // Doubling keeps the outgrown blocks from adding up to more than the newest.
  if (!idle_.empty()) bytes = std::max(bytes, 2 * idle_.rbegin()->first);
  return {bytes, allocator_->Allocate(bytes)};
}

void ScratchPool::Return(const Block& block) {
  const std::lock_guard lock(mutex_);
  idle_.emplace(block.bytes, block.data);
}

}  // namespace detops::cuda
