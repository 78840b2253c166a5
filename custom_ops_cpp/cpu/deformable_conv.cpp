// DeformableConv.
//
// The input goes channels last, so that one bilinear sample serves a vector of channels. A task then takes
// kPositions output positions, and multiplies their samples by the filters a cache-sized run of channels at a
// time.
#include "core/bins.h"
#include "cpu/execute.h"

namespace detops::cpu {
namespace {

class Convolution {
 public:
  Convolution(const DeformableConv::Attrs& attrs, const DeformableConv::Inputs& in)
      : attrs_(attrs),
        in_(in),
        channels_(in.x.dim(1)),
        plane_(in.x.dim(2) * in.x.dim(3)),
        taps_(in.weight.dim(2) * in.weight.dim(3)),
        positions_(in.offset.dim(2) * in.offset.dim(3)),
        filters_(in.weight.dim(0)),
        // After the map comes a pixel of zeros, for corners outside. A block may read past a pixel's end.
        pixels_((plane_ + 1) * channels_ + kBlock) {
    std::fill_n(&pixels_[plane_ * channels_], channels_ + kBlock, 0.0f);
  }

  void Convolve(int64_t image, float* out, Context& context) const {
    const float* x = in_.x.floats() + image * channels_ * plane_;
    context.ParallelRanges(
        CeilDiv(plane_, kPositions), kPositions * channels_, [&](int64_t begin, int64_t end) {
          const int64_t first = begin * kPositions;
          const int64_t count = std::min(end * kPositions, plane_) - first;
          Simd().Transpose(x + first, plane_, channels_, count, &pixels_[first * channels_], channels_);
        });
    context.ParallelFor(CeilDiv(positions_, kPositions), [&](int64_t panel) {
      ConvolvePanel(image, panel * kPositions, out + image * filters_ * positions_);
    });
  }

 private:
  static constexpr int64_t kDepth = 512;  // Samples of a position that are multiplied at once.

  // Where each tap of each position reads, for one group of offsets.
  void Locate(int64_t image, int64_t group, int64_t first, Corners* corners) const {
    const int height = static_cast<int>(in_.x.dim(2));
    const int width = static_cast<int>(in_.x.dim(3));
    const size_t outside = plane_ * channels_;
    const float* masks = in_.mask.floats();
    const auto offset_of = [&](int y, int x) -> size_t {
      return y >= 0 && y < height && x >= 0 && x < width ? (int64_t{y} * width + x) * channels_ : outside;
    };
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t channel = (image * attrs_.deformable_groups + group) * taps_ + tap;
      const float* dy = in_.offset.floats() + 2 * channel * positions_;
      const float* dx = dy + positions_;
      const int64_t top = tap / in_.weight.dim(3) * attrs_.dilations[0] - attrs_.paddings[0];
      const int64_t left = tap % in_.weight.dim(3) * attrs_.dilations[1] - attrs_.paddings[1];
      int64_t row = first / in_.offset.dim(3), column = first % in_.offset.dim(3);
      for (int64_t p = first; p < first + kPositions; ++p, ++corners) {
        *corners = {{outside, outside, outside, outside}, {}};
        if (p >= positions_) continue;
        const float mask = masks ? masks[channel * positions_ + p] : 1;
        if (Between y, x;
            LocateDeformed(static_cast<float>(row * attrs_.strides[0] + top) + dy[p], height, y) &&
            LocateDeformed(static_cast<float>(column * attrs_.strides[1] + left) + dx[p], width, x)) {
          const float upper = (1 - y.fraction) * mask, lower = y.fraction * mask;
          *corners = {
              {offset_of(y.low, x.low), offset_of(y.low, x.high), offset_of(y.high, x.low),
               offset_of(y.high, x.high)},
              {upper * (1 - x.fraction), upper * x.fraction, lower * (1 - x.fraction), lower * x.fraction}};
        }
        if (++column == in_.offset.dim(3)) {
          column = 0;
          ++row;
        }
      }
    }
  }

  // Writes samples[channel - begin][tap][position].
  void Sample(const Corners* corners, int64_t begin, int64_t end, float* samples) const {
    alignas(64) float block[kPositions * kBlock];
    for (int64_t tap = 0; tap < taps_; ++tap) {
      for (int64_t channel = begin; channel < end; channel += kBlock) {
        simd_.SampleCorners(&pixels_[channel], corners + tap * kPositions, block);
        simd_.Transpose(block, kBlock, kPositions, std::min<int64_t>(kBlock, end - channel),
                        samples + ((channel - begin) * taps_ + tap) * kPositions, taps_ * kPositions);
      }
    }
  }

  void Multiply(const float* samples, int64_t begin, int64_t end, float* sums) const {
    const int64_t group_channels = in_.weight.dim(1);
    const int64_t group_filters = filters_ / attrs_.groups;
    const int64_t stride = group_channels * taps_;
    for (int64_t channel = begin, count; channel < end; channel += count) {
      const int64_t filter = channel / group_channels * group_filters;
      const int64_t within = channel % group_channels;
      count = std::min(group_channels - within, end - channel);
      Product product{};
      product.left = in_.weight.floats() + filter * stride + within * taps_;
      product.left_stride = stride;
      product.right_stride = product.sums_stride = kPositions;
      product.rows = group_filters;
      product.depth = count * taps_;
      product.columns = simd_.panel;
      product.accumulates = true;
      for (int position = 0; position < kPositions; position += simd_.panel) {
        product.right = product.next_right = samples + (channel - begin) * taps_ * kPositions + position;
        product.sums = sums + filter * kPositions + position;
        simd_.Multiply(product);
      }
    }
  }

  void ConvolvePanel(int64_t image, int64_t first, float* out) const {
    const int64_t per_group = channels_ / attrs_.deformable_groups;
    const int64_t run = std::min(per_group, CeilDiv(kDepth, taps_ * kBlock) * kBlock);
    const Buffer<Corners> corners(taps_ * kPositions);
    const Buffer<float> samples(run * taps_ * kPositions), sums(filters_ * kPositions);
    for (int64_t f = 0; f < filters_; ++f) {
      std::fill_n(&sums[f * kPositions], kPositions, in_.bias.given() ? in_.bias.floats()[f] : 0);
    }
    for (int64_t group = 0; group < attrs_.deformable_groups; ++group) {
      Locate(image, group, first, corners.data());
      for (int64_t begin = group * per_group, last = begin + per_group; begin < last; begin += run) {
        Sample(corners.data(), begin, std::min(begin + run, last), samples.data());
        Multiply(samples.data(), begin, std::min(begin + run, last), sums.data());
      }
    }
    const int64_t count = std::min<int64_t>(kPositions, positions_ - first);
    for (int64_t f = 0; f < filters_; ++f) {
      std::copy_n(&sums[f * kPositions], count, out + f * positions_ + first);
    }
  }

  const SimdKernels& simd_ = Simd();
  const DeformableConv::Attrs& attrs_;
  const DeformableConv::Inputs& in_;
  const int64_t channels_, plane_, taps_, positions_, filters_;
  const Buffer<float> pixels_;
};

}  // namespace

void Run(const DeformableConv::Attrs& attrs, const DeformableConv::Inputs& in, Context& context) {
  const Shape shape{in.x.dim(0), in.weight.dim(0), in.offset.dim(2), in.offset.dim(3)};
  float* out = context.Output(DeformableConv::kOut, shape);
  if (CheckedElementCount(shape, "out") == 0) return;
  const Convolution convolution(attrs, in);
  for (int64_t image = 0; image < in.x.dim(0); ++image) convolution.Convolve(image, out, context);
}

}  // namespace detops::cpu
