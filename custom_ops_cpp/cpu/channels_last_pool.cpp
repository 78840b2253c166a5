// ChannelsLastPool.
#include "cpu/execute.h"

namespace detops::cpu {

void Run(const ChannelsLastPool::Attrs& attrs, const ChannelsLastPool::Inputs& in, Context& context) {
  const int64_t images = in.x.dim(0), height = in.x.dim(1), width = in.x.dim(2), channels = in.x.dim(3);
  const int64_t kernel_height = attrs.whole_map ? height : attrs.kernel[0];
  const int64_t kernel_width = attrs.whole_map ? width : attrs.kernel[1];
  const int64_t out_height = (height + attrs.pads[0] + attrs.pads[2] - kernel_height) / attrs.strides[0] + 1;
  const int64_t out_width = (width + attrs.pads[1] + attrs.pads[3] - kernel_width) / attrs.strides[1] + 1;
  const Shape shape{images, out_height, out_width, channels};
  float* out = context.Output(ChannelsLastPool::kOut, shape);
  if (CheckedElementCount(shape, "out") == 0) return;

  const SimdKernels& simd = Simd();
  const float* x = in.x.floats();
  const auto pool = attrs.mode == ChannelsLastPool::Mode::kMax ? simd.MaxOfWindow : simd.MeanOfWindow;
  context.ParallelRanges(images * out_height, out_width * channels, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start_y = row % out_height * attrs.strides[0] - attrs.pads[0];
      const int64_t top = Max<int64_t>(start_y, 0), bottom = Min(start_y + kernel_height, height);
      const float* line = x + (row / out_height * height + top) * width * channels;
      for (int64_t column = 0; column < out_width; ++column) {
        const int64_t start_x = column * attrs.strides[1] - attrs.pads[1];
        const int64_t left = Max<int64_t>(start_x, 0), right = Min(start_x + kernel_width, width);
        pool(line + left * channels, bottom - top, right - left, width, channels,
             out + (row * out_width + column) * channels);
      }
    }
  });
}

}  // namespace detops::cpu
