#include "core/priors.h"

#include "core/error.h"
#include "core/limits.h"

namespace detops {
namespace {

PriorLayout EmptyLayout(const Tensor& x, const std::vector<float>& variances, const PriorGrid& grid) {
  return {static_cast<int>(x.dim(2)), static_cast<int>(x.dim(3)), grid, {}, LoadBox(variances.data())};
}

template <class Attrs, class Inputs>
PriorLayout NormalizedLayout(const Attrs& attrs, const Inputs& in) {
  const float width = static_cast<float>(in.image.dim(3));
  const float height = static_cast<float>(in.image.dim(2));
  const bool derived = attrs.step_w == 0 || attrs.step_h == 0;
  const float step_x = derived ? width / static_cast<float>(std::max<int64_t>(in.x.dim(3), 1)) : attrs.step_w;
  const float step_y =
      derived ? height / static_cast<float>(std::max<int64_t>(in.x.dim(2), 1)) : attrs.step_h;
  const float low = attrs.clip ? 0 : -INFINITY, high = attrs.clip ? 1 : INFINITY;
  return EmptyLayout(in.x, attrs.variances,
                     {step_x, step_y, attrs.offset, width, height, low, high, low, high});
}

PriorShape WithRatio(float size, float ratio, float shift_x = 0, float shift_y = 0) {
  return {shift_x, shift_y, size * std::sqrt(ratio) / 2, size / std::sqrt(ratio) / 2};
}

std::vector<float> ExpandedRatios(const PriorBox::Attrs& attrs) {
  constexpr float kSameRatioWithin = 1e-6f;  // As in Paddle.
  std::vector<float> ratios{1};
  for (const float ratio : attrs.aspect_ratios) {
    const auto is_close = [&](float listed) { return std::fabs(ratio - listed) < kSameRatioWithin; };
    if (std::any_of(ratios.begin(), ratios.end(), is_close)) continue;
    ratios.push_back(ratio);
    if (attrs.flip) ratios.push_back(1 / ratio);
  }
  return ratios;
}

}  // namespace

Shape PriorLayout::OutputShape() const {
  const Shape shape{rows, columns, static_cast<int64_t>(shapes.size()), 4};
  return flat ? Shape{CheckedElementCount(shape, "boxes") / 4, 4} : shape;
}

PriorLayout LayoutOf(const AnchorGenerator::Attrs& attrs, const AnchorGenerator::Inputs& in) {
  const float step_x = attrs.stride[0], step_y = attrs.stride[1];
  PriorLayout layout =
      EmptyLayout(in.x, attrs.variances, {step_x, step_y, 0, 1, 1, -INFINITY, INFINITY, -INFINITY, INFINITY});
  for (const float ratio : attrs.aspect_ratios) {
    const float base_w = std::round(std::sqrt(step_x * step_y / ratio));
    const float base_h = std::round(base_w * ratio);
    for (const float size : attrs.anchor_sizes) {
      layout.shapes.push_back({attrs.offset * (step_x - 1), attrs.offset * (step_y - 1),
                               (size / step_x * base_w - 1) / 2, (size / step_y * base_h - 1) / 2});
    }
  }
  return layout;
}

PriorLayout LayoutOf(const PriorBox::Attrs& attrs, const PriorBox::Inputs& in) {
  PriorLayout layout = NormalizedLayout(attrs, in);
  const std::vector<float> ratios = ExpandedRatios(attrs);
  const size_t square_follows = attrs.min_max_aspect_ratios_order ? 0 : ratios.size() - 1;
  for (size_t s = 0; s < attrs.min_sizes.size(); ++s) {
    for (size_t r = 0; r < ratios.size(); ++r) {
      layout.shapes.push_back(WithRatio(attrs.min_sizes[s], ratios[r]));
      if (r == square_follows && !attrs.max_sizes.empty()) {
        layout.shapes.push_back(WithRatio(std::sqrt(attrs.min_sizes[s] * attrs.max_sizes[s]), 1));
      }
    }
  }
  return layout;
}

PriorLayout LayoutOf(const DensityPriorBox::Attrs& attrs, const DensityPriorBox::Inputs& in) {
  int64_t count = 0;
  for (const int64_t density : attrs.densities) count += density * density * attrs.fixed_ratios.size();
  if (count > kMaxPriorsPerCell) {
    Refuse("densities and fixed_ratios give ", count, " priors per cell, past the limit of ",
           kMaxPriorsPerCell);
  }
  PriorLayout layout = NormalizedLayout(attrs, in);
  layout.flat = attrs.flatten_to_2d;
  layout.grid.low_start = 0;
  layout.grid.high_end = 1;
  const float step = std::trunc((layout.grid.step_x + layout.grid.step_y) / 2);
  for (size_t s = 0; s < attrs.fixed_sizes.size(); ++s) {
    const int density = attrs.densities[s];
    const float shift = std::trunc(step / static_cast<float>(density));
    const auto position = [&](int i) { return (shift - step) / 2 + static_cast<float>(i) * shift; };
    for (const float ratio : attrs.fixed_ratios) {
      for (int i = 0; i < density * density; ++i) {
        layout.shapes.push_back(
            WithRatio(attrs.fixed_sizes[s], ratio, position(i % density), position(i / density)));
      }
    }
  }
  return layout;
}

}  // namespace detops
