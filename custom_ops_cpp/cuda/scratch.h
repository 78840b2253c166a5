// A node's scratch memory on one stream.
//
// A kernel returns while its work is still queued. The runtime's allocator doesn't know that, and could hand
// a freed block to another stream at once. So blocks stay here, where only later work on the same stream gets
// them. That also keeps them valid for a CUDA graph, and spares a warmed-up run any allocation.
#pragma once

#include <cstddef>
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
 public:
  struct Block {
    size_t bytes;
    void* data;
  };

  explicit ScratchPool(std::unique_ptr<DeviceAllocator> allocator) : allocator_(std::move(allocator)) {}
  ~ScratchPool();

  Block Take(size_t bytes);
  // For when all work that uses the block has been queued.
  void Return(const Block& block);

 private:
  const std::unique_ptr<DeviceAllocator> allocator_;
  std::mutex mutex_;
  std::multimap<size_t, void*> idle_;
};

}  // namespace detops::cuda
