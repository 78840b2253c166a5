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
      Finish(sums, kChannelsAtOnce, Min<int64_t>(kRun, shape.out_width - column), end - first,
             epilogue.At(column, first));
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
  const int64_t channels = shape.channels, length = shape.kernel_width * channels;
  int64_t column = first % shape.out_width, row = first / shape.out_width % shape.out_height;
  const float* image = x + first / shape.out_width / shape.out_height * shape.height * shape.width * channels;
  for (int64_t i = 0; i < count; ++i) {
    // The taps of one row of the kernel are neighbours in memory. Those from `begin` to `end` are on the map.
    const int64_t left = column * shape.stride_x - shape.left, top = row * shape.stride_y - shape.top;
    const int64_t begin = Max<int64_t>(-left, 0), end = Min(shape.kernel_width, shape.width - left);
    float* to = patches + i * patch_stride;
    for (int64_t y = top; y < top + shape.kernel_height; ++y, to += length) {
      if (y < 0 || y >= shape.height || begin >= end) {
        Clear(to, length);
        continue;
      }
      Clear(to, begin * channels);
      Copy(image + (y * shape.width + left + begin) * channels, (end - begin) * channels,
           to + begin * channels);
      Clear(to + end * channels, length - end * channels);
    }
    if (++column < shape.out_width) continue;
    column = 0;
    if (++row < shape.out_height) continue;
    row = 0;
    image += shape.height * shape.width * channels;
  }
}

void DepthwiseRow(const ConvShape& shape, const float* image, int64_t row, const float* weights,
                  const float* zeros, const Epilogue& epilogue) {
  const auto narrow = shape.stride_x == 1 ? DepthwiseRowOf<3, 1> : DepthwiseRowOf<3, 2>;
  const auto wide = shape.stride_x == 1 ? DepthwiseRowOf<5, 1> : DepthwiseRowOf<5, 2>;
  (shape.kernel_width == 3 ? narrow : wide)(shape, image, row, weights, zeros, epilogue);
}

}  // namespace detops::cpu::DETOPS_ISA
