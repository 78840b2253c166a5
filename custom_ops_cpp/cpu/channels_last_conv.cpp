// ChannelsLastConv, which chooses among the methods, and ChannelsLastSeparableConv.
#include <optional>

#include "cpu/convolution.h"

namespace detops::cpu {
namespace {

// Costs are in multiplications, as measured with AVX-512.
constexpr double kFetchWeight = 8, kTransformValue = 16;

double DirectCost(const ConvShape& shape) {
  const double pixels = static_cast<double>(shape.images * shape.out_height * shape.out_width);
  return 9 * (pixels + kFetchWeight) * static_cast<double>(shape.channels * RoundUp(shape.filters, kBlock));
}

double WinogradCost(const ConvShape& shape, Tiling tiling) {
  const TileSides sides = SidesOf(tiling);
  const int64_t tiles =
      shape.images * CeilDiv(shape.out_height, sides.outputs) * CeilDiv(shape.out_width, sides.outputs);
  const double points = static_cast<double>(tiles) * sides.points * sides.points;
  const double fetching = kFetchWeight * sides.filter_points * sides.filter_points;
  const int64_t filters = RoundUp(shape.filters, kBlock);
  return (points + fetching) * static_cast<double>(shape.channels * filters) +
         points * kTransformValue * static_cast<double>(RoundUp(shape.channels, kBlock) + filters);
}

// Winograd's transform saves multiplications, but has more weights to fetch, and tiles to transform and to
// pad. Nothing is returned where it does not pay.
std::optional<Tiling> CheapestTiling(const ConvShape& shape) {
  if (shape.kernel_height != 3 || shape.kernel_width != 3) return std::nullopt;
  if (shape.stride_y != shape.stride_x || shape.stride_x > 2) return std::nullopt;
  Tiling best = Tiling::kStrided;
  if (shape.stride_x == 1) {
    best = WinogradCost(shape, Tiling::kLarge) < WinogradCost(shape, Tiling::kSmall) ? Tiling::kLarge
                                                                                     : Tiling::kSmall;
  }
  return WinogradCost(shape, best) < DirectCost(shape) ? std::optional(best) : std::nullopt;
}

template <class Attrs>
ConvShape ShapeOf(const Attrs& attrs, const Tensor& x, const Tensor& weight) {
  ConvShape shape;
  shape.images = x.dim(0);
  shape.height = x.dim(1);
  shape.width = x.dim(2);
  shape.channels = x.dim(3);
  shape.filters = weight.dim(0);
  shape.kernel_height = weight.dim(2);
  shape.kernel_width = weight.dim(3);
  shape.stride_y = attrs.strides[0];
  shape.stride_x = attrs.strides[1];
  shape.top = attrs.pads[0];
  shape.left = attrs.pads[1];
  shape.out_height = (shape.height + shape.top + attrs.pads[2] - shape.kernel_height) / shape.stride_y + 1;
  shape.out_width = (shape.width + shape.left + attrs.pads[3] - shape.kernel_width) / shape.stride_x + 1;
  return shape;
}

// The ops declare one list of activations, so their enumerations agree.
template <class Attrs, class Inputs>
Epilogue EpilogueOf(const Attrs& attrs, const Inputs& in, float* out) {
  const size_t filters = in.weight.dim(0);
  const auto activation = static_cast<Activation>(attrs.activation);
  return {in.bias.floats(), in.residual.floats(), out, filters, activation, attrs.alpha, attrs.residual_last};
}

}  // namespace

void Run(const ChannelsLastConv::Attrs& attrs, const ChannelsLastConv::Inputs& in, Context& context) {
  const ConvShape shape = ShapeOf(attrs, in.x, in.weight);
  const Shape out_shape{shape.images, shape.out_height, shape.out_width, shape.filters};
  float* out = context.Output(ChannelsLastConv::kOut, out_shape);
  if (CheckedElementCount(out_shape, "out") == 0) return;
  const Convolution conv{shape, in.x.floats(), in.weight, EpilogueOf(attrs, in, out)};
  if (attrs.depthwise) {
    ConvolveDepthwise(conv, context);
  } else if (const std::optional<Tiling> tiling = CheapestTiling(shape)) {
    ConvolveByWinograd(conv, *tiling, context);
  } else {
    ConvolveDirectly(conv, context);
  }
}

void Run(const ChannelsLastSeparableConv::Attrs& attrs, const ChannelsLastSeparableConv::Inputs& in,
         Context& context) {
  const ConvShape shape = ShapeOf(attrs, in.x, in.depthwise_weight);
  const Shape out_shape{shape.images, shape.out_height, shape.out_width, in.weight.dim(0)};
  float* out = context.Output(ChannelsLastSeparableConv::kOut, out_shape);
  if (CheckedElementCount(out_shape, "out") == 0) return;
  Epilogue between{};
  between.bias = in.depthwise_bias.floats();
  between.activation = static_cast<Activation>(attrs.depthwise_activation);
  between.alpha = attrs.depthwise_alpha;
  ConvolveSeparably({shape, in.x.floats(), in.depthwise_weight, between}, in.weight,
                    EpilogueOf(attrs, in, out), context);
}

}  // namespace detops::cpu
