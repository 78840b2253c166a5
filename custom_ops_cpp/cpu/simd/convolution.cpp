// The loops of convolutions that read the map itself: sampling, gathering, and depthwise sums.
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

constexpr int kRun = 8;  // Outputs of a depthwise row that are summed together, and so share their loads.
constexpr int kChannelsAtOnce = 128;

// `pixels` is [kSide][kSpan]. Only the first `count` channels from `channel` are read.
template <int kSide, int kStride, int kSpan>
DETOPS_INLINE void SumRun(const float* const* pixels, size_t channel, size_t count, const float* weights,
                          size_t tap_stride, float* sums) {
  Floats run[kRun] = {};
  _Pragma("GCC unroll 1") for (int y = 0; y < kSide; ++y, pixels += kSpan) {
    Floats taps[kSide];
    DETOPS_UNROLL for (int x = 0; x < kSide; ++x) taps[x] =
        Load(weights + (y * kSide + x) * tap_stride + channel);
    _Pragma("GCC unroll 32") for (int i = 0; i < kSpan; ++i) {
      const Floats value = LoadUpTo(pixels[i] + channel, count);
      DETOPS_UNROLL for (int x = 0; x < kSide; ++x) {
        const int output = (i - x) / kStride;
        if (i >= x && (i - x) % kStride == 0 && output < kRun) {
          run[output] = MultiplyAdd(value, taps[x], run[output]);
        }
      }
    }
  }
  DETOPS_UNROLL for (int i = 0; i < kRun; ++i) Store(run[i], sums + i * kChannelsAtOnce);
}

template <int kSide, int kStride>
void DepthwiseRowOf(const ConvShape& shape, const float* image, int64_t row, const float* weights,
                    const float* zeros, const Epilogue& epilogue) {
  constexpr int kSpan = (kRun - 1) * kStride + kSide;
  const size_t channels = shape.channels, tap_stride = (channels + kLanes - 1) / kLanes * kLanes;
  for (int64_t column = 0; column < shape.out_width; column += kRun) {
    const float* pixels[kSide * kSpan];
    for (int i = 0; i < kSide; ++i) {
      const int64_t y = row * shape.stride_y - shape.top + i;
      for (int j = 0; j < kSpan; ++j) {
        const int64_t x = column * kStride - shape.left + j;
        const bool is_inside = y >= 0 && y < shape.height && x >= 0 && x < shape.width;
        pixels[i * kSpan + j] = is_inside ? image + (y * shape.width + x) * channels : zeros;
      }
    }
    for (size_t first = 0; first < channels; first += kChannelsAtOnce) {
      alignas(64) float sums[kRun * kChannelsAtOnce];
      const size_t end = Min(first + kChannelsAtOnce, channels);
      size_t channel = first;
      for (; channel + kLanes <= end; channel += kLanes) {
        SumRun<kSide, kStride, kSpan>(pixels, channel, kLanes, weights, tap_stride, sums + (channel - first));
      }
      if (channel < end) {
        SumRun<kSide, kStride, kSpan>(pixels, channel, end - channel, weights, tap_stride,
                                      sums + (channel - first));
      }
      Finish(sums, kChannelsAtOnce, column, Min<int64_t>(kRun, shape.out_width - column), end - first,
             epilogue.At(0, first));
    }
  }
}

}  // namespace

void SampleCorners(const float* map, const Corners* corners, float* out) {
  for (const Corners* at = corners; at < corners + kPositions; ++at) {
    DETOPS_UNROLL for (int v = 0; v < kBlock; v += kLanes, out += kLanes) {
      Floats sum = Load(map + at->offsets[0] + v) * at->weights[0];
      DETOPS_UNROLL for (int c = 1; c < 4; ++c) {
        sum = MultiplyAdd(Load(map + at->offsets[c] + v), Splat<Floats>(at->weights[c]), sum);
      }
      Store(sum, out);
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

void DepthwiseRow(const ConvShape& shape, const float* image, int64_t row, const float* weights,
                  const float* zeros, const Epilogue& epilogue) {
  const auto narrow = shape.stride_x == 1 ? DepthwiseRowOf<3, 1> : DepthwiseRowOf<3, 2>;
  const auto wide = shape.stride_x == 1 ? DepthwiseRowOf<5, 1> : DepthwiseRowOf<5, 2>;
  (shape.kernel_width == 3 ? narrow : wide)(shape, image, row, weights, zeros, epilogue);
}

}  // namespace detops::cpu::DETOPS_ISA
