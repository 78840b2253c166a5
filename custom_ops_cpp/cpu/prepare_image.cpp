// PrepareImage. A row of the output is made whole while it is in the cache: the rows that it reads are
// blended into one line, that line is resized, and its pixels are split into planes and normalised.
#include "core/preparation.h"
#include "cpu/execute.h"

namespace detops::cpu {
namespace {

std::vector<Tap> TapsOf(const ImageAxis& axis) {
  std::vector<Tap> taps(size_t{1} * axis.out * axis.taps);
  for (int k = 0; k < axis.out; ++k) axis.Taps(k, &taps[size_t{1} * k * axis.taps]);
  return taps;
}

}  // namespace

void Run(const PrepareImage::Attrs& attrs, const PrepareImage::Inputs& in, Context& context) {
  const PreparationPlan plan = PlanPreparation(attrs, in);
  const ImageAxis &y = plan.y, &x = plan.x;
  float* image = context.Output(PrepareImage::kImage, plan.OutputShape());
  const std::vector<Tap> row_taps = TapsOf(y), column_taps = TapsOf(x);
  const int64_t row_bytes = int64_t{x.in} * plan.channels;
  const int64_t plane_size = int64_t{y.padded} * x.padded;
  const int64_t cost = int64_t{PreparationPlan::kPlanes} * x.padded + row_bytes * y.taps / kQuad;

  context.ParallelRanges(y.padded, cost, [&](int64_t begin, int64_t end) {
    std::vector<float> line(row_bytes + kQuad);
    const Buffer<float> quads(size_t{kQuad} * x.out);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t resized_row = row - y.before;
      const bool is_padding = resized_row < 0 || resized_row >= y.out;
      if (!is_padding) {
        Simd().BlendByteRows(in.pixels.values<uint8_t>(), row_bytes, &row_taps[resized_row * y.taps], y.taps,
                             line.data());
        Simd().BlendQuads(line.data(), plan.channels, column_taps.data(), x.taps, x.out, quads.data());
      }
      for (int i = 0; i < PreparationPlan::kPlanes; ++i) {
        const ImagePlane& plane = plan.planes[i];
        float* out = image + i * plane_size + row * x.padded;
        const int count = is_padding ? 0 : x.out;
        std::fill(out, out + x.before, plane.fill);
        Simd().NormalizeChannel(plane, quads.data(), count, out + x.before);
        std::fill(out + x.before + count, out + x.padded, plane.fill);
      }
    }
  });
}

}  // namespace detops::cpu
