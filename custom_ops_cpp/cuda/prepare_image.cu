// PrepareImage. One launch works out the taps of every row and column. In the next, a thread makes one pixel
// of each plane, summing in the CPU's order so that it gets the same bits.
#include "core/preparation.h"
#include "cuda/execute.h"
#include "cuda/launch.cuh"

namespace detops::cuda {
namespace {

struct PixelTap {
  int32_t index;
  float weight;
};

}  // namespace

void Run(const PrepareImage::Attrs& attrs, const PrepareImage::Inputs& in, Context& context) {
  const PreparationPlan plan = PlanPreparation(attrs, in);
  const ImageAxis y = plan.y, x = plan.x;
  float* image = context.Output<float>(PrepareImage::kImage, plan.OutputShape());
  PixelTap* row_taps = context.Scratch<PixelTap>(int64_t{y.out} * y.taps);
  PixelTap* column_taps = context.Scratch<PixelTap>(int64_t{x.out} * x.taps);
  ForEach(context, Max(y.out, x.out), [=] __device__(int k) {
    if (k < y.out) y.Taps(k, row_taps + k * y.taps);
    if (k < x.out) x.Taps(k, column_taps + k * x.taps);
  });

  const uint8_t* pixels = in.pixels.values<uint8_t>();
  const int plane_size = y.padded * x.padded;
  ForEach(context, plane_size, [=] __device__(int i) {
    constexpr int kPlanes = PreparationPlan::kPlanes;
    const int row = i / x.padded - y.before, column = i % x.padded - x.before;
    if (row < 0 || row >= y.out || column < 0 || column >= x.out) {
      for (int p = 0; p < kPlanes; ++p) image[p * plane_size + i] = plan.planes[p].fill;
      return;
    }
    float levels[kPlanes] = {};
    for (int u = 0; u < x.taps; ++u) {
      const PixelTap across = column_taps[column * x.taps + u];
      float sums[kPlanes] = {};
      for (int v = 0; v < y.taps; ++v) {
        const PixelTap down = row_taps[row * y.taps + v];
        const uint8_t* pixel = pixels + (down.index * x.in + across.index) * plan.channels;
        for (int p = 0; p < kPlanes; ++p) sums[p] += pixel[plan.planes[p].channel] * down.weight;
      }
      for (int p = 0; p < kPlanes; ++p) levels[p] += sums[p] * across.weight;
    }
    for (int p = 0; p < kPlanes; ++p) image[p * plane_size + i] = plan.planes[p].Normalized(levels[p]);
  });
}

}  // namespace detops::cuda
