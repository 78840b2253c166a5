// Conversions between float and the bits of a float16, rounding to nearest even.
#pragma once

#include "core/math.h"

namespace detops {

// A float16 has a sign, 5 bits of exponent biased by 15, and 10 of mantissa. A float has 8, 127 and 23.
namespace half_bits {
constexpr uint32_t kSign = 0x8000;
constexpr uint32_t kInfinity = 0x7c00;
constexpr uint32_t kNan = 0x7e00;
constexpr uint32_t kLeastNormal = 0x400;
constexpr int kDroppedBits = 23 - 10;
constexpr uint32_t kBiasGap = (127u - 15) << 23;  // In the place of a float's exponent.
}  // namespace half_bits

DETOPS_INLINE float HalfToFloat(uint16_t half) {
  using namespace half_bits;
  const uint32_t magnitude = half & (kSign - 1);
  uint32_t bits = (magnitude << kDroppedBits) + kBiasGap;
  if (magnitude >= kInfinity) bits |= kFloatInfinityBits;
  // A subnormal float16 is a multiple of 2^-24.
  if (magnitude < kLeastNormal) bits = BitCast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  return BitCast<float>(bits | ((half & kSign) << 16));
}

DETOPS_INLINE uint16_t FloatToHalf(float value) {
  using namespace half_bits;
  constexpr uint32_t kOverflowsFrom = 0x477ff000;  // The float 65520, which rounds to infinity.
  constexpr uint32_t kNormalFrom = 0x38800000;     // The float 2^-14.
  const uint32_t bits = BitCast<uint32_t>(value);
  const uint32_t magnitude = bits & kFloatMagnitudeBits;
  uint32_t half;
  if (magnitude > kFloatInfinityBits) {
    half = kNan;
  } else if (magnitude >= kOverflowsFrom) {
    half = kInfinity;
  } else if (magnitude < kNormalFrom) {
    // Adding 0.5 leaves a multiple of the smallest float16 in the low bits.
    half = BitCast<uint32_t>(BitCast<float>(magnitude) + 0.5f) - BitCast<uint32_t>(0.5f);
  } else {
    // Adding just under half of the last place, and one more if that place is odd, rounds a tie to even.
    constexpr uint32_t kUnderHalf = (1u << (kDroppedBits - 1)) - 1;
    const uint32_t odd = (magnitude >> kDroppedBits) & 1;
    half = (magnitude - kBiasGap + kUnderHalf + odd) >> kDroppedBits;
  }
  return static_cast<uint16_t>(half | ((bits >> 16) & kSign));
}

}  // namespace detops
