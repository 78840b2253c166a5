#include "cuda/scratch.h"

#include <algorithm>

#include "cuda/status.h"

namespace detops::cuda {

ScratchPool::~ScratchPool() {
  for (const Arena& arena : arenas_) {
    if (!arena.tied) cudaEventSynchronize(arena.done);
    cudaEventDestroy(arena.done);
    for (const auto& [bytes, data] : arena.idle) allocator_->Free(data);
  }
  if (kept_weight_) allocator_->Free(kept_weight_);
}

// Finds or makes an arena that is safe for this stream. The runtime may make a stream for every thread that
// calls it, so arenas have to pass between streams.
ScratchPool::Arena& ScratchPool::ArenaFor(cudaStream_t stream, bool capturing) {
  const bool is_one_stream = stream != cudaStreamPerThread || capturing;
  for (Arena& arena : arenas_) {
    if (!arena.leased && arena.stream == stream && is_one_stream) return arena;
  }
  for (Arena& arena : arenas_) {
    // A query would break the capture.
    if (!arena.leased && !arena.tied && !capturing && cudaEventQuery(arena.done) == cudaSuccess) return arena;
  }
  cudaEvent_t done;
  Check(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  return arenas_.emplace_back(Arena{{}, {}, stream, done});
}

void* ScratchPool::Lease::Take(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (!arena_) {
    const bool capturing = IsCapturing(stream_);
    const std::lock_guard lock(pool_.mutex_);
    arena_ = &pool_.ArenaFor(stream_, capturing);
    arena_->stream = stream_;
    arena_->leased = true;
    arena_->tied |= capturing;
  }
  std::multimap<size_t, void*>& idle = arena_->idle;
  if (const auto fit = idle.lower_bound(bytes); fit != idle.end()) {
    return arena_->taken.insert(idle.extract(fit))->second;
  }
  // Doubling keeps the outgrown blocks from adding up to more than the newest.
  if (!idle.empty()) bytes = std::max(bytes, 2 * idle.rbegin()->first);
  return arena_->taken.emplace(bytes, pool_.allocator_->Allocate(bytes))->second;
}

const void* ScratchPool::Lease::Rearranged(size_t bytes, const std::function<void(void*)>& fill) {
  if (pool_.has_constant_weight_ && bytes > 0) {
    const std::lock_guard lock(pool_.mutex_);
    if (!pool_.is_weight_ready_ && !IsCapturing(stream_)) {
      if (!pool_.kept_weight_) pool_.kept_weight_ = pool_.allocator_->Allocate(bytes);
      fill(pool_.kept_weight_);
      Check(cudaStreamSynchronize(stream_));  // Other streams will read it.
      pool_.is_weight_ready_ = true;
    }
    if (pool_.is_weight_ready_) return pool_.kept_weight_;
  }
  void* fresh = Take(bytes);
  fill(fresh);
  return fresh;
}

ScratchPool::Lease::~Lease() {
  if (!arena_) return;
  arena_->idle.merge(arena_->taken);
  if (!arena_->tied) arena_->tied = cudaEventRecord(arena_->done, stream_) != cudaSuccess;
  const std::lock_guard lock(pool_.mutex_);
  arena_->leased = false;
}

}  // namespace detops::cuda
