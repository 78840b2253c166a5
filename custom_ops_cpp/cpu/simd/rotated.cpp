// Loops over rotated boxes.
#include "core/rotated_grid.h"
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

DETOPS_INLINE RotatedPair<Floats> PairsAt(const RotatedBox& box, const RotatedBlock& block, size_t lane) {
  return {{Splat<Floats>(box.x), Splat<Floats>(box.y), Splat<Floats>(box.half_w), Splat<Floats>(box.half_h),
           Splat<Floats>(box.cos), Splat<Floats>(box.sin)},
          {Load(block.x + lane), Load(block.y + lane), Load(block.half_w + lane), Load(block.half_h + lane),
           Load(block.cos + lane), Load(block.sin + lane)}};
}

template <int kDepth>
void PoolBins(const RotatedGrid& shared, const RotatedSampling& sampling, const float* const* rows,
              float* bins) {
  constexpr int kVectors = kDepth / kLanes;
  const RotatedGrid grid = shared;  // No store can change a copy, so it need not be read again.
  const float share = grid.share();
  for (int bin_y = 0; bin_y < sampling.bins_y; ++bin_y) {
    for (int bin_x = 0; bin_x < sampling.bins_x; ++bin_x, bins += kDepth) {
      Floats sums[kVectors] = {};
      grid.ForEachSample(
          bin_y, bin_x, [&](const Between& y, const Between& x) __attribute__((always_inline)) {
            const auto add = [&](int row, int column, float weight) __attribute__((always_inline)) {
              const float* cell = rows[row] + static_cast<size_t>(column) * kDepth;
              DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) {
                sums[v] = MultiplyAdd(Load(cell + v * kLanes), Splat<Floats>(weight), sums[v]);
              }
            };
            add(y.low, x.low, (1 - y.fraction) * (1 - x.fraction));
            add(y.low, x.high, (1 - y.fraction) * x.fraction);
            add(y.high, x.low, y.fraction * (1 - x.fraction));
            add(y.high, x.high, y.fraction * x.fraction);
          });
      DETOPS_UNROLL for (int v = 0; v < kVectors; ++v) Store(sums[v] * share, bins + v * kLanes);
    }
  }
}

}  // namespace

void RotatedIous(const RotatedBox& box, const RotatedBlock* others, size_t count, float* out) {
  for (size_t i = 0; i < count; i += kLanes) {
    const RotatedPair<Floats> pairs = PairsAt(box, others[i / kBlock], i % kBlock);
    StoreUpTo(BitsOf(pairs.Overlaps()) ? pairs.Iou() : Floats{}, out + i, count - i);
  }
}

void StrikeRotated(const RotatedBox& kept, const RotatedBlock& boxes, float threshold, float* scores) {
  for (int i = 0; i < kBlock; i += kLanes) {
    const RotatedPair<Floats> pairs = PairsAt(kept, boxes, i);
    const Floats old = Load(scores + i), struck = Splat<Floats>(-INFINITY);
    if (BitsOf(pairs.Overlaps() & (old > struck))) Store(pairs.Iou() > threshold ? struck : old, scores + i);
  }
}

void PoolRotatedBox(const RotatedGrid& grid, const RotatedSampling& sampling, const float* const* rows,
                    size_t depth, float* bins) {
  static_assert(kRotatedChannels == 4 * kBlock);
  if (depth == kBlock) return PoolBins<kBlock>(grid, sampling, rows, bins);
  if (depth == 2 * kBlock) return PoolBins<2 * kBlock>(grid, sampling, rows, bins);
  if (depth == 3 * kBlock) return PoolBins<3 * kBlock>(grid, sampling, rows, bins);
  PoolBins<4 * kBlock>(grid, sampling, rows, bins);
}

}  // namespace detops::cpu::DETOPS_ISA
