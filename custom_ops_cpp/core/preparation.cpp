#include "core/preparation.h"

#include "core/error.h"
#include "core/indices.h"
#include "core/limits.h"

namespace detops {
namespace {

double ScaleOf(const PrepareImage::Inputs& in, int axis) {
  const double side = static_cast<double>(in.pixels.dim(axis));
  if (in.size.given()) return CheckedIndices(in.size, 1, kMaxImageSide, "sides")[axis] / side;
  if (!in.scale.given()) return 1;
  const double scale = in.scale.values<double>()[axis];
  if (!(scale * kMaxImageSide >= 1 && std::nearbyint(side * scale) <= kMaxImageSide)) {
    Refuse("scale must be at least 1 / ", kMaxImageSide, ", and leave a side of ", side, " at most ",
           kMaxImageSide, "; got ", scale);
  }
  return scale;
}

ImageAxis AxisOf(const PrepareImage::Attrs& attrs, const PrepareImage::Inputs& in, int index) {
  const double scale = ScaleOf(in, index);
  const std::vector<int32_t> pads =
      in.pads.given() ? CheckedIndices(in.pads, 0, kMaxImageSide, "pixels") : std::vector<int32_t>(4);
  ImageAxis axis{};
  axis.filter = scale == 1 ? ImageAxis::Filter::kNearest : attrs.interpolation;  // Any filter would copy.
  axis.in = static_cast<int>(in.pixels.dim(index));
  axis.out = Max(static_cast<int>(std::nearbyint(axis.in * scale)), 1);
  axis.before = pads[index];
  axis.padded = axis.before + axis.out + pads[2 + index];
  axis.step = 1 / scale;
  const int span = Max(static_cast<int>(std::ceil(2 * axis.Reach())), 1);
  axis.taps = axis.Widens() ? Min(span, axis.in) : span;
  return axis;
}

}  // namespace

PreparationPlan PlanPreparation(const PrepareImage::Attrs& attrs, const PrepareImage::Inputs& in) {
  const Tensor& pixels = in.pixels;
  if (pixels.size() == 0 || Max(pixels.dim(0), pixels.dim(1)) > kMaxImageSide) {
    Refuse("pixels must have sides of 1 to ", kMaxImageSide, ", got shape ", ListText(pixels.shape));
  }
  PreparationPlan plan{AxisOf(attrs, in, 0), AxisOf(attrs, in, 1), static_cast<int>(pixels.dim(2)), {}};
  for (int i = 0; i < PreparationPlan::kPlanes; ++i) {
    plan.planes[i] = {attrs.channels[i], attrs.mean[i], attrs.std[i], attrs.fill[i], attrs.round_levels};
  }
  return plan;
}

}  // namespace detops
