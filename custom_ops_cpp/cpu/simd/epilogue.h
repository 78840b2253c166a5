// What follows a convolution's sums, while they are still in registers: bias, residual and activation.
#pragma once

#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {

template <int kCount>
DETOPS_INLINE void Activate(Floats (&y)[kCount], Activation activation, float alpha) {
  const Floats zero{}, one = Splat<Floats>(1);
  switch (activation) {
    case Activation::kNone:
      return;
    case Activation::kRelu:
      DETOPS_UNROLL for (Floats& each : y) each = Max(each, zero);
      return;
    case Activation::kRelu6:
      DETOPS_UNROLL for (Floats& each : y) each = Clamp(each, zero, Splat<Floats>(6));
      return;
    case Activation::kLeakyRelu:
      DETOPS_UNROLL for (Floats& each : y) each = each < zero ? each * alpha : each;
      return;
    case Activation::kHardSwish:
      DETOPS_UNROLL for (Floats& each : y) {
        each *= Clamp(MultiplyAdd(each, Splat<Floats>(1.0f / 6), Splat<Floats>(0.5f)), zero, one);
      }
      return;
    case Activation::kSwish:
      DETOPS_UNROLL for (Floats& each : y) each *= Sigmoid(each);
  }
}

// Where a vector of sums belongs. Only its first `count` lanes are real, which may be none.
struct Place {
  size_t pixel, filter, count;
};

// Writes each `y[i]` to `place_of(i)`. The epilogue is a copy, which the compiler knows that no store
// changes.
template <int kCount, class PlaceOf>
DETOPS_INLINE void Finish(Floats (&y)[kCount], const Epilogue epilogue, const PlaceOf& place_of) {
  const auto add = [&](const float* values, size_t pixel_stride) __attribute__((always_inline)) {
    DETOPS_UNROLL for (int i = 0; i < kCount; ++i) {
      const Place at = place_of(i);
      if (at.count > 0) y[i] += LoadUpTo(values + at.pixel * pixel_stride + at.filter, at.count);
    }
  };
  if (epilogue.bias) add(epilogue.bias, 0);
  if (epilogue.residual && !epilogue.residual_last) add(epilogue.residual, epilogue.pixel_stride);
  Activate(y, epilogue.activation, epilogue.alpha);
  if (epilogue.residual && epilogue.residual_last) add(epilogue.residual, epilogue.pixel_stride);
  DETOPS_UNROLL for (int i = 0; i < kCount; ++i) {
    const Place at = place_of(i);
    if (at.count > 0) StoreUpTo(y[i], epilogue.out + at.pixel * epilogue.pixel_stride + at.filter, at.count);
  }
}

// The part of a tile of outputs that lies on a map.
struct TileOnMap {
  size_t rows, columns, map_width;
};

// For one vector of filters of a tile's pixels, of which `count` are real.
template <int kColumns>
__attribute__((noinline)) void FinishTile(const Floats* sums, TileOnMap tile, size_t filter, size_t count,
                                          const Epilogue& epilogue) {
  _Pragma("GCC unroll 1") for (size_t row = 0; row < tile.rows; ++row) {
    Floats y[kColumns];
    DETOPS_UNROLL for (int x = 0; x < kColumns; ++x) y[x] = sums[row * kColumns + x];
    const Epilogue moved = epilogue.At(row * tile.map_width, filter);
    if (tile.columns == kColumns && count >= kLanes) {
      Finish(y, moved, [](size_t x) { return Place{x, 0, kLanes}; });
    } else {
      Finish(y, moved, [&](size_t x) { return Place{x, 0, x < tile.columns ? count : 0}; });
    }
  }
}

}  // namespace detops::cpu::DETOPS_ISA
