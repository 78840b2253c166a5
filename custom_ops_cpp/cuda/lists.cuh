// Many lists of keys, such as the candidates of each class of each image, handled by one launch.
//
// Only the device knows how long a list is. The host knows a bound, and sizes memory and grids by that.
#pragma once

#include "core/order.h"
#include "cuda/rows.cuh"

namespace detops::cuda {

// Stands for no key. It sorts last, and no candidate has it.
constexpr uint64_t kNoKey = UINT64_MAX;

// Each image has `groups` lists, with room for `width` items for each of its rows.
struct Layout {
  Rows rows;
  int groups, width;
  int longest;  // No list has more items.

  static Layout Of(const Rows& rows, int groups = 1, int width = 1);
  static Layout Even(int64_t lists, int64_t longest) { return Of(Rows::Even(lists, longest)); }

  // For the same lists, if none has more than `most` items. It may take less memory.
  Layout Trimmed(int64_t most) const;

  int count() const { return rows.images * groups; }
  int64_t slots() const { return int64_t{rows.total} * groups * width; }
  __device__ int room(int list) const { return rows.size(list / groups) * width; }
  __device__ int begin(int list) const {
    return rows.begin(list / groups) * groups * width + list % groups * room(list);
  }
};

struct Lists {
  Layout layout;
  uint64_t* keys = nullptr;        // Those of one list all differ.
  const int32_t* sizes = nullptr;  // If null, the lists are full.

  __device__ int size(int list) const { return Min(sizes ? sizes[list] : layout.room(list), layout.longest); }
  __device__ uint64_t* operator[](int list) const { return keys + layout.begin(list); }
};

// Full lists, with keys yet to be written.
inline Lists NewLists(Context& context, const Layout& layout) {
  return {layout, context.Scratch<uint64_t>(layout.slots())};
}

// Sorts each list, and cuts it to its first `keep` keys.
Lists Sorted(Context& context, const Lists& lists, int64_t keep = INT32_MAX);

// How many blocks share a list, if each takes `items` at a time.
int BlocksPerList(const Layout& layout, int items);

// A block's list, and its stretch of `items` at a time.
struct ListSlice {
  int list;
  int64_t first, step;

  __device__ ListSlice(int blocks_per_list, int items)
      : list(Block() / blocks_per_list),
        first(int64_t{Block() % blocks_per_list} * items),
        step(int64_t{blocks_per_list} * items) {}
};

template <int kLanes, class Body>
__global__ void ForEachItemKernel(Lists lists, int blocks_per_list, Body body) {
  const ListSlice slice(blocks_per_list, kThreads / kLanes);
  const int size = lists.size(slice.list);
  for (int64_t i = slice.first + Thread() / kLanes; i < size; i += slice.step) {
    body(slice.list, static_cast<int>(i));
  }
}

// Calls `body(list, position)` for each item, in one thread or, with kWarp, in all lanes of a warp.
template <int kLanes = 1, class Body>
void ForEachItem(Context& context, const Lists& lists, const Body& body) {
  const int blocks = BlocksPerList(lists.layout, kThreads / kLanes);
  Launch(context, ForEachItemKernel<kLanes, Body>, {int64_t{lists.layout.count()} * blocks}, lists, blocks,
         body);
}

template <class KeyOf>
__global__ void CollectKernel(Lists from, int blocks_per_list, int merged, Lists to, int32_t* sizes,
                              KeyOf key_of) {
  const ListSlice slice(blocks_per_list, kThreads);
  const int size = from.size(slice.list), target = slice.list / merged;
  for (int64_t i = slice.first + Thread(); i - Lane() < size; i += slice.step) {
    const uint64_t key = i < size ? key_of(slice.list, static_cast<int>(i)) : kNoKey;
    const unsigned found = __ballot_sync(kAllLanes, key != kNoKey);
    if (!found) continue;
    const int first = __shfl_sync(kAllLanes, Lane() == 0 ? atomicAdd(sizes + target, __popc(found)) : 0, 0);
    if (key != kNoKey) to[target][first + __popc(found & ((1u << Lane()) - 1))] = key;
  }
}

// New lists of `key_of(list, position)` for the items of `from`, in no order and without kNoKey. If `layout`
// has fewer lists, each takes that many neighbours.
template <class KeyOf>
Lists Collect(Context& context, const Lists& from, const Layout& layout, const KeyOf& key_of) {
  int32_t* sizes = context.Zeros(layout.count());
  const Lists to{layout, context.Scratch<uint64_t>(layout.slots()), sizes};
  const int blocks = BlocksPerList(from.layout, kThreads);
  Launch(context, CollectKernel<KeyOf>, {int64_t{from.layout.count()} * blocks}, from, blocks,
         from.layout.count() / std::max(layout.count(), 1), to, sizes, key_of);
  return to;
}

// The key of a score, unless it ranks after `last_rank`.
__device__ inline uint64_t KeyUpTo(uint32_t last_rank, float score, int index) {
  const uint32_t rank = RankOf(score);
  return rank <= last_rank ? Candidate::Of(rank, index).key : kNoKey;
}

__device__ inline int IndexOf(uint64_t key) { return static_cast<int>(Candidate{key}.index()); }

}  // namespace detops::cuda
