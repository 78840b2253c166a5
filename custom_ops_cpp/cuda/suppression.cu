// Greedy NMS keeps a candidate unless a better one that was kept overlaps it too much. Each decision depends
// on those before it, but the overlaps do not, so they are what runs in parallel.
//
// Each list has a block, which takes kChunk candidates at a time: it tests them against the boxes that it
// has kept, then against each other into a bit mask in shared memory, and one warp resolves that mask. Memory
// is linear in the candidates, so they need no cap, and a list stops as soon as it has kept enough.
//
// One block is too slow for a long list. That is resolved a window at a time, and in between the whole device
// strikes out the later candidates that the window's survivors suppress.
#include "core/polygons.h"
#include "cuda/suppression.cuh"

namespace detops::cuda {
namespace {

constexpr int kChunk = 256;
constexpr int kWords = kChunk / kWarp;
constexpr int kWindow = 1024;

struct Chunk {
  AlignedBox boxes[kChunk];
  uint64_t keys[kChunk];
  unsigned alive[kWords];
  unsigned suppressors[kWords][kChunk];  // For each candidate, the better ones that would suppress it.
};

struct BoxTest {
  __device__ bool Suppresses(const OverlapRule& rule, const AlignedBox& candidate, const uint64_t&,
                             const AlignedBox& better, const uint64_t&) const {
    const Box a = candidate.box, b = better.box;
    if (rule.threshold >= 0 && Apart(a, b)) return false;  // Most pairs are, and this spares them a division.
    return rule.Suppresses(a, rule.AreaOf(a), b, rule.AreaOf(b));
  }
};

__device__ __noinline__ float IouOfRows(Polygons polygons, int row_a, int row_b) {
  float a[kMaxPolygonCoordinates], b[kMaxPolygonCoordinates];
  polygons.Load(row_a, a);
  polygons.Load(row_b, b);
  return PolygonIou(a, b, polygons.coordinates);
}

struct PolygonTest {
  Polygons polygons;

  __device__ bool Suppresses(const OverlapRule& rule, const AlignedBox& candidate, const uint64_t& key,
                             const AlignedBox& better, const uint64_t& better_key) const {
    const bool apart = Apart(candidate.box, better.box);
    return (apart ? 0 : IouOfRows(polygons, IndexOf(key), IndexOf(better_key))) > rule.threshold;
  }
};

struct RotatedTest {
  const RotatedBox* rows;

  __device__ bool Suppresses(const OverlapRule& rule, const AlignedBox& candidate, const uint64_t& key,
                             const AlignedBox& better, const uint64_t& better_key) const {
    if (Apart(candidate.box, better.box)) return false;
    const RotatedPair<float> pair(rows[IndexOf(better_key)], rows[IndexOf(key)]);
    return pair.Overlaps() && pair.Iou() > rule.threshold;
  }
};

__host__ __device__ bool Shrinks(const OverlapRule& overlap, float eta) {
  OverlapRule next = overlap;
  next.Shrink(eta);
  return next.threshold != overlap.threshold;
}

__device__ bool IsAlive(const Chunk& chunk, int i) { return (chunk.alive[i / kWarp] >> (i % kWarp)) & 1; }

__device__ int AliveBefore(const Chunk& chunk, int end) {
  int count = 0;
  for (int word = 0; word < end / kWarp; ++word) count += __popc(chunk.alive[word]);
  return end % kWarp == 0 ? count : count + __popc(chunk.alive[end / kWarp] << (kWarp - end % kWarp));
}

template <class OverlapTest>
__device__ void FindSuppressors(Chunk& chunk, const OverlapTest& test, const OverlapRule& overlap) {
  const int own = Thread() % kChunk;
  if (!IsAlive(chunk, own)) return;
  const AlignedBox box = chunk.boxes[own];
  for (int word = Thread() / kChunk; word <= own / kWarp; word += BlockSize() / kChunk) {
    unsigned suppressors = 0;
    for (unsigned rest = chunk.alive[word]; rest; rest &= rest - 1) {
      const int bit = __ffs(rest) - 1;
      const int other = word * kWarp + bit;
      if (other >= own) break;
      if (test.Suppresses(overlap, box, chunk.keys[own], chunk.boxes[other], chunk.keys[other])) {
        suppressors |= 1u << bit;
      }
    }
    chunk.suppressors[word][own] = suppressors;
  }
}

// Decides, in one warp, which candidates stay alive. Within a word, each round settles at least the next
// candidate, and usually all.
__device__ void ResolveChunk(Chunk& chunk, int size) {
  for (int word = 0; word * kWarp < size; ++word) {
    const int own = word * kWarp + Lane();
    bool alive = IsAlive(chunk, own);
    for (int earlier = 0; alive && earlier < word; ++earlier) {
      alive = !(chunk.suppressors[earlier][own] & chunk.alive[earlier]);
    }
    const unsigned suppressors = alive ? chunk.suppressors[word][own] : 0;
    unsigned kept = 0, before;
    do {
      before = kept;
      kept = __ballot_sync(kAllLanes, alive && !(suppressors & before));
    } while (kept != before);
    __syncwarp();
    if (Lane() == 0) chunk.alive[word] = kept;
    __syncwarp();
  }
}

// For each list, how many boxes were kept before the last window, and after it.
struct Progress {
  int32_t *before, *kept;
};

template <class OverlapTest>
__global__ void __launch_bounds__(kMaxThreads)
    ResolveWindow(CandidateBoxes candidates, GreedyRule rule, OverlapTest test, int begin, int end,
                  Progress progress) {
  Chunk& chunk = Shared<Chunk>();
  const int list = Block(), own = Thread() % kChunk;
  uint64_t* keys = candidates.lists[list];
  AlignedBox* boxes = candidates.BoxesOf(list);
  end = Min(end, candidates.lists.size(list));
  const int kept_before = begin == 0 ? 0 : progress.kept[list];
  int kept = kept_before;
  for (int next = begin; next < end && kept < rule.limit;) {
    // While each survivor changes the threshold, a chunk ends at its first.
    const bool shrinks = rule.suppresses && Shrinks(rule.overlap, rule.eta);
    int size = Min(shrinks ? kWarp : kChunk, end - next);
    const uint64_t key = own < size ? keys[next + own] : kNoKey;
    const AlignedBox box = own < size ? boxes[next + own] : AlignedBox{};
    if (Thread() < kChunk) {
      chunk.keys[own] = key;
      chunk.boxes[own] = box;
    }
    if (Thread() < kWords) chunk.alive[Thread()] = kAllLanes;
    __syncthreads();

    bool alive = key != kNoKey;
    for (int i = kept_before + Thread() / kChunk; rule.suppresses && alive && i < kept;
         i += BlockSize() / kChunk) {
      alive = !test.Suppresses(rule.overlap, box, key, boxes[i], keys[i]);
    }
    const unsigned survivors = __ballot_sync(kAllLanes, alive);
    if (Lane() == 0) atomicAnd(&chunk.alive[own / kWarp], survivors);
    __syncthreads();

    if (shrinks) {
      if (chunk.alive[0]) {
        size = __ffs(chunk.alive[0]);
        rule.overlap.Shrink(rule.eta);
      }
    } else if (rule.suppresses) {
      FindSuppressors(chunk, test, rule.overlap);
      __syncthreads();
      if (Thread() < kWarp) ResolveChunk(chunk, size);
      __syncthreads();
    }

    if (Thread() < size && IsAlive(chunk, own)) {
      const int place = kept + AliveBefore(chunk, own);
      keys[place] = key;
      boxes[place] = box;
    }
    kept += AliveBefore(chunk, size);
    next += size;
    __syncthreads();
  }
  __syncthreads();
  if (Thread() == 0) {
    progress.before[list] = kept_before;
    progress.kept[list] = Min(kept, rule.limit);
  }
}

template <class OverlapTest>
void SuppressLaterCandidates(Context& context, const CandidateBoxes& candidates, const GreedyRule& rule,
                             OverlapTest test, int first, Progress progress) {
  const OverlapRule overlap = rule.overlap;
  const int limit = rule.limit;
  ForEachItem<kWarp>(context, candidates.lists, [=] __device__(int list, int i) {
    if (i < first || progress.kept[list] >= limit) return;
    uint64_t& key = candidates.lists[list][i];
    const AlignedBox* boxes = candidates.BoxesOf(list);
    const AlignedBox box = boxes[i];
    const int end = key == kNoKey ? 0 : progress.kept[list];
    bool struck = false;
    for (int k = progress.before[list] + Lane(); !struck && k < end; k += kWarp) {
      struck = test.Suppresses(overlap, box, key, boxes[k], candidates.lists[list][k]);
    }
    if (__any_sync(kAllLanes, struck) && Lane() == 0) key = kNoKey;
  });
}

// Windows cost launches even where the lists turn out short, so they are only for lists that may keep many.
bool UsesWindows(const Layout& layout, const GreedyRule& rule) {
  constexpr int kFewLists = 16;
  return rule.suppresses && !Shrinks(rule.overlap, rule.eta) &&
         rule.limit > (layout.count() <= kFewLists ? kChunk : kWindow);
}

template <class OverlapTest>
void ResolveLists(Context& context, const CandidateBoxes& candidates, const GreedyRule& rule,
                  OverlapTest test, Progress progress) {
  const Layout& layout = candidates.lists.layout;
  const Grid grid{layout.count(), layout.longest <= kChunk ? kChunk : kMaxThreads, sizeof(Chunk)};
  const int window = UsesWindows(layout, rule) ? kWindow : layout.longest;
  for (int begin = 0, end;; begin = end) {
    // Later windows have been thinned out, so each may be a quarter as long as all before it.
    end = begin + std::min(layout.longest - begin, std::max(window, begin / 4));
    Launch(context, ResolveWindow<OverlapTest>, grid, candidates, rule, test, begin, end, progress);
    if (end == layout.longest) break;
    SuppressLaterCandidates(context, candidates, rule, test, end, progress);
  }
}

__device__ float IouOf(const Box& box, const Box& better, float offset) {
  return Apart(box, better) ? 0 : Iou(box, Area(box, offset), better, Area(better, offset), offset);
}

}  // namespace

CandidateBoxes SuppressGreedily(Context& context, const CandidateBoxes& candidates, const GreedyRule& rule) {
  const Layout& layout = candidates.lists.layout;
  const Progress progress{context.Scratch<int32_t>(layout.count()), context.Scratch<int32_t>(layout.count())};
  if (rule.polygons.coordinates > 0) {
    ResolveLists(context, candidates, rule, PolygonTest{rule.polygons}, progress);
  } else if (rule.rotated) {
    ResolveLists(context, candidates, rule, RotatedTest{rule.rotated}, progress);
  } else {
    ResolveLists(context, candidates, rule, BoxTest{}, progress);
  }
  CandidateBoxes survivors = candidates;
  survivors.lists.sizes = progress.kept;
  survivors.lists.layout.longest = std::min(layout.longest, rule.limit);
  return survivors;
}

void DecayScores(Context& context, const CandidateBoxes& candidates, const DecayRule& rule) {
  const Lists lists = candidates.lists;
  float* largest_ious = context.Scratch<float>(lists.layout.slots());
  ForEachItem<kWarp>(context, lists, [=] __device__(int list, int i) {
    const AlignedBox* boxes = candidates.BoxesOf(list);
    const AlignedBox own = boxes[i];
    float largest = 0;
    for (int k = Lane(); k < i; k += kWarp) {
      largest = Max(largest, IouOf(own.box, AlignedBox(boxes[k]).box, rule.offset));
    }
    largest = ReduceWarp(largest, [](float a, float b) { return Max(a, b); });
    if (Lane() == 0) largest_ious[lists.layout.begin(list) + i] = largest;
  });
  ForEachItem<kWarp>(context, lists, [=] __device__(int list, int i) {
    const AlignedBox* boxes = candidates.BoxesOf(list);
    const float* compensations = largest_ious + lists.layout.begin(list);
    const AlignedBox own = boxes[i];
    float least = rule.gaussian ? 0 : 1;
    for (int k = Lane(); k < i; k += kWarp) {
      const float iou = IouOf(own.box, AlignedBox(boxes[k]).box, rule.offset);
      least = Min(least, MatrixDecay(iou, compensations[k], rule.gaussian, rule.sigma));
    }
    least = ReduceWarp(least, [](float a, float b) { return Min(a, b); });
    if (Lane() != 0) return;
    const Candidate old{lists[list][i]};
    const float score = (rule.gaussian ? Exp(least) : least) * old.score();
    lists[list][i] = score > rule.post_threshold ? Candidate::Of(RankOf(score), old.index()).key : kNoKey;
  });
}

}  // namespace detops::cuda
