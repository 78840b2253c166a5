#include "cpu/box_tree.h"

#include <algorithm>

#include "cpu/context.h"

namespace detops::cpu {
namespace {

struct Centre {
  uint32_t x, y, candidate;
};

// Splits the boxes, across and down in turn, until each part is one leaf. The first part is a power of two,
// so that the leaves under one node are neighbours too.
void SortIntoLeaves(Centre* centres, size_t count, bool across) {
  if (count <= kBlock) {  // Within a leaf, the first lane then wins a tie.
    std::sort(centres, centres + count,
              [](const Centre& a, const Centre& b) { return a.candidate < b.candidate; });
    return;
  }
  size_t first = kBlock;
  while (2 * first < count) first *= 2;
  std::nth_element(centres, centres + first, centres + count,
                   [across](const Centre& a, const Centre& b) { return across ? a.x < b.x : a.y < b.y; });
  SortIntoLeaves(centres, first, !across);
  SortIntoLeaves(centres + first, count - first, !across);
}

Box Union(const Box& a, const Box& b) {
  return {Min(a.x1, b.x1), Min(a.y1, b.y1), Max(a.x2, b.x2), Max(a.y2, b.y2)};
}

}  // namespace

BoxTree::BoxTree(const std::vector<Box>& bounds, const std::vector<float>& scores)
    : slots_(scores.size()),
      candidates_(RoundUp(std::max<size_t>(scores.size(), 1), kBlock)),
      scores_(candidates_.size(), -INFINITY) {
  std::vector<Centre> centres(scores.size());
  for (uint32_t i = 0; i < centres.size(); ++i) {
    centres[i] = {RankOf(bounds[i].x1 + bounds[i].x2), RankOf(bounds[i].y1 + bounds[i].y2), i};
  }
  SortIntoLeaves(centres.data(), centres.size(), true);

  std::vector<Box> unions(leaves(), NoBox());
  for (uint32_t slot = 0; slot < centres.size(); ++slot) {
    const uint32_t candidate = centres[slot].candidate;
    slots_[candidate] = slot;
    candidates_[slot] = candidate;
    scores_[slot] = scores[candidate];
    unions[slot / kBlock] = Union(unions[slot / kBlock], bounds[candidate]);
  }
  do {
    Level& level = levels_.emplace_back();
    level.best.resize(RoundUp(unions.size(), kBlock), kNobody);
    std::vector<Box> above(level.best.size() / kBlock, NoBox());
    for (size_t node = 0; node < unions.size(); ++node) {
      level.bounds.Append(unions[node], 0);
      above[node / kBlock] = Union(above[node / kBlock], unions[node]);
      Refresh(levels_.size() - 1, node);
    }
    unions = std::move(above);
  } while (unions.size() > 1);
}

bool BoxTree::Pop(Candidate& best) {
  best = BestOfGroup(levels_.size() - 1, 0);
  if (!(best < kNobody)) return false;
  size_t node = slots_[best.index()];
  scores_[node] = -INFINITY;
  for (size_t level = 0; level < levels_.size(); ++level) Refresh(level, node /= kBlock);
  return true;
}

Candidate BoxTree::BestOfGroup(size_t level, size_t group) const {
  uint64_t best = kNobody.key;
  for (int i = 0; i < kBlock; ++i) best = Min(best, levels_[level].best[group * kBlock + i].key);
  return {best};
}

void BoxTree::Refresh(size_t level, size_t node) {
  if (level > 0) {
    levels_[level].best[node] = BestOfGroup(level - 1, node);
    return;
  }
  const size_t slot = node * kBlock + simd_.BestLane(&scores_[node * kBlock]);
  levels_[0].best[node] =
      scores_[slot] == -INFINITY ? kNobody : Candidate::Of(RankOf(scores_[slot]), candidates_[slot]);
}

}  // namespace detops::cpu
