// A node's scratch memory.
//
// A kernel returns while its work is still queued. The runtime's allocator doesn't know that, and could hand
// a freed block to another stream at once. So blocks stay here, and go to later work on the same stream, or
// to another stream once the device is done with them. That also keeps them valid for a CUDA graph, and
// spares a warmed-up run any allocation.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

namespace detops::cuda {

class DeviceAllocator {
 public:
  virtual ~DeviceAllocator() = default;
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* data) = 0;
};

class ScratchPool {
  // The blocks that one run at a time uses, by size.
  struct Arena {
    std::multimap<size_t, void*> idle, taken;
    cudaStream_t stream;  // Of the last run.
    cudaEvent_t done;     // Follows that run's work.
    bool leased = false;
    bool tied = false;  // To its stream for good: a graph may use it at any time.
  };

 public:
  // For one run. It may end when all of the run's work has been queued.
  class Lease {
   public:
    Lease(ScratchPool& pool, cudaStream_t stream) : pool_(pool), stream_(stream) {}
    Lease(const Lease&) = delete;
    ~Lease();

    void* Take(size_t bytes);
    // Memory that `fill` has written: in this run or, for a constant weight, in an earlier one.
    const void* Rearranged(size_t bytes, const std::function<void(void*)>& fill);

   private:
    ScratchPool& pool_;
    const cudaStream_t stream_;
    Arena* arena_ = nullptr;
  };

  ScratchPool(std::unique_ptr<DeviceAllocator> allocator, bool has_constant_weight)
      : allocator_(std::move(allocator)), has_constant_weight_(has_constant_weight) {}
  ~ScratchPool();

 private:
  Arena& ArenaFor(cudaStream_t stream, bool capturing);

  const std::unique_ptr<DeviceAllocator> allocator_;
  const bool has_constant_weight_;
  std::mutex mutex_;
  void* kept_weight_ = nullptr;
  bool is_weight_ready_ = false;
  std::list<Arena> arenas_;
};

}  // namespace detops::cuda
