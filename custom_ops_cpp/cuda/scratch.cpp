#include "cuda/scratch.h"

#include <algorithm>

#include "cuda/status.h"

namespace detops::cuda {

ScratchPool::~ScratchPool() {
  for (const Shelf& shelf : shelves_) {
    if (!shelf.tied) cudaEventSynchronize(shelf.done);
    cudaEventDestroy(shelf.done);
    for (const auto& [bytes, data] : shelf.idle) allocator_->Free(data);
  }
}

// The runtime may make a stream for every thread that calls it, so shelves have to pass between streams.
ScratchPool::Shelf& ScratchPool::ShelfFor(cudaStream_t stream, bool capturing) {
  const bool is_one_stream = stream != cudaStreamPerThread || capturing;
  for (Shelf& shelf : shelves_) {
    if (!shelf.leased && shelf.stream == stream && is_one_stream) return shelf;
  }
  for (Shelf& shelf : shelves_) {
    // A query would break the capture.
    if (!shelf.leased && !shelf.tied && !capturing && cudaEventQuery(shelf.done) == cudaSuccess) return shelf;
  }
  cudaEvent_t done;
  Check(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  return shelves_.emplace_back(Shelf{{}, {}, stream, done});
}

void* ScratchPool::Lease::Take(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (!shelf_) {
    const bool capturing = IsCapturing(stream_);
    const std::lock_guard lock(pool_.mutex_);
    shelf_ = &pool_.ShelfFor(stream_, capturing);
    shelf_->stream = stream_, shelf_->leased = true, shelf_->tied |= capturing;
  }
  std::multimap<size_t, void*>& idle = shelf_->idle;
  if (const auto fit = idle.lower_bound(bytes); fit != idle.end())
    return shelf_->taken.insert(idle.extract(fit))->second;
  // Doubling keeps the outgrown blocks from adding up to more than the newest.
  if (!idle.empty()) bytes = std::max(bytes, 2 * idle.rbegin()->first);
  return shelf_->taken.emplace(bytes, pool_.allocator_->Allocate(bytes))->second;
}

ScratchPool::Lease::~Lease() {
  if (!shelf_) return;
  shelf_->idle.merge(shelf_->taken);
  if (!shelf_->tied) shelf_->tied = cudaEventRecord(shelf_->done, stream_) != cudaSuccess;
  const std::lock_guard lock(pool_.mutex_);
  shelf_->leased = false;
}

}  // namespace detops::cuda
