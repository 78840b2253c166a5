#include "cpu/weight_cache.h"

#include <string_view>
#include <tuple>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace detops::cpu {
namespace {

// A detector's head runs the same weights on every level, through a node for each. They share one copy.
class SharedWeights {
 public:
  PackedWeights Get(const Tensor& weight, PackedForm form, const std::function<Buffer<float>()>& pack) {
    // The address alone won't do: a session that is closing may already have freed its tensors.
    const std::string_view bytes(static_cast<const char*>(weight.data), weight.size() * sizeof(float));
    const Key key{reinterpret_cast<uintptr_t>(weight.data), std::hash<std::string_view>()(bytes),
                  weight.shape, form};
    if (PackedWeights found = Find(key)) return found;
    const PackedWeights packed = std::make_shared<const Buffer<float>>(pack());
    const std::lock_guard lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = entry->second.expired() ? entries_.erase(entry) : std::next(entry);
    }
    entries_[key] = packed;
    return packed;
  }

 private:
  using Key = std::tuple<uintptr_t, size_t, Shape, PackedForm>;

  PackedWeights Find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? nullptr : entry->second.lock();
  }

  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Buffer<float>>> entries_;
};

}  // namespace

Buffer<float> AllocateWeights(size_t count) {
  Buffer<float> weights(count);
#ifdef __linux__
  // Streaming through small pages keeps missing their translations. This is advice, so it may be refused.
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t begin =
      (reinterpret_cast<uintptr_t>(weights.data()) + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = reinterpret_cast<uintptr_t>(weights.data() + count) / kHugePage * kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
  return weights;
}

PackedWeights WeightCache::Get(const Tensor& weight, PackedForm form,
                               const std::function<Buffer<float>()>& pack) const {
  if (!is_constant_) return std::make_shared<const Buffer<float>>(pack());
  static SharedWeights shared;
  const std::lock_guard lock(mutex_);
  PackedWeights& kept = forms_[form];
  if (!kept) kept = shared.Get(weight, form, pack);
  return kept;
}

}  // namespace detops::cpu
