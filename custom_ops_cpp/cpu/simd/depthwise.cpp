// The sums of a depthwise convolution.
#include "cpu/simd/epilogue.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

// The outputs that are summed together, and so share their loads.
constexpr int kColumns = 8, kOutputRows = kRegisters / 16;

// The inputs of such a tile. Bit i of a mask says whether row or column i is on the map.
struct Window {
  uintptr_t corner;  // It may lie before the map.
  size_t pixel_bytes, row_bytes;
  uint32_t rows, columns;
};

DETOPS_INLINE uint32_t BitsWithin(int64_t first, int64_t count, int64_t size) {
  const int64_t begin = Min(Max<int64_t>(-first, 0), count), end = Max(Min(count, size - first), begin);
  return (1u << end) - (1u << begin);
}

// Adds one row of inputs to the rows of outputs from kFirst to kLast. `weights` are those of the first.
template <int kSide, int kStride, int kFirst, int kLast>
DETOPS_INLINE void AddRow(const Window& window, uintptr_t pixel, size_t count, const float* weights,
                          Floats (&sums)[kOutputRows * kColumns]) {
  Floats taps[kOutputRows][kSide];
  DETOPS_UNROLL for (int r = kFirst; r <= kLast; ++r) {
    DETOPS_UNROLL for (int x = 0; x < kSide; ++x) {
      taps[r][x] = Load(weights + (x - (r - kFirst) * kStride * kSide) * kLanes);
    }
  }
  DETOPS_UNROLL for (int i = 0; i < (kColumns - 1) * kStride + kSide; ++i, pixel += window.pixel_bytes) {
    if (__builtin_expect(!(window.columns >> i & 1), 0)) continue;
    const Floats value = LoadUpTo(reinterpret_cast<const float*>(pixel), count);
    DETOPS_UNROLL for (int x = i % kStride; x < kSide; x += kStride) {
      const int column = (i - x) / kStride;
      if (column < 0 || column >= kColumns) continue;
      DETOPS_UNROLL for (int r = kFirst; r <= kLast; ++r) {
        Accumulate(value, taps[r][x], sums[r * kColumns + column]);
      }
    }
  }
}

// One vector of channels from `channel` on, of which `count` are real.
template <int kSide, int kStride>
DETOPS_INLINE void SumTile(const Window& window, size_t channel, size_t count, const float* weights,
                           Floats (&sums)[kOutputRows * kColumns]) {
  const auto row = [&](int y) { return window.corner + y * window.row_bytes + channel * sizeof(float); };
  const auto taps = [&](int y) { return weights + channel * kSide * kSide + y * kSide * kLanes; };
  constexpr int kShared =
      kOutputRows == 1 ? 0 : kStride;  // The first row of inputs that both rows of outputs read.
  int y = 0;
  _Pragma("GCC unroll 1") for (; y < kShared; ++y) {
    if (window.rows >> y & 1) AddRow<kSide, kStride, 0, 0>(window, row(y), count, taps(y), sums);
  }
  _Pragma("GCC unroll 1") for (; y < kSide; ++y) {
    if (window.rows >> y & 1)
      AddRow<kSide, kStride, 0, kOutputRows - 1>(window, row(y), count, taps(y), sums);
  }
  _Pragma("GCC unroll 1") for (; y < kSide + kShared; ++y) {
    if (window.rows >> y & 1) {
      AddRow<kSide, kStride, kOutputRows - 1, kOutputRows - 1>(window, row(y), count, taps(y - kShared),
                                                               sums);
    }
  }
}

template <int kSide, int kStride, bool kIsWhole>
__attribute__((noinline)) void ConvolveTile(const Window window, size_t begin, size_t end,
                                            const float* weights, size_t rows, size_t columns,
                                            size_t out_width, const Epilogue& epilogue) {
  for (size_t channel = begin; channel < end; channel += kLanes) {
    const size_t count = kIsWhole ? kLanes : end - channel;
    Floats sums[kOutputRows * kColumns];
    DETOPS_UNROLL for (Floats& sum : sums) sum = Floats{};
    SumTile<kSide, kStride>(window, channel, count, weights, sums);
    if (kIsWhole && rows == kOutputRows && columns == kColumns && epilogue.activation != Activation::kSwish) {
      Finish(sums, epilogue.At(0, channel),
             [&](size_t i) { return Place{i / kColumns * out_width + i % kColumns, 0, kLanes}; });
      continue;
    }
    Floats copy[kOutputRows * kColumns];  // So that `sums` needs no address.
    DETOPS_UNROLL for (int i = 0; i < kOutputRows * kColumns; ++i) copy[i] = sums[i];
    FinishTile<kColumns>(copy, {rows, columns, out_width}, channel, count, epilogue);
  }
}

template <int kSide, int kStride>
void DepthwiseRowsOf(const ConvShape& shape, const float* image, int64_t first, int64_t count,
                     const float* weights, const Epilogue& epilogue) {
  const size_t channels = shape.channels, whole = channels / kLanes * kLanes;
  Window window;
  window.pixel_bytes = channels * sizeof(float);
  window.row_bytes = shape.width * window.pixel_bytes;
  for (int64_t row = 0, rows; row < count; row += rows) {
    rows = shape.stride_y == kStride ? Min<int64_t>(kOutputRows, count - row) : 1;
    const int64_t top = (first + row) * shape.stride_y - shape.top;
    window.rows = BitsWithin(top, (rows - 1) * kStride + kSide, shape.height);
    for (int64_t column = 0; column < shape.out_width; column += kColumns) {
      const int64_t columns = Min<int64_t>(kColumns, shape.out_width - column);
      const int64_t left = column * kStride - shape.left;
      window.columns = BitsWithin(left, (columns - 1) * kStride + kSide, shape.width);
      window.corner = reinterpret_cast<uintptr_t>(image) + top * window.row_bytes + left * window.pixel_bytes;
      const Epilogue moved = epilogue.At(row * shape.out_width + column, 0);
      ConvolveTile<kSide, kStride, true>(window, 0, whole, weights, rows, columns, shape.out_width, moved);
      if (whole == channels) continue;
      ConvolveTile<kSide, kStride, false>(window, whole, channels, weights, rows, columns, shape.out_width,
                                          moved);
    }
  }
}

}  // namespace

void DepthwiseRows(const ConvShape& shape, const float* image, int64_t first, int64_t count,
                   const float* weights, const Epilogue& epilogue) {
  const auto narrow = shape.stride_x == 1 ? DepthwiseRowsOf<3, 1> : DepthwiseRowsOf<3, 2>;
  const auto wide = shape.stride_x == 1 ? DepthwiseRowsOf<5, 1> : DepthwiseRowsOf<5, 2>;
  (shape.kernel_width == 3 ? narrow : wide)(shape, image, first, count, weights, epilogue);
}

}  // namespace detops::cpu::DETOPS_ISA
