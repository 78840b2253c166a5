// Where the bins and samples of a box lie along one axis of a feature map, for every device.
#pragma once

#include "core/limits.h"
#include "core/math.h"

namespace detops {

// A position between two cells.
struct Between {
  int low, high;
  float fraction;  // The weight of `high`.
};

// Finds the two cells that a sample lies between. False if it lies outside the `size` cells of the map.
DETOPS_INLINE bool LocateSample(float position, int size, Between& at) {
  if (!(position >= -1 && position <= static_cast<float>(size)) || size == 0) return false;
  const float inside = Max(position, 0.0f);
  const int64_t low = static_cast<int64_t>(inside);
  if (low < size - 1) {
    at = {static_cast<int>(low), static_cast<int>(low) + 1, inside - static_cast<float>(low)};
  } else {
    at = {size - 1, size - 1, 0};
  }
  return true;
}

struct AlignAxis {
  float start, bin;
  int samples;  // Along a bin's side. With 0 on either axis the box gives zeros.

  DETOPS_INLINE static AlignAxis Of(float from, float to, float scale, int bins, int sampling_ratio,
                                    bool aligned) {
    const float shift = aligned ? 0.5f : 0.0f;
    const float start = from * scale - shift;
    const float side = to * scale - shift - start;
    if (!IsFinite(side)) return {0, 0, 0};
    return Spanning(start, aligned ? side : Max(side, 1.0f), bins, sampling_ratio);
  }

  DETOPS_INLINE static AlignAxis Spanning(float start, float side, int bins, int sampling_ratio) {
    const float bin = side / static_cast<float>(bins);
    const float adaptive = Clamp(ceilf(bin), 0.0f, static_cast<float>(kMaxSamplesPerBinSide));
    return {start, bin, sampling_ratio > 0 ? sampling_ratio : static_cast<int>(adaptive)};
  }

  DETOPS_INLINE float PositionOf(int bin_index, int sample) const {
    const float within = (static_cast<float>(sample) + 0.5f) / static_cast<float>(samples);
    return start + bin * (static_cast<float>(bin_index) + within);
  }

  DETOPS_INLINE bool Locate(int bin_index, int sample, int size, Between& at) const {
    return LocateSample(PositionOf(bin_index, sample), size, at);
  }
};

struct CellRange {
  int begin, end;

  DETOPS_INLINE static CellRange Clamped(float begin, float end, int size) {
    if (!(IsFinite(begin) && IsFinite(end))) return {0, 0};
    const double limit = size;
    return {static_cast<int>(Clamp<double>(begin, 0, limit)), static_cast<int>(Clamp<double>(end, 0, limit))};
  }
  DETOPS_INLINE int size() const { return Max(end - begin, 0); }
};

DETOPS_INLINE CellRange RoiPoolBin(float from, float to, float scale, int bins, int index, int size) {
  const float start = roundf(from * scale);
  const float side = roundf(to * scale) - start + 1;
  if (!IsFinite(side)) return {0, 0};
  const float bin = Max(side, 1.0f) / static_cast<float>(bins);
  const float at = static_cast<float>(index);
  return CellRange::Clamped(start + floorf(at * bin), start + ceilf((at + 1) * bin), size);
}

DETOPS_INLINE CellRange PsroiPoolBin(float from, float to, float scale, int bins, int index, int size) {
  const float start = roundf(from) * scale;
  const float side = (roundf(to) + 1) * scale - start;
  if (!IsFinite(side)) return {0, 0};
  constexpr float kLeastSide = 0.1f;  // In cells, as in Paddle.
  const float bin = Max(side, kLeastSide) / static_cast<float>(bins);
  const float at = static_cast<float>(index);
  return CellRange::Clamped(floorf(at * bin + start), ceilf((at + 1) * bin + start), size);
}

// Finds the two cells that a sample of DeformableConv lies between, or returns false if it is off the map.
// `low` may be -1 and `high` may be `size`, which stand for cells of zeros.
DETOPS_INLINE bool LocateDeformed(float position, int size, Between& at) {
  if (!(position > -1 && position < static_cast<float>(size))) return false;
  const float low = floorf(position);
  at = {static_cast<int>(low), static_cast<int>(low) + 1, position - low};
  return true;
}

}  // namespace detops
