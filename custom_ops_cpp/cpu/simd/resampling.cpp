// Loops that pool and resize maps one axis at a time, on pixels of kBlock channels or rows.
#include <cfloat>

#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

template <Pooling kPooling>
DETOPS_INLINE Floats First(Floats value, Floats weight) {
  return kPooling == Pooling::kMax ? Max(Splat<Floats>(-FLT_MAX), value) : value * weight;
}

template <Pooling kPooling>
DETOPS_INLINE Floats Fold(Floats result, Floats value, Floats weight) {
  if (kPooling == Pooling::kWeightedSum) return MultiplyAdd(value, weight, result);
  return Max(result, kPooling == Pooling::kMax ? value : value * weight);
}

// Calls `body` with a count of taps that is known at compile time, or with 0 if it is too large for that.
constexpr int kMaxUnrolledTaps = 8;
template <int kTaps = 1, class Body>
DETOPS_INLINE void WithTapCount(int taps, const Body& body) {
  if constexpr (kTaps > kMaxUnrolledTaps) {
    body(std::integral_constant<int, 0>());
  } else if (taps == kTaps) {
    body(std::integral_constant<int, kTaps>());
  } else {
    WithTapCount<kTaps + 1>(taps, body);
  }
}

// Folds kTaps rows into `line`, at the box's columns. With kResume it adds to what `line` holds.
// Inlined, it would have too few registers for its rows.
template <Pooling kPooling, int kTaps, bool kResume>
__attribute__((noinline)) void FoldRows(const Tap* taps, const BoxTaps& box, const PoolTarget& target) {
  const float* rows[kTaps];
  Floats weights[kTaps];
  DETOPS_UNROLL for (int t = 0; t < kTaps; ++t) {
    rows[t] = target.rows[taps[t].index];
    weights[t] = Splat<Floats>(taps[t].weight);
  }
  float* out = target.line;
  for (const int32_t *column = box.columns, *end = column + box.column_count; column < end; ++column) {
    const size_t at = static_cast<size_t>(*column) * kBlock;
    DETOPS_UNROLL for (int v = 0; v < kBlock; v += kLanes, out += kLanes) {
      Floats result = kResume ? Load(out) : First<kPooling>(Load(rows[0] + at + v), weights[0]);
      DETOPS_UNROLL for (int t = kResume ? 0 : 1; t < kTaps; ++t) {
        result = Fold<kPooling>(result, Load(rows[t] + at + v), weights[t]);
      }
      Store(result, out);
    }
  }
}

template <Pooling kPooling, int kTaps>
DETOPS_INLINE void FoldPixels(const float* pixels, const Tap* taps, int taps_each, size_t count, float* out) {
  const int tap_count = kTaps ? kTaps : taps_each;
  for (size_t i = 0; i < count; ++i, taps += tap_count, out += kBlock) {
    Floats results[kVectorsPerBlock];
    const auto pixel = [&](int t, int v) {
      return Load(pixels + static_cast<size_t>(taps[t].index) * kBlock + v * kLanes);
    };
    DETOPS_UNROLL for (int v = 0; v < kVectorsPerBlock; ++v) {
      results[v] = First<kPooling>(pixel(0, v), Splat<Floats>(taps[0].weight));
    }
    for (int t = 1; t < tap_count; ++t) {
      DETOPS_UNROLL for (int v = 0; v < kVectorsPerBlock; ++v) {
        results[v] = Fold<kPooling>(results[v], pixel(t, v), Splat<Floats>(taps[t].weight));
      }
    }
    const bool empty = kPooling == Pooling::kMax && taps[0].weight == 0;
    DETOPS_UNROLL for (int v = 0; v < kVectorsPerBlock; ++v) {
      Store(empty ? Floats{} : results[v], out + v * kLanes);
    }
  }
}

template <Pooling kPooling>
void PoolBoxAs(const BoxTaps box, const PoolTarget target) {
  for (int i = 0; i < target.height; ++i) {
    const Tap* taps = box.row_taps + static_cast<size_t>(i) * box.taps_y;
    float* bins = target.bins + static_cast<size_t>(i) * target.width * kBlock;
    const uintptr_t destination =
        reinterpret_cast<uintptr_t>(target.destination);  // It may hold fewer channels.
    for (size_t bin = static_cast<size_t>(i) * target.width, end = bin + target.width; bin < end; ++bin) {
      __builtin_prefetch(reinterpret_cast<const void*>(destination + bin * kLineBytes), 0, 2);
    }
    if (kPooling == Pooling::kMax && taps[0].weight == 0) {
      memset(bins, 0, sizeof(float) * kBlock * target.width);
      continue;
    }
    // Many taps are folded kTapsPerPass at a time, after a first pass that takes the remainder.
    constexpr int kTapsPerPass = 4;
    const int first = box.taps_y <= kMaxUnrolledTaps ? box.taps_y : (box.taps_y - 1) % kTapsPerPass + 1;
    WithTapCount(first, [&](auto count) {
      if constexpr (decltype(count)::value > 0) {
        FoldRows<kPooling, decltype(count)::value, false>(taps, box, target);
      }
    });
    for (int t = first; t < box.taps_y; t += kTapsPerPass) {
      FoldRows<kPooling, kTapsPerPass, true>(taps + t, box, target);
    }
    WithTapCount(box.taps_x, [&](auto count) {
      FoldPixels<kPooling, decltype(count)::value>(target.line, box.column_taps, box.taps_x, target.width,
                                                   bins);
    });
  }
}

template <int kTaps>
DETOPS_INLINE void BlendRowsOf(const float* const* rows, const float* weights, int taps, size_t count,
                               float* out) {
  const int tap_count = kTaps ? kTaps : taps;
  // Copies, since the compiler must assume that a store changes the originals.
  const float* near_rows[kTaps + 1];
  float near_weights[kTaps + 1];
  if constexpr (kTaps > 0) {
    DETOPS_UNROLL for (int t = 0; t < kTaps; ++t) {
      near_rows[t] = rows[t];
      near_weights[t] = weights[t];
    }
    rows = near_rows;
    weights = near_weights;
  }
  const auto blend = [&](size_t i, size_t length) {
    Floats sum = LoadUpTo(rows[0] + i, length) * weights[0];
    for (int t = 1; t < tap_count; ++t) {
      sum = MultiplyAdd(LoadUpTo(rows[t] + i, length), Splat<Floats>(weights[t]), sum);
    }
    StoreUpTo(sum, out + i, length);
  };
  if (count < kLanes) return blend(0, count);
  for (size_t i = 0; i < count; i += kLanes) blend(Min(i, count - kLanes), kLanes);
}

template <int kTaps>
DETOPS_INLINE void BlendWindowsOf(const float* row, WindowTaps taps, size_t count, float* out) {
  for (size_t i = 0; i < count; i += kLanes, taps.lanes += kTaps * kLanes, taps.weights += kTaps * kLanes) {
    const Floats window = Load(row + *taps.starts++);
    Floats sum = Pick(window, taps.lanes) * Load(taps.weights);
    DETOPS_UNROLL for (int t = kLanes; t < kTaps * kLanes; t += kLanes) {
      sum = MultiplyAdd(Pick(window, taps.lanes + t), Load(taps.weights + t), sum);
    }
    Store(sum, out + Min(i, count - kLanes));
  }
}

}  // namespace

void PoolBox(Pooling pooling, const BoxTaps& box, const PoolTarget& target) {
  switch (pooling) {
    case Pooling::kWeightedSum:
      return PoolBoxAs<Pooling::kWeightedSum>(box, target);
    case Pooling::kWeightedMax:
      return PoolBoxAs<Pooling::kWeightedMax>(box, target);
    case Pooling::kMax:
      return PoolBoxAs<Pooling::kMax>(box, target);
  }
}

void LocateMaxima(const BoxTaps& box, const PoolTarget& target, int map_width, float* positions) {
  const float* bins = target.bins;
  for (int i = 0; i < target.height; ++i) {
    const Tap* ys = box.row_taps + static_cast<size_t>(i) * box.taps_y;
    for (int j = 0; j < target.width; ++j) {
      const Tap* xs = box.column_taps + static_cast<size_t>(j) * box.taps_x;
      const int rows = ys[0].weight == 0 || xs[0].weight == 0 ? 0 : box.taps_y;
      for (int v = 0; v < kBlock; v += kLanes, bins += kLanes, positions += kLanes) {
        const Floats maximum = Load(bins);
        Ints first = Ints{} + INT32_MAX;
        for (int y = 0; y < rows; ++y) {
          for (int t = 0; t < box.taps_x; ++t) {
            const int x = box.columns[xs[t].index];
            const Floats value = Load(target.rows[ys[y].index] + static_cast<size_t>(x) * kBlock + v);
            first = value == maximum ? Min(first, Ints{} + (ys[y].index * map_width + x)) : first;
          }
        }
        const Ints is_empty = (first == INT32_MAX) | (maximum == -FLT_MAX);  // A true lane is -1.
        Store(BitCast<Floats>(is_empty | first), positions);
      }
    }
  }
}

void BlendRows(const float* const* rows, const float* weights, int taps, size_t count, float* out) {
  WithTapCount(taps,
               [&](auto known) { BlendRowsOf<decltype(known)::value>(rows, weights, taps, count, out); });
}

void BlendPixels(const float* pixels, const Tap* taps, int taps_each, size_t count, float* out) {
  WithTapCount(taps_each, [&](auto known) {
    FoldPixels<Pooling::kWeightedSum, decltype(known)::value>(pixels, taps, taps_each, count, out);
  });
}

void BlendWindows(const float* row, const WindowTaps& taps, size_t count, float* out) {
  if (taps.taps_each == 1) return BlendWindowsOf<1>(row, taps, count, out);
  if (taps.taps_each == 2) return BlendWindowsOf<2>(row, taps, count, out);
  BlendWindowsOf<4>(row, taps, count, out);
}

}  // namespace detops::cpu::DETOPS_ISA
