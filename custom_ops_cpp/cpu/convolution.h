// What the three methods of ChannelsLastConv share.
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
void ConvolveDepthwise(const Convolution& conv, Context& context);
void ConvolveByWinograd(const Convolution& conv, Tiling tiling, Context& context);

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
  int64_t width() const { return width_; }  // In memory: whole vectors.
  int64_t First(int64_t panel) const { return panel * width_; }
  int64_t Filters(int64_t panel) const { return Min(width_, filters_ - First(panel)); }

 private:
  int64_t filters_, width_;
};

// Writes the weights of one panel as [tap][channel][width], with zeros after the last filter.
void PackPanel(const Tensor& weight, int64_t first_filter, int64_t filters, int64_t width, float* out);

// Calls `task(first, count)` for equal bands of at most about `band_rows` rows. The threads take a band each,
// unless bands are few: then they are left for the loops inside the task.
template <class Task>
void ForEachBand(int64_t rows, int64_t band_rows, const Panels& panels, Context& context, const Task& task) {
  constexpr int64_t kManyBands = 16;
  int64_t bands = CeilDiv(rows, band_rows);
  const bool is_parallel = bands >= Min(kManyBands, 2 * panels.count());
  if (is_parallel) bands = RoundUp(bands, 2);
  const int64_t groups = CeilDiv(rows, kProductRows);
  const auto run = [&](int64_t band) {
    const int64_t first = groups * band / bands * kProductRows;
    const int64_t end = Min(rows, groups * (band + 1) / bands * kProductRows);
    if (first < end) task(first, end - first);
  };
  if (is_parallel) return context.ParallelFor(bands, run);
  for (int64_t band = 0; band < bands; ++band) run(band);
}

}  // namespace detops::cpu
