// DeformableConv.
//
// The input goes channels last, so that one bilinear sample serves a vector of channels. The samples of a
// band of output positions are then the patches of an ordinary convolution.
#include "core/bins.h"
#include "cpu/convolution.h"

namespace detops::cpu {
namespace {

constexpr int64_t kBandPositions = 48;  // Their patches stay in the second-level cache.

class Deformable {
 public:
  Deformable(const DeformableConv::Attrs& attrs, const DeformableConv::Inputs& in, Context& context)
      : attrs_(attrs),
        in_(in),
        context_(context),
        channels_(in.x.dim(1)),
        plane_(in.x.dim(2) * in.x.dim(3)),
        taps_(in.weight.dim(2) * in.weight.dim(3)),
        positions_(in.offset.dim(2) * in.offset.dim(3)),
        filters_(in.weight, attrs.groups, context),
        // After the map comes a pixel of zeros, for corners outside. A vector may read past a pixel's end.
        pixels_((plane_ + 1) * channels_ + kBlock) {
    std::fill_n(&pixels_[plane_ * channels_], channels_ + kBlock, 0.0f);
  }

  void Convolve(int64_t image, float* out) const {
    const float* x = in_.x.floats() + image * channels_ * plane_;
    context_.ParallelRanges(CeilDiv(plane_, kBlock), kBlock * channels_, [&](int64_t begin, int64_t end) {
      const int64_t first = begin * kBlock, count = std::min(end * kBlock, plane_) - first;
      simd_.Transpose(x + first, plane_, channels_, count, &pixels_[first * channels_], channels_);
    });
    const Panels& panels = filters_.panels();
    ForEachBand(positions_, kBandPositions, panels.rows_at_once(), panels, context_,
                [&](int64_t first, int64_t count) {
                  ConvolveBand(image, first, count, out + image * in_.weight.dim(0) * positions_);
                });
  }

 private:
  // Where each tap of each position reads, for one group of offsets.
  void Locate(int64_t image, int64_t group, int64_t first, int64_t count, Corners* corners) const {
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
      for (int64_t p = first; p < first + count; ++p, ++corners) {
        *corners = {{outside, outside, outside, outside}, {}};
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

  void ConvolveBand(int64_t image, int64_t first, size_t count, float* out) const {
    const int64_t located = taps_ * count, offset_channels = channels_ / attrs_.deformable_groups;
    const Buffer<Corners> corners(attrs_.deformable_groups * located);
    for (int64_t group = 0; group < attrs_.deformable_groups; ++group) {
      Locate(image, group, first, count, &corners[group * located]);
    }
    const size_t filters = in_.weight.dim(0), depth = filters_.depth(), stride = SpreadStride(depth + kBlock);
    const int64_t group_channels = in_.weight.dim(1);
    const Buffer<float> patches(count * stride), sums(count * filters);
    const Epilogue epilogue{in_.bias.floats(), nullptr, sums.data(), filters, Activation::kNone, 0, false};
    for (int64_t group = 0; group < attrs_.groups; ++group) {
      context_.ParallelRanges(count, depth, [&](int64_t begin, int64_t end) {
        float* to = &patches[begin * stride];
        for (int64_t tap = 0; tap < taps_; ++tap) {
          for (int64_t c = group * group_channels, last = c + group_channels, run; c < last;
               c += run, to += run) {
            run = Min(last - c, offset_channels - c % offset_channels);
            const Corners* own = &corners[c / offset_channels * located + tap * count + begin];
            simd_.SampleCorners(&pixels_[c], own, end - begin, run, to, stride);
          }
        }
      });
      filters_.Apply({patches.data(), count, stride, depth}, epilogue.At(0, filters / attrs_.groups * group),
                     group);
    }
    simd_.Transpose(sums.data(), filters, count, filters, out + first, positions_);
  }

  const SimdKernels& simd_ = Simd();
  const DeformableConv::Attrs& attrs_;
  const DeformableConv::Inputs& in_;
  Context& context_;
  const int64_t channels_, plane_, taps_, positions_;
  const DenseFilters filters_;
  const Buffer<float> pixels_;
};

}  // namespace

void Run(const DeformableConv::Attrs& attrs, const DeformableConv::Inputs& in, Context& context) {
  const Shape shape{in.x.dim(0), in.weight.dim(0), in.offset.dim(2), in.offset.dim(3)};
  float* out = context.Output(DeformableConv::kOut, shape);
  if (CheckedElementCount(shape, "out") == 0) return;
  const Deformable convolution(attrs, in, context);
  for (int64_t image = 0; image < in.x.dim(0); ++image) convolution.Convolve(image, out);
}

}  // namespace detops::cpu
