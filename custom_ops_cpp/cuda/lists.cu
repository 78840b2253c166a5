// A block sorts each tile of a list in shared memory. Then runs are merged kWays at a time, each key finding
// its own place. Keys past `keep` are left behind at every step, which makes this a selection too.
#include "cuda/lists.cuh"

namespace detops::cuda {
namespace {

constexpr int kTile = 2 * kMaxThreads;
constexpr int kWays = 8;
constexpr int kBlocksWanted = 2048;  // Enough to fill any device.

using Tile = uint64_t[kTile];

// Merging goes to and fro between two buffers. A list starts in the one that lets it end in `keys`.
__device__ bool LiesInSpare(int64_t run, int size) {
  bool spare = false;
  for (; run < size; run *= kWays) spare = !spare;
  return spare;
}

// Sorts the first `length` keys, a power of two, with all threads of the block.
__device__ void SortBitonic(Tile& tile, int length) {
  for (int span = 2; span <= length; span *= 2) {
    for (int gap = span / 2; gap > 0; gap /= 2) {
      for (int pair = Thread(); pair < length / 2; pair += BlockSize()) {
        const int low = 2 * pair - (pair & (gap - 1));
        const uint64_t a = tile[low], b = tile[low + gap];
        if ((a > b) == ((low & span) == 0)) {
          tile[low] = b;
          tile[low + gap] = a;
        }
      }
      // Up to a gap of kWarp, a warp's pairs stay within keys of its own.
      if (gap > kWarp || (gap == 1 && span > kWarp) || (gap == 1 && span == length)) {
        __syncthreads();
      } else {
        __syncwarp();
      }
    }
  }
}

__global__ void __launch_bounds__(kMaxThreads)
    SortTiles(Lists lists, int blocks_per_list, int keep, uint64_t* spare) {
  Tile& tile = Shared<Tile>();
  const ListSlice slice(blocks_per_list, kTile);
  const int size = lists.size(slice.list);
  const uint64_t* from = lists[slice.list];
  uint64_t* to = (LiesInSpare(kTile, size) ? spare : lists.keys) + lists.layout.begin(slice.list);
  for (int64_t first = slice.first; first < size; first += slice.step) {
    const int count = static_cast<int>(Min<int64_t>(kTile, size - first));
    int length = 1;
    while (length < count) length *= 2;
    for (int i = Thread(); i < length; i += BlockSize()) tile[i] = i < count ? from[first + i] : kNoKey;
    __syncthreads();
    SortBitonic(tile, length);
    for (int i = Thread(); i < Min(count, keep); i += BlockSize()) to[first + i] = tile[i];
    __syncthreads();
  }
}

__device__ int CountBelow(const uint64_t* keys, int size, uint64_t key) {
  int low = 0;
  while (low < size) {
    const int middle = low + (size - low) / 2;
    if (keys[middle] < key) {
      low = middle + 1;
    } else {
      size = middle;
    }
  }
  return low;
}

// Merges each kWays sorted runs into one. Their length, `run`, is a power of two.
__global__ void MergeRuns(Lists lists, int blocks_per_list, int keep, uint64_t* spare, int64_t run) {
  const ListSlice slice(blocks_per_list, kThreads);
  const int size = lists.size(slice.list), begin = lists.layout.begin(slice.list);
  if (size <= run) return;
  const bool in_spare = LiesInSpare(run, size);
  const uint64_t* from = (in_spare ? spare : lists.keys) + begin;
  uint64_t* to = (in_spare ? lists.keys : spare) + begin;
  for (int64_t i = slice.first + Thread(); i < size; i += slice.step) {
    int64_t place = i & (run - 1);
    if (place >= keep) continue;
    const uint64_t key = from[i];
    const int64_t own = i - place;
    const int64_t first = i & ~(run * kWays - 1);
    const int64_t end = Min<int64_t>(first + run * kWays, size);
    for (int64_t other = first; other < end && place < keep; other += run) {
      if (other != own) {
        place += CountBelow(from + other, Min(static_cast<int>(Min(run, end - other)), keep), key);
      }
    }
    if (place < keep) to[first + place] = key;
  }
}

}  // namespace

Layout Layout::Of(const Rows& rows, int groups, int width) {
  CheckedElementCount({rows.images, groups}, "the table of images and classes");
  return {rows, groups, width, rows.most * width};
}

Layout Layout::Trimmed(int64_t most) const {
  const int length = static_cast<int>(std::min<int64_t>(most, longest));
  return int64_t{count()} * length < slots() ? Even(count(), length) : Layout{rows, groups, width, length};
}

int BlocksPerList(const Layout& layout, int items) {
  return static_cast<int>(
      std::min(CeilDiv(layout.longest, items), CeilDiv(kBlocksWanted, std::max(layout.count(), 1))));
}

Lists Sorted(Context& context, const Lists& lists, int64_t keep) {
  const Layout& layout = lists.layout;
  Lists sorted = lists;
  const int kept = static_cast<int>(std::min<int64_t>(keep, layout.longest));
  sorted.layout.longest = kept;
  if (kept == 0) return sorted;
  uint64_t* spare = context.Scratch<uint64_t>(layout.longest > kTile ? layout.slots() : 0);
  int threads = kWarp;
  while (threads < kMaxThreads && 2 * threads < layout.longest) threads *= 2;
  const int tiles = BlocksPerList(layout, kTile), blocks = BlocksPerList(layout, kThreads);
  Launch(context, SortTiles, {int64_t{layout.count()} * tiles, threads, sizeof(Tile)}, lists, tiles, kept,
         spare);
  for (int64_t run = kTile; run < layout.longest; run *= kWays) {
    Launch(context, MergeRuns, {int64_t{layout.count()} * blocks}, lists, blocks, kept, spare, run);
  }
  return sorted;
}

}  // namespace detops::cuda
