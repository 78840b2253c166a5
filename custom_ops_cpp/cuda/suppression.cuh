// NMS on many sorted lists at once, resolved on the device.
#pragma once

#include "core/rotated.h"
#include "cuda/lists.cuh"

namespace detops::cuda {

// Keys, best first, and the box of each. Here a list may hold kNoKey, for a candidate that is already
// dropped.
struct CandidateBoxes {
  Lists lists;
  AlignedBox* boxes;

  __device__ AlignedBox* BoxesOf(int list) const { return boxes + lists.layout.begin(list); }
};

// Stores a box beside each key. `box_of(list, key)` gives a key's box, and may change the key.
template <class BoxOfKey>
CandidateBoxes WithBoxes(Context& context, const Lists& sorted, const BoxOfKey& box_of) {
  const Layout layout = sorted.layout.Trimmed(sorted.layout.longest);
  const CandidateBoxes candidates{{layout, context.Scratch<uint64_t>(layout.slots()), sorted.sizes},
                                  context.Scratch<AlignedBox>(layout.slots())};
  ForEachItem(context, sorted, [=] __device__(int list, int i) {
    uint64_t key = sorted[list][i];
    candidates.BoxesOf(list)[i].box = box_of(list, key);
    candidates.lists[list][i] = key;
  });
  return candidates;
}

// A key's index is the row of its points, and its box is their bounds.
struct Polygons {
  Floats points;
  int coordinates = 0;  // 0 for plain boxes.

  __device__ void Load(int row, float* to) const {
    for (int i = 0; i < coordinates; ++i) to[i] = points[row * coordinates + i];
  }
};

struct GreedyRule {
  OverlapRule overlap;
  float eta = 1;
  int limit = INT32_MAX;   // A list stops when it has kept this many.
  bool suppresses = true;  // If not, only kNoKey is removed.
  Polygons polygons = {};
  const RotatedBox* rotated =
      nullptr;  // If given, a key's index is a row of these, and its box is their bounds.
};

// Moves the survivors of each list to its front, and returns them.
CandidateBoxes SuppressGreedily(Context& context, const CandidateBoxes& candidates, const GreedyRule& rule);

struct DecayRule {
  float offset, sigma;
  bool gaussian;
  float post_threshold;
};

// MatrixNms. Puts each key's new score into it, or makes it kNoKey.
void DecayScores(Context& context, const CandidateBoxes& candidates, const DecayRule& rule);

}  // namespace detops::cuda
