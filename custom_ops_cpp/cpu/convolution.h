// What the convolutions share.
#pragma once

#include "cpu/execute.h"

namespace detops::cpu {

struct Convolution {
  ConvShape shape;
  const float* x;
  const Tensor& weight;
  Epilogue epilogue;
};

// The forms of weights in a WeightCache.
enum WeightForm { kDirectForm, kDepthwiseForm, kFirstWinogradForm };

void ConvolveDirectly(const Convolution& conv, Context& context);
void ConvolveByWinograd(const Convolution& conv, Tiling tiling, Context& context);
void ConvolveDepthwise(const Convolution& conv, Context& context);
// The depthwise convolution's epilogue has no output of its own: that goes straight into a 1 x 1 convolution.
void ConvolveSeparably(const Convolution& depthwise, const Tensor& weight, const Epilogue& epilogue,
                       Context& context);

// Room for `floats` in an odd number of cache lines, so that rows that far apart share no set of the cache.
inline int64_t SpreadStride(int64_t floats) { return (CeilDiv(floats, kBlock) | 1) * kBlock; }

// Cuts the filters into panels, each the columns of one Product.
class Panels {
 public:
  explicit Panels(int64_t filters) : filters_(filters) {
    // Equal panels keep the registers fuller than whole ones and a rest, and two threads equally busy.
    const int64_t fewest = CeilDiv(filters, Simd().panel);
    width_ = RoundUp(CeilDiv(filters, fewest == 1 ? 1 : RoundUp(fewest, 2)), Simd().lanes);
  }

  int64_t count() const { return CeilDiv(filters_, width_); }
  int64_t padded_filters() const { return RoundUp(filters_, Simd().lanes); }
  int64_t rows_at_once() const { return RowsAtOnce(static_cast<int>(width_), Simd().panel); }
  int64_t First(int64_t panel) const { return panel * width_; }
  int64_t Filters(int64_t panel) const { return Min(width_, filters_ - First(panel)); }
  int64_t Width(int64_t panel) const { return RoundUp(Filters(panel), Simd().lanes); }  // In memory.

 private:
  int64_t filters_, width_;
};

// Writes some filters' weights as [tap][channel][filter], with zeros up to a whole vector of filters.
void PackPanel(const Tensor& weight, int64_t first_filter, int64_t filters, float* out);

// The weights of a dense convolution, as the right side of a product whose left has a row for each output
// pixel. That row holds what the pixel reads, as [tap][channel].
class DenseFilters {
 public:
  DenseFilters(const Tensor& weight, int64_t groups, Context& context);

  const Panels& panels() const { return panels_; }
  int64_t depth() const { return depth_; }
  // Output pixels that are worth a task, and enough to hide the fetching of the weights.
  int64_t BandPixels() const;
  // The epilogue is for the group's first filter. `ahead` is fetched meanwhile.
  void Apply(const Matrix& patches, const Epilogue& epilogue, int64_t group = 0, Span ahead = {}) const;

 private:
  Context& context_;
  const Panels panels_;
  const int64_t depth_;
  PackedWeights packed_;  // [group][panel][tap][channel][filter]
};

// Calls `task(first, count)` for equal bands of at most about `band_rows` rows, which are whole `unit`s. The
// threads take a band each, unless bands are few: then they are left for the loops inside the task.
template <class Task>
void ForEachBand(int64_t rows, int64_t band_rows, int64_t unit, const Panels& panels, Context& context,
                 const Task& task) {
  constexpr int64_t kManyBands = 4;
  int64_t bands = CeilDiv(rows, band_rows);
  const bool is_parallel = bands >= Min<int64_t>(kManyBands, 2 * panels.count());
  if (is_parallel) bands = RoundUp(bands, 2);
  const int64_t units = CeilDiv(rows, unit);
  const auto run = [&](int64_t band) {
    const int64_t first = units * band / bands * unit, end = Min(rows, units * (band + 1) / bands * unit);
    if (first < end) task(first, end - first);
  };
  if (is_parallel) return context.ParallelFor(bands, run);
  for (int64_t band = 0; band < bands; ++band) run(band);
}

// Calls `task(image, first, count)` for each image's part of some rows, which are numbered through the batch.
template <class Task>
void ForEachImage(int64_t first, int64_t count, int64_t height, const Task& task) {
  for (int64_t row = first, rows; row < first + count; row += rows) {
    rows = Min(first + count - row, height - row % height);
    task(row / height, row % height, rows);
  }
}

}  // namespace detops::cpu
