#include "core/levels.h"

namespace detops {
namespace {

// Both frameworks add this, in different places, so that rounding doesn't drop a box at a step by one level.
constexpr float kEpsilon = 1e-6f;

float LevelOfArea(const LevelFormula& formula, float area) {
  const float size = std::sqrt(area) / formula.refer_scale;
  const float refer = static_cast<float>(formula.refer_level);
  return formula.torchvision ? refer + std::log2(size) + kEpsilon : std::log2(size + kEpsilon) + refer;
}

}  // namespace

LevelRouter RouterFor(const LevelFormula& formula) {
  LevelRouter router{formula.levels - 1, formula.pixel_offset ? 1.0f : 0.0f, formula.torchvision, {}};
  for (int step = 0; step < router.steps; ++step) {
    // Bisects for the least area of the next level. Positive floats order as their bits do.
    uint32_t low = 0, high = BitCast<uint32_t>(INFINITY);
    while (low < high) {
      const uint32_t middle = (low + high) / 2;
      if (LevelOfArea(formula, BitCast<float>(middle)) >= static_cast<float>(formula.min_level + step + 1)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    router.step_areas[step] = BitCast<float>(low);
  }
  return router;
}

}  // namespace detops
