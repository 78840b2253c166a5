// Pools a window of a map that has its channels last.
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

constexpr int kVectors = 4;  // Folded side by side, so that none waits for its last result.

// `count` channels, in kCount vectors of which only the last may be short.
template <bool kIsMax, int kCount>
DETOPS_INLINE void FoldChannels(const float* corner, size_t rows, size_t columns, size_t map_width,
                                size_t channels, size_t count, float* out) {
  Floats folded[kCount];
  DETOPS_UNROLL for (int v = 0; v < kCount; ++v) folded[v] = Splat<Floats>(kIsMax ? -INFINITY : 0);
  for (size_t y = 0; y < rows; ++y) {
    Floats row[kCount] = {};  // Summing each row by itself loses less to rounding on a large map.
    for (size_t x = 0; x < columns; ++x) {
      DETOPS_UNROLL for (int v = 0; v < kCount; ++v) {
        const Floats value =
            LoadUpTo(corner + (y * map_width + x) * channels + v * kLanes, count - v * kLanes);
        if (kIsMax) {
          folded[v] = Max(folded[v], value);
        } else {
          row[v] += value;
        }
      }
    }
    if (kIsMax) continue;
    DETOPS_UNROLL for (int v = 0; v < kCount; ++v) folded[v] += row[v];
  }
  DETOPS_UNROLL for (int v = 0; v < kCount; ++v) {
    const Floats result = kIsMax ? folded[v] : folded[v] / static_cast<float>(rows * columns);
    StoreUpTo(result, out + v * kLanes, count - v * kLanes);
  }
}

template <bool kIsMax>
DETOPS_INLINE void FoldWindow(const float* corner, size_t rows, size_t columns, size_t map_width,
                              size_t channels, float* out) {
  size_t c = 0;
  for (; c + kVectors * kLanes <= channels; c += kVectors * kLanes) {
    FoldChannels<kIsMax, kVectors>(corner + c, rows, columns, map_width, channels, kVectors * kLanes,
                                   out + c);
  }
  for (; c < channels; c += kLanes) {
    FoldChannels<kIsMax, 1>(corner + c, rows, columns, map_width, channels, channels - c, out + c);
  }
}

}  // namespace

void MaxOfWindow(const float* corner, size_t rows, size_t columns, size_t map_width, size_t channels,
                 float* out) {
  FoldWindow<true>(corner, rows, columns, map_width, channels, out);
}

void MeanOfWindow(const float* corner, size_t rows, size_t columns, size_t map_width, size_t channels,
                  float* out) {
  FoldWindow<false>(corner, rows, columns, map_width, channels, out);
}

}  // namespace detops::cpu::DETOPS_ISA
