// The thresholds of BipartiteMatch and MineHardExamples, for every device.
#pragma once

#include "core/order.h"

namespace detops {

constexpr float kLeastSimilarity = 1e-6f;

// From this many rows on, Paddle uses another algorithm, in which any positive similarity can match.
constexpr int64_t kManyRows = 130;

// The rank of the least similarity that can match.
DETOPS_INLINE uint32_t LastRankToMatch(int64_t rows) {
  return rows < kManyRows ? RankOf(kLeastSimilarity) : LastRankAbove(0);
}

DETOPS_INLINE int64_t NegativesWanted(int64_t positives, float ratio) {
  constexpr float kMoreThanAnyTensor = 0x1p31f;  // Keeps the conversion in range.
  return static_cast<int64_t>(Min(static_cast<float>(positives) * ratio, kMoreThanAnyTensor));
}

}  // namespace detops
