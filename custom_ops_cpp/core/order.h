// The order of candidates on every device: by descending score, then by ascending index.
#pragma once

#include "core/math.h"

namespace detops {

// Turns a score into a whole number that is lower for a better score. Both zeros rank alike, and NaN last.
//
// The bits of a float grow with its magnitude. So those of a negative score already are a rank, and a large
// one thanks to the sign bit, and those of a positive score only need reversing.
DETOPS_INLINE uint32_t RankOf(float score) {
  const uint32_t bits = BitCast<uint32_t>(score + 0.0f);  // The sum turns -0 into 0.
  const bool negative = bits >> 31;
  const uint32_t rank = negative ? bits : kFloatMagnitudeBits - bits;
  return score == score ? rank : UINT32_MAX;
}

DETOPS_INLINE float ScoreOf(uint32_t rank) {
  const bool negative = rank >> 31;
  return BitCast<float>(negative ? rank : kFloatMagnitudeBits - rank);
}

// The last rank of the scores above `threshold`. No score is above NaN.
DETOPS_INLINE uint32_t LastRankAbove(float threshold) {
  return threshold == threshold ? RankOf(threshold) - 1 : 0;
}

constexpr uint32_t kLastRankOfNumbers = 0xff800000;  // That of minus infinity.

// A rank and an index in one number, so that one comparison orders by both.
struct Candidate {
  uint64_t key;

  DETOPS_INLINE static Candidate Of(uint32_t rank, uint32_t index) { return {uint64_t{rank} << 32 | index}; }
  DETOPS_INLINE uint32_t rank() const { return static_cast<uint32_t>(key >> 32); }
  DETOPS_INLINE uint32_t index() const { return static_cast<uint32_t>(key); }
  DETOPS_INLINE float score() const { return ScoreOf(rank()); }
  DETOPS_INLINE bool operator<(Candidate other) const { return key < other.key; }
};

}  // namespace detops
