// PsroiPool.
//
// Each bin has channels of its own, so a task takes one bin position of one image. It transposes kBlock of
// those channels at a time, and sums every box's window as vectors.
#include "core/bins.h"
#include "core/indices.h"
#include "cpu/execute.h"

namespace detops::cpu {
namespace {

struct Window {
  int64_t row;
  CellRange y, x;
  int64_t cells() const { return int64_t{y.size()} * x.size(); }
};

// The sum over a window of kWidth channels that lie side by side. The compiler vectorises across them.
template <int kWidth>
void SumWindow(const float* map, int64_t width, const Window& window, float (&sums)[kWidth]) {
  for (int64_t y = window.y.begin; y < window.y.end; ++y) {
    for (int64_t x = window.x.begin; x < window.x.end; ++x) {
      for (int c = 0; c < kWidth; ++c) sums[c] += map[(y * width + x) * kWidth + c];
    }
  }
}

struct BinChannels {
  const float* first;
  int64_t count, plane, width, bins;
  float* out;

  template <int kWidth>
  void Average(const float* map, int64_t channel, const std::vector<Window>& windows) const {
    for (const Window& window : windows) {
      float sums[kWidth] = {};
      SumWindow(map, width, window, sums);
      const float cells = static_cast<float>(std::max<int64_t>(window.cells(), 1));
      for (int64_t c = 0; c < std::min<int64_t>(kWidth, count - channel); ++c) {
        out[(window.row * count + channel + c) * bins] = sums[c] / cells;
      }
    }
  }

  void AverageAll(const std::vector<Window>& windows) const {
    int64_t cells = 0;
    for (const Window& window : windows) cells += window.cells();
    // Transposing pays only if the windows cover a quarter of the map, and the channels of a block.
    const bool worth_transposing = cells > plane / 4 && count >= kBlock / 4;
    if (!worth_transposing) {
      for (int64_t c = 0; c < count; ++c) Average<1>(first + c * bins * plane, c, windows);
      return;
    }
    std::vector<float> pixels(plane * kBlock);
    for (int64_t c = 0; c < count; c += kBlock) {
      Simd().Transpose(first + c * bins * plane, bins * plane, std::min<int64_t>(kBlock, count - c), plane,
                       pixels.data(), kBlock);
      Average<kBlock>(pixels.data(), c, windows);
    }
  }
};

}  // namespace

void Run(const PsroiPool::Attrs& attrs, const PsroiPool::Inputs& in, Context& context) {
  const int64_t images = in.x.dim(0), bins = attrs.pooled_height * attrs.pooled_width;
  const int height = static_cast<int>(in.x.dim(2)), width = static_cast<int>(in.x.dim(3));
  std::vector<std::vector<int64_t>> rows_of(images);
  int64_t rows = 0;
  for (const int32_t image : ImageOfEachBox(in.boxes, in.counts, in.batch_indices, images)) {
    rows_of[image].push_back(rows++);
  }
  float* out =
      context.Output(PsroiPool::kOut, {rows, attrs.output_channels, attrs.pooled_height, attrs.pooled_width});
  for (int64_t image = 0; image < images; ++image) {
    context.ParallelFor(rows_of[image].empty() ? 0 : bins, [&](int64_t bin) {
      const int i = static_cast<int>(bin / attrs.pooled_width);
      const int j = static_cast<int>(bin % attrs.pooled_width);
      std::vector<Window> windows;
      for (const int64_t row : rows_of[image]) {
        const Box box = LoadBox(in.boxes.floats() + 4 * row);
        windows.push_back({row,
                           PsroiPoolBin(box.y1, box.y2, attrs.spatial_scale, attrs.pooled_height, i, height),
                           PsroiPoolBin(box.x1, box.x2, attrs.spatial_scale, attrs.pooled_width, j, width)});
      }
      const int64_t plane = int64_t{height} * width;
      BinChannels{in.x.floats() + (image * in.x.dim(1) + bin) * plane,
                  attrs.output_channels,
                  plane,
                  width,
                  bins,
                  out + bin}
          .AverageAll(windows);
    });
  }
}

}  // namespace detops::cpu
