// A depthwise convolution, alone or with the 1 x 1 convolution after it.
#include "cpu/convolution.h"

namespace detops::cpu {
namespace {

constexpr int64_t kRowsTogether = 2;  // They share most of their loads.

class Depthwise {
 public:
  Depthwise(const Convolution& conv, Context& context) : conv_(conv), shape_(conv.shape), context_(context) {
    const int64_t taps = shape_.kernel_height * shape_.kernel_width, lanes = Simd().lanes;
    weights_ = context.weights().Get(conv.weight, {kDepthwiseForm}, [&] {
      Buffer<float> packed(taps * RoundUp(shape_.channels, lanes));
      for (int64_t c = 0; c < shape_.channels; c += lanes) {
        PackPanel(conv.weight, c, Min(lanes, shape_.channels - c), &packed[c * taps]);
      }
      return packed;
    });
  }

  // Rows are numbered through the batch, and the epilogue is for the first of them.
  void Convolve(int64_t first, int64_t count, const Epilogue& epilogue) const {
    const int64_t cost = kRowsTogether * shape_.out_width * shape_.channels * shape_.kernel_width;
    context_.ParallelRanges(CeilDiv(count, kRowsTogether), cost, [&](int64_t begin, int64_t end) {
      const int64_t skipped = begin * kRowsTogether, taken = Min(end * kRowsTogether, count) - skipped;
      ForEachImage(first + skipped, taken, shape_.out_height, [&](int64_t image, int64_t row, int64_t rows) {
        const int64_t pixel = (image * shape_.out_height + row - first) * shape_.out_width;
        Simd().DepthwiseRows(shape_, InputRow(image, 0), row, rows, weights_->data(), epilogue.At(pixel, 0));
      });
    });
  }

  // The inputs that the `count` rows after `row` read, and it does not.
  Span InputsAfter(int64_t row, int64_t count) const {
    const int64_t read = row % shape_.out_height * shape_.stride_y - shape_.top + shape_.kernel_height;
    const float* first = InputRow(row / shape_.out_height, Clamp<int64_t>(read, 0, shape_.height));
    const int64_t floats = count * shape_.stride_y * shape_.width * shape_.channels;
    return {first, static_cast<size_t>(Min<int64_t>(floats, InputRow(shape_.images, 0) - first))};
  }

 private:
  const float* InputRow(int64_t image, int64_t row) const {
    return conv_.x + (image * shape_.height + row) * shape_.width * shape_.channels;
  }

  const Convolution& conv_;
  const ConvShape& shape_;
  Context& context_;
  PackedWeights weights_;
};

}  // namespace

void ConvolveDepthwise(const Convolution& conv, Context& context) {
  Depthwise(conv, context).Convolve(0, conv.shape.images * conv.shape.out_height, conv.epilogue);
}

void ConvolveSeparably(const Convolution& depthwise, const Tensor& weight, const Epilogue& epilogue,
                       Context& context) {
  const ConvShape& shape = depthwise.shape;
  const Depthwise first_step(depthwise, context);
  const DenseFilters filters(weight, 1, context);
  constexpr size_t kCrowdedDepth = 256;  // Shorter pixels spread over the cache by themselves.
  const size_t depth = shape.channels,
               stride = depth < kCrowdedDepth ? RoundUp(depth, kBlock) : SpreadStride(depth);
  const int64_t band_rows = RoundUp(CeilDiv(filters.BandPixels(), shape.out_width), kRowsTogether);
  const auto convolve = [&](int64_t first, int64_t count) {
    const size_t pixels = count * shape.out_width;
    const Buffer<float> between(pixels * stride);
    Epilogue into_between = depthwise.epilogue;
    into_between.out = between.data();
    into_between.pixel_stride = stride;
    first_step.Convolve(first, count, into_between);
    filters.Apply({between.data(), pixels, stride, depth}, epilogue.At(first * shape.out_width, 0), 0,
                  first_step.InputsAfter(first + count - 1, count));
  };
  ForEachBand(shape.images * shape.out_height, band_rows, kRowsTogether, filters.panels(), context, convolve);
}

}  // namespace detops::cpu
