// Routes a box to a level of a feature pyramid.
#pragma once

#include "core/boxes.h"
#include "core/limits.h"

namespace detops {

// The level formula as the areas at which the level steps up. No device then needs a logarithm, which each
// would round differently. Small enough to be a CUDA kernel's argument.
struct LevelRouter {
  int steps;
  float offset;
  bool signed_area;
  float step_areas[kMaxListLength];

  // The box's level, counted from the lowest.
  DETOPS_INLINE int LevelOf(const Box& box) const {
    const float area = signed_area ? SignedArea(box, offset) : Area(box, offset);
    int level = 0;
    for (int i = 0; i < steps; ++i) level += area >= step_areas[i];
    return level;
  }
};

struct LevelFormula {
  int min_level, levels, refer_level;
  float refer_scale;
  bool pixel_offset, torchvision;
};

LevelRouter RouterFor(const LevelFormula& formula);

}  // namespace detops
