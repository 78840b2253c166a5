// ChannelsLastConv: chooses the method.
#include "cpu/convolution.h"

namespace detops::cpu {
namespace {

// Winograd's transform saves multiplications, but has more weights to fetch, and tiles to transform and to
// pad. This returns the side of the cheapest tile, or 1 for no transform.
int CheapestSide(const ConvShape& shape) {
  if (shape.kernel_height != 3 || shape.kernel_width != 3 || shape.stride_y != 1 || shape.stride_x != 1)
    return 1;
  // Costs are in multiplications, as measured with AVX-512.
  constexpr double kFetchWeight = 12, kTransformValue = 16;
  const double channels = static_cast<double>(shape.channels);
  const double filters = static_cast<double>(RoundUp(shape.filters, kBlock));
  const double transformed = static_cast<double>(RoundUp(shape.channels, kBlock)) + filters;
  const auto cost = [&](int side) {
    const double tiles =
        static_cast<double>(shape.images * CeilDiv(shape.out_height, side) * CeilDiv(shape.out_width, side));
    const double transforms = side == 1 ? 0 : tiles * transformed * kTransformValue;
    return (side + 2) * (side + 2) * (Max(tiles, kFetchWeight) * channels * filters + transforms);
  };
  const int side = cost(4) < cost(2) ? 4 : 2;
  return cost(side) < cost(1) ? side : 1;
}

ConvShape ShapeOf(const ChannelsLastConv::Attrs& attrs, const Tensor& x, const Tensor& weight) {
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

}  // namespace

void PackPanel(const Tensor& weight, int64_t first_filter, int64_t filters, int64_t width, float* out) {
  const int64_t channels = weight.dim(1), taps = weight.dim(2) * weight.dim(3), depth = channels * taps;
  const Buffer<float> by_channel(depth * filters);
  Simd().Transpose(weight.floats() + first_filter * depth, depth, filters, depth, by_channel.data(), filters);
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel, out += width) {
      std::copy_n(&by_channel[(channel * taps + tap) * filters], filters, out);
      std::fill(out + filters, out + width, 0.0f);
    }
  }
}

void Run(const ChannelsLastConv::Attrs& attrs, const ChannelsLastConv::Inputs& in, Context& context) {
  const ConvShape shape = ShapeOf(attrs, in.x, in.weight);
  const Shape out_shape{shape.images, shape.out_height, shape.out_width, shape.filters};
  float* out = context.Output(ChannelsLastConv::kOut, out_shape);
  if (CheckedElementCount(out_shape, "out") == 0) return;
  const Epilogue epilogue{
      in.bias.floats(), in.residual.floats(), out, static_cast<size_t>(shape.filters), attrs.activation,
      attrs.alpha,      attrs.residual_last};
  const Convolution conv{shape, in.x.floats(), in.weight, epilogue};
  if (attrs.depthwise) {
    ConvolveDepthwise(conv, context);
  } else if (const int side = CheapestSide(shape); side > 1) {
    ConvolveByWinograd(conv, side, context);
  } else {
    ConvolveDirectly(conv, context);
  }
}

}  // namespace detops::cpu
