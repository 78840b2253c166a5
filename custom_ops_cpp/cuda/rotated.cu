// RotatedIou and RotatedRoiAlign.
#include "core/rotated_grid.h"
#include "cuda/execute.h"
#include "cuda/rotated.cuh"
#include "cuda/rows.cuh"

namespace detops::cuda {

const RotatedBox* RotatedBoxesOf(Context& context, const Tensor& boxes) {
  const Floats values(boxes);
  RotatedBox* rows = context.Scratch<RotatedBox>(boxes.size() / 5);
  ForEach(context, boxes.size() / 5, [=] __device__(int row) { rows[row] = RotatedBoxAt(values, row); });
  return rows;
}

void Run(const RotatedIou::Attrs&, const RotatedIou::Inputs& in, Context& context) {
  const int rows = Dim(in.boxes, 0), columns = Dim(in.others, 0);
  const FloatOutput out = context.Output(RotatedIou::kIou, {rows, columns});
  const RotatedBox *boxes = RotatedBoxesOf(context, in.boxes), *others = RotatedBoxesOf(context, in.others);
  ForEach(context, rows * columns, [=] __device__(int i) {
    const RotatedPair<float> pair(boxes[i / columns], others[i % columns]);
    out.Set(i, pair.Overlaps() ? pair.Iou() : 0);
  });
}

// A thread takes one bin of a few channels, which share the work of locating each sample. Neighbours take
// neighbouring bins, and boxes vary faster than channels, so that those which run together share the cache.
void Run(const RotatedRoiAlign::Attrs& attrs, const RotatedRoiAlign::Inputs& in, Context& context) {
  constexpr int kChannels = 8;
  const int count = Dim(in.boxes, 0), channels = Dim(in.x, 1), width = Dim(in.x, 3),
            plane = Dim(in.x, 2) * width;
  const BoxImages images = ImagesOf(context, in.boxes, in.counts, in.batch_indices, in.x.dim(0));
  const RotatedSampling sampling{attrs.spatial_scale,
                                 attrs.pooled_height,
                                 attrs.pooled_width,
                                 attrs.sampling_ratio,
                                 attrs.aligned,
                                 Dim(in.x, 2),
                                 width};
  const int bins = sampling.bins_y * sampling.bins_x;
  const FloatOutput out =
      context.Output(RotatedRoiAlign::kOut, {count, channels, sampling.bins_y, sampling.bins_x});
  const Floats x(in.x), boxes(in.boxes);
  RotatedGrid* grids = context.Scratch<RotatedGrid>(count);
  ForEach(context, count, [=] __device__(int row) {
    grids[row] = images.Of(row) < 0 ? RotatedGrid() : RotatedGrid(boxes, row, sampling);
  });
  ForEach(context, CeilDiv(channels, kChannels) * count * bins, [=] __device__(int i) {
    const int bin = i % bins, row = i / bins % count, first = i / bins / count * kChannels;
    const int last = Min(kChannels, channels - first) - 1, map = (images.Of(row) * channels + first) * plane;
    const RotatedGrid grid = grids[row];
    float sums[kChannels] = {};
    grid.ForEachSample(bin / sampling.bins_x, bin % sampling.bins_x,
                       [&](const Between& down, const Between& across) {
                         const auto add = [&](int cell, float weight) {
                           for (int c = 0; c < kChannels; ++c)
                             sums[c] = fmaf(weight, x[map + Min(c, last) * plane + cell], sums[c]);
                         };
                         add(down.low * width + across.low, (1 - down.fraction) * (1 - across.fraction));
                         add(down.low * width + across.high, (1 - down.fraction) * across.fraction);
                         add(down.high * width + across.low, down.fraction * (1 - across.fraction));
                         add(down.high * width + across.high, down.fraction * across.fraction);
                       });
    for (int c = 0; c < kChannels; ++c) {
      if (c <= last) out.Set((row * channels + first + c) * bins + bin, sums[c] * grid.share());
    }
  });
}

}  // namespace detops::cuda
