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
      float* first = image + row * x.padded;
      if (!is_padding) {
        const Tap* taps = &row_taps[resized_row * y.taps];
        const Tap* next = resized_row + 1 < y.out ? taps + y.taps : taps;
        Simd().BlendByteRows(in.pixels.values<uint8_t>(), row_bytes, taps, y.taps, next, line.data());
        for (int i = 0; i < PreparationPlan::kPlanes; ++i)
          PrefetchToRead(first + i * plane_size + x.before, x.out);
        Simd().BlendQuads(line.data(), plan.channels, column_taps.data(), x.taps, x.out, quads.data());
        Simd().NormalizePlanes(plan.planes, quads.data(), x.out, first + x.before, plane_size);
      }
      for (int i = 0; i < PreparationPlan::kPlanes; ++i) {
        float* out = first + i * plane_size;
        std::fill(out, out + x.before, plan.planes[i].fill);
        std::fill(out + x.before + (is_padding ? 0 : x.out), out + x.padded, plan.planes[i].fill);
      }
    }
  });
}

}  // namespace detops::cpu
