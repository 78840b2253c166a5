// Interpolate.
//
// Along the outer axes, an output row is a weighted sum of whole input rows. For the innermost axis, kBlock
// such rows are transposed, which turns gathering within a row into sums of whole vectors, at any scale.
#include "core/indices.h"
#include "core/resize.h"
#include "cpu/execute.h"

namespace detops::cpu {
namespace {

std::vector<Tap> TapsOf(const ResizeAxis& axis, int64_t depth) {
  std::vector<Tap> taps;
  taps.reserve(axis.out * depth * axis.taps);
  for (int k = 0; k < axis.out; ++k) {
    int cells[kMaxResizeTaps];
    float weights[kMaxResizeTaps];
    axis.Taps(k, cells, weights);
    for (int64_t c = 0; c < depth; ++c) {
      for (int t = 0; t < axis.taps; ++t)
        taps.push_back({static_cast<int32_t>(cells[t] * depth + c), weights[t]});
    }
  }
  return taps;
}

// Resamples the outer axes.
class RowBlender {
 public:
  RowBlender(const float* input, int64_t planes, const std::vector<ResizeAxis>& axes, int64_t row_length)
      : input_(input), axes_(axes), row_length_(row_length), rows_(planes) {
    for (const ResizeAxis& axis : axes) {
      taps_.push_back(TapsOf(axis, 1));
      rows_ *= axis.out;
    }
  }

  int64_t rows() const { return rows_; }

  // Writes `count` values of an output row, starting at column `first`.
  void Blend(int64_t row, int64_t first, int64_t count, float* out) const {
    constexpr int kMaxTaps = kMaxResizeTaps * kMaxResizeTaps * kMaxResizeTaps;
    const float* sources[kMaxTaps];
    float weights[kMaxTaps];
    sources[0] = input_ + first, weights[0] = 1;
    int total = 1;
    int64_t stride = row_length_;
    uint32_t rest = static_cast<uint32_t>(row);
    for (size_t a = axes_.size(); a-- > 0;) {
      const ResizeAxis& axis = axes_[a];
      const Tap* taps = &taps_[a][static_cast<size_t>(rest % axis.out) * axis.taps];
      for (int t = axis.taps; t-- > 0;) {
        for (int i = 0; i < total; ++i) {
          sources[t * total + i] = sources[i] + taps[t].index * stride;
          weights[t * total + i] = weights[i] * taps[t].weight;
        }
      }
      total *= axis.taps, stride *= axis.in, rest /= axis.out;
    }
    for (int i = 0; i < total; ++i) sources[i] += rest * stride;
    simd_.BlendRows(sources, weights, total, count, out);
  }

 private:
  const SimdKernels& simd_ = Simd();
  const float* input_;
  std::vector<ResizeAxis> axes_;
  std::vector<std::vector<Tap>> taps_;
  int64_t row_length_, rows_;
};

// A stretch of the output row that, with the inputs that it reads, fits the cache when transposed.
struct Segment {
  int64_t first, count, source_first, source_count;
};

// Also makes each tap's index relative to its segment.
std::vector<Segment> SegmentsOf(std::vector<Tap>& taps, int taps_each) {
  constexpr int64_t kOutputs = 192, kSources = 512;
  const int64_t length = taps.size() / taps_each;
  std::vector<Segment> segments;
  for (int64_t first = 0, end = 0; first < length; first = end) {
    int32_t low = INT32_MAX, high = 0;
    for (; end < length && end - first < kOutputs && (high - low < kSources || end % kBlock != 0); ++end) {
      low = Min(low, taps[end * taps_each].index), high = Max(high, taps[(end + 1) * taps_each - 1].index);
    }
    for (int64_t t = first * taps_each; t < end * taps_each; ++t) taps[t].index -= low;
    segments.push_back({first, end - first, low, high - low + 1});
  }
  return segments;
}

void ResizeRows(const RowBlender& blender, const ResizeAxis& axis, int64_t depth, float* out,
                Context& context) {
  std::vector<Tap> taps = TapsOf(axis, depth);
  const std::vector<Segment> segments = SegmentsOf(taps, axis.taps);
  int64_t sources = 0, outputs = 0;
  for (const Segment& segment : segments)
    sources = Max(sources, segment.source_count), outputs = Max(outputs, segment.count);
  const int64_t length = axis.out * depth, stride = CeilDiv(sources, kBlock) * kBlock;
  const SimdKernels& simd = Simd();
  context.ParallelRanges(
      CeilDiv(blender.rows(), kBlock), kBlock * Max(length, axis.in * depth) / 4,
      [&](int64_t begin, int64_t end) {
        const Buffer<float> blended(kBlock * stride), pixels(kBlock * stride), resized(kBlock * outputs);
        if (end * kBlock > blender.rows()) std::fill_n(pixels.data(), kBlock * stride, 0.0f);
        for (int64_t row = begin * kBlock; row < end * kBlock; row += kBlock) {
          const int64_t rows = Min<int64_t>(kBlock, blender.rows() - row);
          for (const Segment& segment : segments) {
            for (int64_t r = 0; r < rows; ++r)
              blender.Blend(row + r, segment.source_first, segment.source_count, &blended[r * stride]);
            for (int64_t r = 0; r < rows; ++r)
              PrefetchToWrite(out + (row + r) * length + segment.first, segment.count);
            simd.Transpose(blended.data(), stride, rows, segment.source_count, pixels.data(), kBlock);
            simd.BlendPixels(pixels.data(), &taps[segment.first * axis.taps], axis.taps, segment.count,
                             resized.data());
            simd.Transpose(resized.data(), kBlock, segment.count, rows, out + row * length + segment.first,
                           length);
          }
        }
      });
}

}  // namespace

void Run(const Interpolate::Attrs& attrs, const Interpolate::Inputs& in, Context& context) {
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < in.size_tensor.size(); ++i) sizes.push_back(IndexAt(in.size_tensor, i));
  const float* scales = in.scale_tensor.floats();
  ResizePlan plan = PlanResize(attrs, in.x.shape, sizes, {scales, scales + in.scale_tensor.size()});
  float* out = context.Output(Interpolate::kOut, plan.output_shape);
  if (plan.is_copy || in.x.size() == 0) {
    std::copy_n(in.x.floats(), in.x.size(), out);
  } else if (plan.depth >= kBlock) {
    // With channels last, a pixel is already a row of whole vectors.
    const RowBlender blender(in.x.floats(), plan.planes, plan.axes, plan.depth);
    context.ParallelRanges(blender.rows(), plan.depth, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) blender.Blend(row, 0, plan.depth, out + row * plan.depth);
    });
  } else {
    const ResizeAxis inner = plan.axes.back();
    plan.axes.pop_back();
    ResizeRows(RowBlender(in.x.floats(), plan.planes, plan.axes, inner.in * plan.depth), inner, plan.depth,
               out, context);
  }
}

}  // namespace detops::cpu
