// ChannelsLastConv without a transform.
//
// A dense convolution is a matrix product: a row for each output pixel, holding what it reads, times a column
// for each filter. With a 1 x 1 kernel the input is that matrix already.
#include "cpu/convolution.h"

namespace detops::cpu {
namespace {

constexpr int64_t kDepthAtOnce = 512;   // Two panels of weights this deep stay in the second-level cache.
constexpr int64_t kBandPixels = 96;     // Enough to hide the fetching of the weights.
constexpr int64_t kBandWork = 1 << 20;  // Multiplications that are worth a task.

// Writes [panel][tap][channel][filter].
Buffer<float> Pack(const Tensor& weight, const Panels& panels, int64_t depth, Context& context) {
  Buffer<float> packed = AllocateWeights(panels.count() * depth * panels.width());
  context.ParallelFor(panels.count(), [&](int64_t panel) {
    PackPanel(weight, panels.First(panel), panels.Filters(panel), panels.width(),
              &packed[panel * depth * panels.width()]);
  });
  return packed;
}

bool IsPointwise(const ConvShape& shape) {
  return shape.kernel_height == 1 && shape.kernel_width == 1 && shape.stride_y == 1 && shape.stride_x == 1 &&
         shape.out_height == shape.height && shape.out_width == shape.width;
}

// Pixels a multiple of 2 KB apart evict each other from the first-level cache, so a copy of them is faster.
bool HasCrowdedPixels(const ConvShape& shape) { return shape.channels % 512 == 0; }

}  // namespace

void ConvolveDirectly(const Convolution& conv, Context& context) {
  const SimdKernels& simd = Simd();
  const ConvShape& shape = conv.shape;
  const Panels panels(shape.filters);
  const int64_t depth = shape.kernel_height * shape.kernel_width * shape.channels;
  const int64_t depth_step = CeilDiv(depth, CeilDiv(depth, kDepthAtOnce));
  const PackedWeights weights = context.weights().Get(
      conv.weight, kDirectForm, [&] { return Pack(conv.weight, panels, depth, context); });
  const bool is_in_place = IsPointwise(shape) && !HasCrowdedPixels(shape);
  const int64_t patch_stride = is_in_place ? depth : SpreadStride(depth + kBlock);
  const int64_t pixels = shape.images * shape.out_height * shape.out_width;
  const int64_t band_pixels = Max(kBandPixels, kBandWork / (depth * RoundUp(shape.filters, kBlock)));

  ForEachBand(pixels, band_pixels, panels, context, [&](int64_t first, int64_t count) {
    const Buffer<float> patches(is_in_place ? 0 : count * patch_stride);
    if (!is_in_place) {
      context.ParallelRanges(count, depth, [&](int64_t begin, int64_t end) {
        simd.GatherPatches(shape, conv.x, first + begin, end - begin, &patches[begin * patch_stride],
                           patch_stride);
      });
    }
    const float* rows = is_in_place ? conv.x + first * depth : patches.data();
    context.ParallelFor(panels.count(), [&](int64_t panel) {
      const Buffer<float> sums(depth_step < depth ? count * panels.width() : 0);
      const Epilogue epilogue = conv.epilogue.At(first, panels.First(panel));
      Product product{};
      product.sums = sums.data();
      product.left_stride = patch_stride;
      product.right_stride = product.sums_stride = panels.width();
      product.rows = count;
      product.columns = panels.Filters(panel);
      for (int64_t done = 0; done < depth; done += depth_step) {
        product.depth = Min(depth_step, depth - done);
        product.left = rows + done;
        product.right = weights->data() + (panel * depth + done) * panels.width();
        product.next_right = product.right + product.depth * panels.width();
        product.accumulates = done > 0;
        product.epilogue = done + depth_step >= depth ? &epilogue : nullptr;
        simd.Multiply(product);
      }
    });
  });
}

void ConvolveDepthwise(const Convolution& conv, Context& context) {
  const SimdKernels& simd = Simd();
  const ConvShape& shape = conv.shape;
  const int64_t taps = shape.kernel_height * shape.kernel_width, width = RoundUp(shape.channels, simd.lanes);
  const PackedWeights weights = context.weights().Get(conv.weight, kDepthwiseForm, [&] {
    Buffer<float> packed(taps * width);
    PackPanel(conv.weight, 0, shape.channels, width, packed.data());
    return packed;
  });
  const std::vector<float> zeros(width);
  const int64_t row_cost = shape.out_width * width * shape.kernel_width;
  context.ParallelRanges(shape.images * shape.out_height, row_cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const float* image = conv.x + row / shape.out_height * shape.height * shape.width * shape.channels;
      simd.DepthwiseRow(shape, image, row % shape.out_height, weights->data(), zeros.data(),
                        conv.epilogue.At(row * shape.out_width, 0));
    }
  });
}

}  // namespace detops::cpu
