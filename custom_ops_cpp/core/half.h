// Conversions between float and the bits of a float16, rounding to nearest even.
#pragma once

#include "core/math.h"

namespace detops {

DETOPS_INLINE float HalfToFloat(uint16_t half) {
  const uint32_t size = half & 0x7fffu;
  uint32_t bits = (size << 13) + ((127u - 15) << 23);
  if (size >= 0x7c00) bits |= 0x7f800000;
  if (size < 0x400) bits = BitCast<uint32_t>(static_cast<float>(size) * 0x1p-24f);
  return BitCast<float>(bits | (half & 0x8000u) << 16);
}

DETOPS_INLINE uint16_t FloatToHalf(float value) {
  const uint32_t bits = BitCast<uint32_t>(value), size = bits & 0x7fffffff;
  uint32_t half;
  if (size > 0x7f800000) {
    half = 0x7e00;
  } else if (size >= 0x477ff000) {
    half = 0x7c00;
  } else if (size < 0x38800000) {
    // Adding 0.5 leaves a multiple of the smallest float16 in the low bits.
    half = BitCast<uint32_t>(BitCast<float>(size) + 0.5f) - 0x3f000000;
  } else {
    half = (size - ((127u - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  }
  return static_cast<uint16_t>(half | (bits >> 16 & 0x8000));
}

}  // namespace detops
