// Candidates whose scores change while the best are taken out, as in Soft-NMS.
//
// Neighbours share a leaf of kBlock slots, and each node of the tree above has kBlock children. A node knows
// the bounds of its boxes and the best of them. So a step visits only the leaves that a box touches, and time
// grows with the crowding, not with the square of the count.
#pragma once

#include <vector>

#include "core/order.h"
#include "cpu/suppressors.h"

namespace detops::cpu {

class BoxTree {
 public:
  // Candidates are known by their position in these.
  BoxTree(const std::vector<Box>& bounds, const std::vector<float>& scores);

  size_t leaves() const { return scores_.size() / kBlock; }
  size_t SlotOf(size_t candidate) const { return slots_[candidate]; }

  // Takes out the best candidate. False if none is left.
  bool Pop(Candidate& best);

  // Calls `update(leaf, scores)` on each leaf that has a candidate and touches the box. A score that it sets
  // to minus infinity drops out.
  template <class Update>
  void UpdateNear(const Box& box, const Update& update) {
    if (box.x1 <= box.x2) Descend(levels_.size() - 1, 0, box, update);
  }

 private:
  static constexpr Candidate kNobody{UINT64_MAX};

  // Whole groups of kBlock nodes. The first level has a node for each leaf, and the last has one group.
  struct Level {
    BoxList bounds;
    std::vector<Candidate> best;
  };

  template <class Update>
  void Descend(size_t level, size_t group, const Box& box, const Update& update) {
    for (uint32_t near = simd_.TouchedLanes(box, levels_[level].bounds.blocks()[group]); near;
         near &= near - 1) {
      const size_t node = group * kBlock + __builtin_ctz(near);
      if (!(levels_[level].best[node] < kNobody)) continue;
      if (level == 0) {
        update(node, &scores_[node * kBlock]);
      } else {
        Descend(level - 1, node, box, update);
      }
      Refresh(level, node);
    }
  }

  Candidate BestOfGroup(size_t level, size_t group) const;
  void Refresh(size_t level, size_t node);

  const SimdKernels& simd_ = Simd();
  std::vector<uint32_t> slots_, candidates_;  // Each is the other's inverse.
  std::vector<float> scores_;                 // By slot.
  std::vector<Level> levels_;
};

}  // namespace detops::cpu
