// The two loops of deformable convolution: sampling, and the matrix product.
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

// As many sums as the registers hold beside their operands.
constexpr int kFilters = 6;
constexpr int kVectors = kLanes == 16 ? 4 : 2;

template <int kRows>
DETOPS_INLINE void MultiplyRows(const float* weights, size_t weight_stride, size_t depth,
                                const float* samples, float* sums) {
  for (int first = 0; first < kPanel; first += kVectors * kLanes) {
    Floats tile[kRows][kVectors];
    DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
      DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) {
        tile[r][v] = Load(sums + r * kPanel + first + v * kLanes);
      }
    }
    for (size_t k = 0; k < depth; ++k) {
      DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats weight = Splat<Floats>(weights[r * weight_stride + k]);
        DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) {
          tile[r][v] = MultiplyAdd(Load(samples + k * kPanel + first + v * kLanes), weight, tile[r][v]);
        }
      }
    }
    DETOPS_UNROLL for (int r = 0; r < kRows; ++r) {
      DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) {
        Store(tile[r][v], sums + r * kPanel + first + v * kLanes);
      }
    }
  }
}

}  // namespace

void SampleCorners(const float* map, const Corners* corners, float* out) {
  for (const Corners* at = corners; at < corners + kPanel; ++at) {
    DETOPS_UNROLL for (int v = 0; v < kBlock; v += kLanes, out += kLanes) {
      Floats sum = Load(map + at->offsets[0] + v) * at->weights[0];
      DETOPS_UNROLL for (int c = 1; c < 4; ++c) {
        sum = MultiplyAdd(Load(map + at->offsets[c] + v), Splat<Floats>(at->weights[c]), sum);
      }
      Store(sum, out);
    }
  }
}

void MultiplyPanel(const float* weights, size_t weight_stride, size_t filters, size_t depth,
                   const float* samples, float* sums) {
  size_t f = 0;
  for (; f + kFilters <= filters; f += kFilters) {
    MultiplyRows<kFilters>(weights + f * weight_stride, weight_stride, depth, samples, sums + f * kPanel);
  }
  for (; f + 2 <= filters; f += 2) {
    MultiplyRows<2>(weights + f * weight_stride, weight_stride, depth, samples, sums + f * kPanel);
  }
  if (f < filters) {
    MultiplyRows<1>(weights + f * weight_stride, weight_stride, depth, samples, sums + f * kPanel);
  }
}

}  // namespace detops::cpu::DETOPS_ISA
