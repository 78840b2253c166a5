// RoiPool and PsroiPool. A thread takes one bin, so neighbours read neighbouring cells.
#include <cfloat>

#include "core/bins.h"
#include "cuda/execute.h"
#include "cuda/rows.cuh"

namespace detops::cuda {
namespace {

struct BinGrid {
  Floats x, boxes;
  BoxImages images;
  int channels, height, width;  // Of the map.
  int bins_y, bins_x;
  float scale;

  template <class Attrs, class Inputs>
  static BinGrid Of(const Attrs& attrs, const Inputs& in, Context& context) {
    return {Floats(in.x),
            Floats(in.boxes),
            ImagesOf(context, in.boxes, in.counts, in.batch_indices, in.x.dim(0)),
            Dim(in.x, 1),
            Dim(in.x, 2),
            Dim(in.x, 3),
            attrs.pooled_height,
            attrs.pooled_width,
            attrs.spatial_scale};
  }

  // Calls `visit(value, cell)` in reading order.
  template <class Visit>
  __device__ void ForEachCell(int image, int channel, CellRange down, CellRange across,
                              const Visit& visit) const {
    const int first = (image * channels + channel) * height * width;
    for (int y = down.begin; y < down.end; ++y) {
      for (int cell = y * width + across.begin; cell < y * width + across.end; ++cell) {
        visit(x[first + cell], cell);
      }
    }
  }
};

}  // namespace

void Run(const RoiPool::Attrs& attrs, const RoiPool::Inputs& in, Context& context) {
  const BinGrid grid = BinGrid::Of(attrs, in, context);
  const Shape shape{in.boxes.dim(0), grid.channels, grid.bins_y, grid.bins_x};
  const FloatOutput out = context.Output(RoiPool::kOut, shape);
  int64_t* argmax = context.Output<int64_t>(RoiPool::kArgmax, shape);
  ForEach(context, CheckedElementCount(shape, "out"), [=] __device__(int i) {
    const int line = i / grid.bins_x;
    const int map = line / grid.bins_y;
    const int row = map / grid.channels;
    const int image = grid.images.Of(row);
    const Box box = grid.boxes.BoxAt(row);
    const CellRange y = RoiPoolBin(box.y1, box.y2, grid.scale, grid.bins_y, line % grid.bins_y, grid.height);
    const CellRange x = RoiPoolBin(box.x1, box.x2, grid.scale, grid.bins_x, i % grid.bins_x, grid.width);
    float largest = 0;
    int place = -1;
    if (image >= 0 && y.size() > 0 && x.size() > 0) {
      largest = -FLT_MAX;
      grid.ForEachCell(image, map % grid.channels, y, x, [&](float value, int cell) {
        if (value > largest) {
          largest = value;
          place = cell;
        }
      });
    }
    out.Set(i, largest);
    if (argmax) argmax[i] = place;
  });
}

void Run(const PsroiPool::Attrs& attrs, const PsroiPool::Inputs& in, Context& context) {
  const BinGrid grid = BinGrid::Of(attrs, in, context);
  const Shape shape{in.boxes.dim(0), attrs.output_channels, grid.bins_y, grid.bins_x};
  const FloatOutput out = context.Output(PsroiPool::kOut, shape);
  ForEach(context, CheckedElementCount(shape, "out"), [=] __device__(int i) {
    const int row = i / grid.channels;
    const int image = grid.images.Of(row);
    const Box box = grid.boxes.BoxAt(row);
    const CellRange y =
        PsroiPoolBin(box.y1, box.y2, grid.scale, grid.bins_y, i / grid.bins_x % grid.bins_y, grid.height);
    const CellRange x = PsroiPoolBin(box.x1, box.x2, grid.scale, grid.bins_x, i % grid.bins_x, grid.width);
    float sum = 0;
    if (image >= 0) grid.ForEachCell(image, i % grid.channels, y, x, [&](float value, int) { sum += value; });
    out.Set(i, sum / static_cast<float>(Max(y.size() * x.size(), 1)));
  });
}

}  // namespace detops::cuda
