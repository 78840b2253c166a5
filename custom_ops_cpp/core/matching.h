// The thresholds of BipartiteMatch and MineHardExamples, for every device.
#pragma once

#include "core/order.h"

namespace detops {

constexpr float kLeastSimilarity = 1e-6f;

// Paddle changes its algorithm at 130 rows, and with it the least similarity that can match.
DETOPS_INLINE uint32_t LastRankToMatch(int64_t rows) {
  return rows < 130 ? RankOf(kLeastSimilarity) : LastRankAbove(0);
}

DETOPS_INLINE int64_t NegativesWanted(int64_t positives, float ratio) {
  return static_cast<int64_t>(Min(static_cast<float>(positives) * ratio, 0x1p31f));
}

}  // namespace detops
