// The order of candidates on every device: by descending score, then by ascending index.
#pragma once

#include "core/math.h"

namespace detops {

// A better score has a lower rank. Both zeros rank alike, and NaN ranks last.
DETOPS_INLINE uint32_t RankOf(float score) {
  const uint32_t bits = BitCast<uint32_t>(score + 0.0f);
  return score != score ? UINT32_MAX : bits >> 31 ? bits : 0x7fffffff - bits;
}

DETOPS_INLINE float ScoreOf(uint32_t rank) { return BitCast<float>(rank >> 31 ? rank : 0x7fffffff - rank); }

// The last rank of the scores above `threshold`. No score is above NaN.
DETOPS_INLINE uint32_t LastRankAbove(float threshold) {
  return threshold == threshold ? RankOf(threshold) - 1 : 0;
}

constexpr uint32_t kLastRankOfNumbers = 0xff800000;  // That of minus infinity.

struct Candidate {
  uint64_t key;

  DETOPS_INLINE static Candidate Of(uint32_t rank, uint32_t index) { return {uint64_t{rank} << 32 | index}; }
  DETOPS_INLINE uint32_t rank() const { return static_cast<uint32_t>(key >> 32); }
  DETOPS_INLINE uint32_t index() const { return static_cast<uint32_t>(key); }
  DETOPS_INLINE float score() const { return ScoreOf(rank()); }
  DETOPS_INLINE bool operator<(Candidate other) const { return key < other.key; }
};

}  // namespace detops
