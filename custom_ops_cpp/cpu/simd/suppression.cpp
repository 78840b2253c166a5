// Loops that pick candidates, and test one box against many.
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

DETOPS_INLINE BoxOf<Floats> BoxesAt(const BoxBlock* blocks, size_t first) {
  const BoxBlock& block = blocks[first / kBlock];
  const size_t lane = first % kBlock;
  return {Load(block.x1 + lane), Load(block.y1 + lane), Load(block.x2 + lane), Load(block.y2 + lane)};
}

DETOPS_INLINE Floats AreasAt(const BoxBlock* blocks, size_t first) {
  return Load(blocks[first / kBlock].area + first % kBlock);
}

// Whether `test(i)` holds for any of the `count` bounds that the box touches.
template <class Test>
DETOPS_INLINE bool AnyNear(const BoxOf<Floats>& box, const BoxBlock* bounds, size_t count, const Test& test) {
  for (size_t i = 0; i < count; i += kLanes) {
    uint32_t near = BitsOf(~Apart(box, BoxesAt(bounds, i))) & FirstBits(count - i);
    for (; near; near &= near - 1) {  // Each step clears the lowest bit.
      if (test(i + __builtin_ctz(near))) return true;
    }
  }
  return false;
}

}  // namespace

size_t FindAtLeast(const float* values, size_t count, float least, uint32_t* positions) {
  size_t found = 0, i = 0;
  constexpr int kMaskBits = 64;
  for (; i + kMaskBits <= count; i += kMaskBits) {
    uint64_t bits = 0;
    DETOPS_UNROLL for (int k = 0; k < kMaskBits; k += kLanes) {
      bits |= uint64_t{BitsOf(Load(values + i + k) >= least)} << k;
    }
    for (; bits; bits &= bits - 1) positions[found++] = static_cast<uint32_t>(i + __builtin_ctzll(bits));
  }
  for (; i < count; ++i) {
    if (values[i] >= least) positions[found++] = static_cast<uint32_t>(i);
  }
  return found;
}

bool AnySuppresses(const OverlapRule& rule, const Box& box, const BoxBlock* kept, size_t count) {
  const BoxOf<Floats> boxes = SplatBox(box);
  const Floats area = Splat<Floats>(rule.AreaOf(box));
  for (size_t i = 0; i < count; i += kLanes) {
    if (BitsOf(rule.Suppresses(boxes, area, BoxesAt(kept, i), AreasAt(kept, i))) & FirstBits(count - i)) {
      return true;
    }
  }
  return false;
}

bool AnyTileSuppresses(const OverlapRule& rule, const Box& box, const TiledBoxes& kept) {
  const BoxOf<Floats> boxes = SplatBox(box);
  return AnyNear(boxes, kept.region_bounds, kept.regions, [&](size_t region) {
    return AnyNear(boxes, kept.tile_bounds + region, kBlock, [&](size_t tile) {
      return AnySuppresses(rule, box, kept.boxes + (region * kRegion + tile * kTile) / kBlock, kTile);
    });
  });
}

MatrixResult DecayByBetter(const MatrixRule& rule, const Box& box, const BoxBlock* better,
                           const float* largest_ious, size_t count) {
  const BoxOf<Floats> boxes = SplatBox(box);
  const Floats area = Area(boxes, rule.offset);
  Floats least = Splat<Floats>(rule.gaussian ? 0 : 1), largest{};
  for (size_t i = 0; i < count; i += kLanes) {
    const Ints present = LaneNumbers() < static_cast<int32_t>(count - i);
    const Floats iou =
        present ? Iou(boxes, area, BoxesAt(better, i), AreasAt(better, i), rule.offset) : Floats{};
    largest = Max(largest, iou);
    least = Min(least, MatrixDecay(iou, Load(largest_ious + i), rule.gaussian, rule.sigma));
  }
  MatrixResult result{least[0], largest[0]};
  for (int lane = 1; lane < kLanes; ++lane) {
    result = {Min<float>(result.decay, least[lane]), Max<float>(result.largest_iou, largest[lane])};
  }
  if (rule.gaussian) result.decay = Exp(result.decay);
  return result;
}

void KeepLarger(const float* values, size_t count, int32_t row, float* best, int32_t* best_row) {
  const Floats row_bits = BitCast<Floats>(Ints{} + row);
  for (size_t i = 0; i < count; i += kLanes) {
    float* rows = reinterpret_cast<float*>(best_row + i);
    const Floats value = LoadUpTo(values + i, count - i);
    const Floats old = LoadUpTo(best + i, count - i);
    StoreUpTo(value > old ? row_bits : LoadUpTo(rows, count - i), rows, count - i);
    StoreUpTo(Max(old, value), best + i, count - i);
  }
}

uint32_t TouchedLanes(const Box& box, const BoxBlock& block) {
  uint32_t bits = 0;
  DETOPS_UNROLL for (int i = 0; i < kBlock; i += kLanes) {
    bits |= BitsOf(~Apart(SplatBox(box), BoxesAt(&block, i))) << i;
  }
  return bits;
}

int BestLane(const float* scores) {
  Floats best = Load(scores);
  DETOPS_UNROLL for (int i = kLanes; i < kBlock; i += kLanes) best = Max(best, Load(scores + i));
  // Each step halves the lanes that differ.
  DETOPS_UNROLL for (int lanes = kLanes; lanes > 1; lanes /= 2) {
    best = Max(Shuffle<Unzip<1, 0>>(best, best), Shuffle<Unzip<1, 1>>(best, best));
  }
  uint32_t bits = 0;
  DETOPS_UNROLL for (int i = 0; i < kBlock; i += kLanes) bits |= BitsOf(Load(scores + i) == best) << i;
  return __builtin_ctz(bits);
}

void DecayScores(const SoftRule& rule, const Box& selected, const BoxBlock& boxes, float floor,
                 float* scores) {
  DETOPS_UNROLL for (int i = 0; i < kBlock; i += kLanes) {
    const Floats lowered = Load(scores + i) * rule.Decay(SplatBox(selected), BoxesAt(&boxes, i));
    Store(lowered > floor ? lowered : Splat<Floats>(-INFINITY), scores + i);
  }
}

void BitsAbove(const float* values, size_t count, float threshold, uint64_t* words) {
  constexpr size_t kWordBits = 64;
  for (size_t i = 0; i < count; i += kWordBits) {
    const size_t left = Min(count - i, kWordBits);
    uint64_t bits = 0;
    for (size_t k = 0; k < left; k += kLanes) {
      bits |= uint64_t{BitsOf(LoadUpTo(values + i + k, left - k) > threshold) & FirstBits(left - k)} << k;
    }
    *words++ = bits;
  }
}

}  // namespace detops::cpu::DETOPS_ISA
