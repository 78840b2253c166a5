#include "core/resize.h"

#include "core/error.h"
#include "core/limits.h"

namespace detops {
namespace {

ResizeAxis AxisFor(const Interpolate::Attrs& attrs, int in, int out, float scale) {
  using Mode = Interpolate::Mode;
  float step = static_cast<float>(in) / static_cast<float>(out);
  if (out == 1) {
    step = 0;
  } else if (attrs.align_corners) {
    step = static_cast<float>(in - 1) / static_cast<float>(out - 1);
  } else if (scale > 0 && attrs.step_from_scale) {
    step = 1 / scale;
  }
  if (attrs.mode == Mode::kNearest) return {in, out, 1, step, false, attrs.align_corners};
  if (attrs.mode == Mode::kLinear) return {in, out, 2, step, attrs.half_pixel && !attrs.align_corners, false};
  return {in, out, 4, step, !attrs.align_corners, false};
}

}  // namespace

ResizePlan PlanResize(const Interpolate::Attrs& attrs, const Shape& input, const std::vector<int64_t>& sizes,
                      const std::vector<float>& scales) {
  for (const float scale : scales) {
    if (!(scale > 0 && IsFinite(scale))) Refuse("scale_tensor must be positive and finite, got ", scale);
  }
  const std::vector<float>& scale_of = scales.empty() ? attrs.scale : scales;
  const size_t first = attrs.channels_last ? 1 : 2;
  ResizePlan plan{attrs.channels_last ? input[0] : input[0] * input[1],
                  attrs.channels_last ? input.back() : 1,
                  {},
                  input,
                  true};
  for (size_t axis = 0; axis < input.size() - 2; ++axis) {
    const int64_t in = input[first + axis];
    const float scale = scale_of.empty() ? 0 : scale_of[axis % scale_of.size()];
    if (in == 0) Refuse("x must have cells on each spatial axis, got shape ", ListText(input));
    int64_t out;
    if (!sizes.empty()) {
      out = sizes[axis];
      if (out < 1 || out > kMaxElements) {
        Refuse("size_tensor must be from 1 to ", kMaxElements, ", got ", out);
      }
    } else if (scale > 0) {
      const double scaled = std::trunc(static_cast<float>(in) * scale);
      if (scaled < 1 || scaled > kMaxElements) {
        Refuse(scales.empty() ? "scale" : "scale_tensor", " of ", scale, " turns a size of ", in, " into ",
               scaled, ", outside the limit of 1 to ", kMaxElements);
      }
      out = static_cast<int64_t>(scaled);
    } else {
      out = attrs.size[axis];
    }
    plan.output_shape[first + axis] = out;
    plan.is_copy &= out == in;
    plan.axes.push_back(AxisFor(attrs, static_cast<int>(in), static_cast<int>(out), scale));
  }
  return plan;
}

}  // namespace detops
