// Holds the last few rows of some channels of a map, transposed so that each cell is a run of channels. Boxes
// that are pooled from the top down find their cells in the cache, and cells that no box reads cost nothing.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/buffer.h"
#include "cpu/simd/kernels.h"

namespace detops::cpu {

// Which tiles, runs of kBlock cells, of a map are read.
class NeededCells {
 public:
  NeededCells(int map_height, int map_width)
      : height_(map_height),
        width_(map_width),
        tiles_per_row_((int64_t{map_width} + kBlock - 1) / kBlock),
        needed_(map_height * tiles_per_row_) {}

  void Mark(int y, int tile) { needed_[y * tiles_per_row_ + tile] = true; }
  void NoteRowsAtOnce(int rows) { tallest_ = std::max(tallest_, rows); }

 private:
  friend class RowRing;

  // Calls `visit(begin, end)` on runs of columns that cover every needed cell of row `y`.
  template <class Visit>
  void ForEachRun(int y, const Visit& visit) const {
    const uint8_t* needed = &needed_[static_cast<size_t>(y) * tiles_per_row_];
    for (int64_t tile = 0; tile < tiles_per_row_; ++tile) {
      if (!needed[tile]) continue;
      const int64_t first = tile;
      while (tile < tiles_per_row_ && needed[tile]) ++tile;
      const int64_t end = Min<int64_t>(tile * kBlock, width_);
      visit(Max<int64_t>(Min(first * kBlock, end - kBlock), 0), end);
    }
  }

  int height_, width_;
  int64_t tiles_per_row_;
  std::vector<uint8_t> needed_;
  int tallest_ = 0;
};

class RowRing {
 public:
  // `planes` is the first of the channels. A cell takes `depth` floats, a multiple of kBlock.
  RowRing(const NeededCells& needed, const float* planes, int64_t channels, size_t depth)
      : needed_(needed),
        planes_(planes),
        channels_(channels),
        depth_(depth),
        ring_(RowSize() * needed.tallest_),
        rows_(needed.tallest_ > 0 ? needed.height_ : 0) {
    // Leftover bits in the unused lanes could be denormals, which are slow.
    if (channels < static_cast<int64_t>(depth)) std::fill_n(ring_.data(), RowSize() * needed.tallest_, 0.0f);
  }

  // Pointers to the map's rows, of which those from `top` to `bottom` are valid. `top` may only grow.
  const float* const* Rows(int top, int bottom) {
    for (next_row_ = std::max(next_row_, top); next_row_ < bottom; ++next_row_) Load(next_row_);
    return rows_.data();
  }

 private:
  // An odd number of cells, so that a column doesn't crowd into one set of the cache.
  size_t RowSize() const { return depth_ * (needed_.width_ | 1); }

  void Load(int y) {
    const int64_t width = needed_.width_, plane = needed_.height_ * width;
    const float* from = planes_ + y * width;
    float* row = ring_.data() + y % needed_.tallest_ * RowSize();
    needed_.ForEachRun(y, [&](int64_t begin, int64_t end) {
      simd_.Transpose(from + begin, plane, channels_, end - begin, row + begin * depth_, depth_);
    });
    rows_[y] = row;
    if (y + 1 == needed_.height_) return;
    needed_.ForEachRun(y + 1, [&](int64_t begin, int64_t end) {
      for (int64_t c = 0; c < channels_; ++c) PrefetchToRead(from + c * plane + width + begin, end - begin);
    });
  }

  const SimdKernels& simd_ = Simd();
  const NeededCells& needed_;
  const float* planes_;
  const int64_t channels_;
  const size_t depth_;
  Buffer<float> ring_;
  std::vector<const float*> rows_;
  int next_row_ = 0;
};

}  // namespace detops::cpu
