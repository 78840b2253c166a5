// DeformableConv, as a matrix product whose samples are never stored.
//
// A block takes kPositions output positions and kFilters filters. For one tap and kDepth channels at a time,
// it puts their samples and weights into shared memory, and each thread multiplies a patch of them in
// registers. Where that makes too few blocks to fill a device, each takes only some of the taps, and a second
// kernel adds up their sums.
#include "core/bins.h"
#include "cuda/execute.h"
#include "cuda/launch.cuh"

namespace detops::cuda {
namespace {

constexpr int kPositions = 64, kFilters = 128, kDepth = 16;
constexpr int kPatchPositions = 4, kPatchFilters = 8;
constexpr int kFillingBlocks = 264;  // Two for each multiprocessor of the largest devices.
static_assert(kPositions / kPatchPositions * (kFilters / kPatchFilters) == kThreads);

struct Panels {
  alignas(16) float samples[kDepth][kPositions];
  alignas(16) float weights[kDepth][kFilters];
};

// The cells of a bilinear sample; -1 for those outside the map.
struct Corners {
  int cells[4] = {-1, -1, -1, -1};
  float weights[4] = {};
};

struct ConvAxis {
  int in, out, kernel, stride, padding, dilation;

  __device__ float PositionOf(int index, int tap) const {
    return static_cast<float>(int64_t{index} * stride + int64_t{tap} * dilation - padding);
  }
};

struct TapRange {
  int begin, end;
};

struct Convolution {
  Floats input, offset, mask, bias;
  const float* weights;  // [taps, channels of a group, filters]
  FloatOutput out;
  ConvAxis y, x;
  int images, channels, filters, groups, offset_groups;

  __host__ __device__ int taps() const { return y.kernel * x.kernel; }
  __host__ __device__ int positions() const { return y.out * x.out; }
  __host__ __device__ int outputs() const { return images * filters * positions(); }
  __host__ __device__ int group_channels() const { return channels / groups; }
  __host__ __device__ int group_filters() const { return filters / groups; }

  __device__ Corners Locate(int image, int offset_group, int tap, int position) const {
    const int map = (image * offset_groups + offset_group) * taps() + tap;
    const int at = 2 * map * positions() + position;
    Between down, across;
    if (!LocateDeformed(y.PositionOf(position / x.out, tap / x.kernel) + offset[at], y.in, down) ||
        !LocateDeformed(x.PositionOf(position % x.out, tap % x.kernel) + offset[at + positions()], x.in,
                        across)) {
      return {};
    }
    const auto cell = [&](int row, int column) {
      return row >= 0 && row < y.in && column >= 0 && column < x.in ? row * x.in + column : -1;
    };
    const float factor = mask.given() ? mask[map * positions() + position] : 1;
    const float upper = (1 - down.fraction) * factor;
    const float lower = down.fraction * factor;
    const float right = across.fraction;
    return {{cell(down.low, across.low), cell(down.low, across.high), cell(down.high, across.low),
             cell(down.high, across.high)},
            {upper * (1 - right), upper * right, lower * (1 - right), lower * right}};
  }

  __device__ float Sample(int image, int channel, const Corners& corners) const {
    const int first = (image * channels + channel) * y.in * x.in;
    float sum = 0;
    for (int i = 0; i < 4; ++i) {
      sum = fmaf(corners.weights[i], corners.cells[i] < 0 ? 0 : input[first + corners.cells[i]], sum);
    }
    return sum;
  }

  // Calls `visit(corners, weights, channel, count)` on runs of a group's channels that share their offsets.
  template <class Visit>
  __device__ void ForEachRun(int group, int image, int position, TapRange range, int longest,
                             const Visit& visit) const {
    const int per_offset = channels / offset_groups;
    const int first = group * group_channels();
    const int last = first + group_channels();
    for (int begin = first, end; begin < last; begin = end) {
      end = Min(last, (begin / per_offset + 1) * per_offset);
      for (int tap = range.begin; tap < range.end; ++tap) {
        const Corners corners = Locate(image, begin / per_offset, tap, position);
        for (int channel = begin, count; channel < end; channel += count) {
          count = Min(longest, end - channel);
          visit(corners, weights + (tap * group_channels() + channel - first) * filters, channel, count);
        }
      }
    }
  }

  __device__ void Write(int output, int filter, float sum) const {
    out.Set(output, sum + (bias.given() ? bias[filter] : 0));
  }
};

struct Tiles {
  int across_positions, across_filters;  // Positions are counted through the batch.
  int shares;                            // Of the taps.
  float* partial_sums;                   // [shares, outputs], if there are several.
};

__global__ void __launch_bounds__(kThreads) ConvolveTiles(Convolution conv, Tiles tiles) {
  Panels& panels = Shared<Panels>();
  const int total = conv.images * conv.positions();
  const int share = Block() % tiles.shares, tile = Block() / tiles.shares;
  const TapRange taps{conv.taps() / tiles.shares * share, conv.taps() / tiles.shares * (share + 1)};
  const int first_position = tile % tiles.across_positions * kPositions;
  const int group = tile / tiles.across_positions / tiles.across_filters;
  const int within = tile / tiles.across_positions % tiles.across_filters * kFilters;
  const int first_filter = group * conv.group_filters() + within;
  const int filters = Min(kFilters, conv.group_filters() - within);
  const int sampled = Min(first_position + Thread() % kPositions, total - 1);
  const int image = sampled / conv.positions();
  const int patch_position = Thread() % (kPositions / kPatchPositions) * kPatchPositions;
  const int patch_filter = Thread() / (kPositions / kPatchPositions) * kPatchFilters;

  float sums[kPatchFilters][kPatchPositions] = {};
  conv.ForEachRun(group, image, sampled % conv.positions(), taps, kDepth,
                  [&](const Corners& corners, const float* weights, int channel, int depth) {
                    for (int k = Thread() / kPositions; k < depth; k += kThreads / kPositions) {
                      panels.samples[k][Thread() % kPositions] = conv.Sample(image, channel + k, corners);
                    }
                    for (int k = Thread() / kFilters, f = Thread() % kFilters; k < depth;
                         k += kThreads / kFilters) {
                      panels.weights[k][f] = f < filters ? weights[k * conv.filters + first_filter + f] : 0;
                    }
                    __syncthreads();
                    for (int k = 0; k < (patch_filter < filters ? depth : 0); ++k) {
                      for (int f = 0; f < kPatchFilters; ++f) {
                        for (int p = 0; p < kPatchPositions; ++p) {
                          sums[f][p] = fmaf(panels.weights[k][patch_filter + f],
                                            panels.samples[k][patch_position + p], sums[f][p]);
                        }
                      }
                    }
                    __syncthreads();
                  });

#pragma unroll
  for (int p = 0; p < kPatchPositions; ++p) {
    const int position = first_position + patch_position + p;
#pragma unroll
    for (int f = 0; f < kPatchFilters; ++f) {
      if (position >= total || patch_filter + f >= filters) continue;
      const int filter = first_filter + patch_filter + f;
      const int output = (position / conv.positions() * conv.filters + filter) * conv.positions() +
                         position % conv.positions();
      if (tiles.shares == 1) {
        conv.Write(output, filter, sums[f][p]);
      } else {
        tiles.partial_sums[share * conv.outputs() + output] = sums[f][p];
      }
    }
  }
}

void ConvolveInTiles(Context& context, const Convolution& conv) {
  Tiles tiles{static_cast<int>(CeilDiv(conv.images * conv.positions(), kPositions)),
              static_cast<int>(CeilDiv(conv.group_filters(), kFilters)), 1, nullptr};
  const int64_t count = int64_t{tiles.across_positions} * tiles.across_filters * conv.groups;
  // Equal shares, since the longest decides the time. A huge kernel may have no small divisor.
  const int64_t wanted =
      conv.taps() <= kFillingBlocks ? std::min<int64_t>(conv.taps(), CeilDiv(kFillingBlocks, count)) : 1;
  while (tiles.shares < wanted || conv.taps() % tiles.shares != 0) ++tiles.shares;
  if (tiles.shares > 1) tiles.partial_sums = context.Scratch<float>(int64_t{tiles.shares} * conv.outputs());
  Launch(context, ConvolveTiles, {count * tiles.shares, kThreads, sizeof(Panels)}, conv, tiles);
  if (tiles.shares == 1) return;
  ForEach(context, conv.outputs(), [=] __device__(int i) {
    float sum = 0;
    for (int share = 0; share < tiles.shares; ++share) sum += tiles.partial_sums[share * conv.outputs() + i];
    conv.Write(i, i / conv.positions() % conv.filters, sum);
  });
}

// For groups with too few filters to fill a tile, as in a depthwise convolution.
void ConvolveSingly(Context& context, const Convolution& conv) {
  ForEach(context, conv.outputs(), [=] __device__(int i) {
    const int position = i % conv.positions(), map = i / conv.positions();
    const int image = map / conv.filters, filter = map % conv.filters;
    float sum = 0;
    conv.ForEachRun(filter / conv.group_filters(), image, position, {0, conv.taps()}, 1,
                    [&](const Corners& corners, const float* weights, int channel, int) {
                      sum = fmaf(weights[filter], conv.Sample(image, channel, corners), sum);
                    });
    conv.Write(i, filter, sum);
  });
}

void PutFiltersLast(Context& context, const Tensor& weight, float* to) {
  const int filters = Dim(weight, 0);
  const int depth = Dim(weight, 1);
  const int taps = Dim(weight, 2) * Dim(weight, 3);
  const Floats from(weight);
  ForEach(context, weight.size(), [=] __device__(int i) {
    const int line = i / filters;
    to[i] = from[(i % filters * depth + line % depth) * taps + line / depth];
  });
}

}  // namespace

void Run(const DeformableConv::Attrs& attrs, const DeformableConv::Inputs& in, Context& context) {
  const Shape shape{in.x.dim(0), in.weight.dim(0), in.offset.dim(2), in.offset.dim(3)};
  const FloatOutput out = context.Output(DeformableConv::kOut, shape);
  if (CheckedElementCount(shape, "out") == 0) return;
  const auto axis = [&](int i) {
    return ConvAxis{Dim(in.x, 2 + i), Dim(in.offset, 2 + i), Dim(in.weight, 2 + i),
                    attrs.strides[i], attrs.paddings[i],     attrs.dilations[i]};
  };
  const float* weights =
      context.Rearranged(in.weight.size(), [&](float* to) { PutFiltersLast(context, in.weight, to); });
  const Convolution conv{Floats(in.x),
                         Floats(in.offset),
                         Floats(in.mask),
                         Floats(in.bias),
                         weights,
                         out,
                         axis(0),
                         axis(1),
                         Dim(in.x, 0),
                         Dim(in.x, 1),
                         Dim(in.weight, 0),
                         attrs.groups,
                         attrs.deformable_groups};
  if (conv.group_filters() < kPatchFilters) return ConvolveSingly(context, conv);
  ConvolveInTiles(context, conv);
}

}  // namespace detops::cuda
