// The loops that collect what each output of a convolution reads.
#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {
namespace {

// These two write whole vectors.
DETOPS_INLINE void Clear(float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) Store(Floats{}, to + i);
}
DETOPS_INLINE void Copy(const float* from, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes) Store(LoadUpTo(from + i, count - i), to + i);
}

// Copies one row of taps for `count` output pixels from `column` on. A null `row` is padding.
DETOPS_INLINE void GatherRow(const ConvShape shape, const float* row, int64_t column, int64_t count,
                             float* to, size_t patch_stride) {
  const int64_t channels = shape.channels, length = shape.kernel_width * channels;
  for (int64_t i = 0, left = column * shape.stride_x - shape.left; i < count;
       ++i, left += shape.stride_x, to += patch_stride) {
    // The taps from `begin` to `end` are on the map.
    const int64_t begin = Max<int64_t>(-left, 0), end = Min(shape.kernel_width, shape.width - left);
    if (row && end - begin == shape.kernel_width) {
      Copy(row + left * channels, length, to);
    } else if (row && begin < end) {
      Clear(to, begin * channels);
      Copy(row + (left + begin) * channels, (end - begin) * channels, to + begin * channels);
      Clear(to + end * channels, length - end * channels);
    } else {
      Clear(to, length);
    }
  }
}

}  // namespace

void SampleCorners(const float* map, const Corners* corners, size_t count, size_t channels, float* patches,
                   size_t patch_stride) {
  for (size_t i = 0; i < count; ++i, patches += patch_stride) {
    const Corners at = corners[i];
    for (size_t c = 0; c < channels; c += kLanes) {
      Floats sum = Load(map + at.offsets[0] + c) * at.weights[0];
      DETOPS_UNROLL for (int corner = 1; corner < 4; ++corner) {
        sum = MultiplyAdd(Load(map + at.offsets[corner] + c), Splat<Floats>(at.weights[corner]), sum);
      }
      Store(sum, patches + c);
    }
  }
}

void GatherPatches(const ConvShape& shape, const float* x, int64_t first, int64_t count, float* patches,
                   size_t patch_stride) {
  // The taps of one row of the kernel are neighbours in memory, so each row is copied for a run of pixels.
  for (int64_t pixel = first, run; pixel < first + count; pixel += run) {
    const int64_t line = pixel / shape.out_width, column = pixel % shape.out_width;
    run = Min(first + count - pixel, shape.out_width - column);
    const int64_t image = line / shape.out_height, top = line % shape.out_height * shape.stride_y - shape.top;
    for (int64_t i = 0; i < shape.kernel_height; ++i) {
      const bool is_inside = top + i >= 0 && top + i < shape.height;
      const float* row =
          is_inside ? x + (image * shape.height + top + i) * shape.width * shape.channels : nullptr;
      float* to = patches + (pixel - first) * patch_stride + i * shape.kernel_width * shape.channels;
      GatherRow(shape, row, column, run, to, patch_stride);
    }
  }
}

}  // namespace detops::cpu::DETOPS_ISA
