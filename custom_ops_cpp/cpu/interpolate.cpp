// Interpolate.
//
// Along the outer axes, an output row is a weighted sum of whole input rows. The innermost axis has to
// gather. When it grows, a vector of outputs picks from one vector of inputs. Otherwise kBlock rows are
// transposed, which turns gathering into sums of whole vectors, at any scale.
#include <optional>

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
      for (int t = 0; t < axis.taps; ++t) {
        taps.push_back({static_cast<int32_t>(cells[t] * depth + c), weights[t]});
      }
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
  int64_t row_length() const { return row_length_; }

  // Writes `count` values of an output row, starting at column `first`.
  void Blend(int64_t row, int64_t first, int64_t count, float* out) const {
    if (axes_.size() != 1) return BlendAnyAxes(row, first, count, out);
    const ResizeAxis& axis = axes_[0];
    const uint32_t plane = static_cast<uint32_t>(row) / static_cast<uint32_t>(axis.out);
    const Tap* taps = &taps_[0][(row - int64_t{plane} * axis.out) * axis.taps];
    const float* sources[kMaxResizeTaps];
    float weights[kMaxResizeTaps];
    for (int t = 0; t < kMaxResizeTaps && t < axis.taps; ++t) {
      sources[t] = input_ + (int64_t{plane} * axis.in + taps[t].index) * row_length_ + first;
      weights[t] = taps[t].weight;
    }
    simd_.BlendRows(sources, weights, axis.taps, count, out);
  }

 private:
  void BlendAnyAxes(int64_t row, int64_t first, int64_t count, float* out) const {
    constexpr int kMaxTaps = kMaxResizeTaps * kMaxResizeTaps * kMaxResizeTaps;
    const float* sources[kMaxTaps];
    float weights[kMaxTaps];
    sources[0] = input_ + first;
    weights[0] = 1;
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
      total *= axis.taps;
      stride *= axis.in;
      rest /= axis.out;
    }
    for (int i = 0; i < total; ++i) sources[i] += rest * stride;
    simd_.BlendRows(sources, weights, total, count, out);
  }

  const SimdKernels& simd_ = Simd();
  const float* input_;
  std::vector<ResizeAxis> axes_;
  std::vector<std::vector<Tap>> taps_;
  int64_t row_length_, rows_;
};

struct Windows {
  std::vector<int32_t> starts, lanes;
  std::vector<float> weights;
};

// Regroups the taps by vector of outputs. None if the inputs of some vector lie too far apart.
std::optional<Windows> WindowsOf(const std::vector<Tap>& taps, int taps_each, int64_t sources) {
  const int64_t lanes = Simd().lanes, length = taps.size() / taps_each;
  if (Min(length, sources) < lanes) return std::nullopt;
  Windows windows;
  for (int64_t i = 0; i < length; i += lanes) {
    const Tap* first = &taps[Min(i, length - lanes) * taps_each];
    const auto [low, high] =
        std::minmax_element(first, first + lanes * taps_each, [](Tap a, Tap b) { return a.index < b.index; });
    if (high->index - low->index >= lanes) return std::nullopt;
    windows.starts.push_back(static_cast<int32_t>(Min<int64_t>(low->index, sources - lanes)));
    for (int t = 0; t < taps_each; ++t) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        windows.lanes.push_back(first[lane * taps_each + t].index - windows.starts.back());
        windows.weights.push_back(first[lane * taps_each + t].weight);
      }
    }
  }
  return windows;
}

void ResizeByWindows(const RowBlender& blender, const WindowTaps& taps, int64_t length, float* out,
                     Context& context) {
  constexpr int64_t kRowsAhead = 4, kLongestFetch = 512;  // The processor follows a longer row by itself.
  const int64_t sources = blender.row_length();
  const SimdKernels& simd = Simd();
  context.ParallelRanges(blender.rows(), length, [&](int64_t begin, int64_t end) {
    // Blending runs a row ahead, since a window that spans two fresh stores has to wait for them.
    const Buffer<float> blended(2 * sources);
    for (int64_t row = begin - 1; row < end; ++row) {
      if (row + kRowsAhead < end)
        PrefetchToWrite(out + (row + kRowsAhead) * length, Min(length, kLongestFetch));
      if (row + 1 < end) blender.Blend(row + 1, 0, sources, &blended[(row + 1) % 2 * sources]);
      if (row >= begin) simd.BlendWindows(&blended[row % 2 * sources], taps, length, out + row * length);
    }
  });
}

// A stretch of the output row. With the inputs that it reads, it fits the second-level cache when transposed,
// and is long enough for the processor to prefetch them.
struct Segment {
  int64_t first, count, source_first, source_count;
};

// Cuts the output row into segments, and makes each tap's index relative to its segment.
std::vector<Segment> SegmentsOf(std::vector<Tap>& taps, int taps_each) {
  constexpr int64_t kOutputs = 768, kSources = 2048;
  const int64_t length = taps.size() / taps_each;
  std::vector<Segment> segments;
  for (int64_t first = 0, end = 0; first < length; first = end) {
    int32_t low = INT32_MAX, high = 0;
    for (; end < length && end - first < kOutputs; ++end) {
      if (high - low >= kSources && end % kBlock == 0) break;
      low = Min(low, taps[end * taps_each].index);
      high = Max(high, taps[(end + 1) * taps_each - 1].index);
    }
    for (int64_t t = first * taps_each; t < end * taps_each; ++t) taps[t].index -= low;
    segments.push_back({first, end - first, low, high - low + 1});
  }
  return segments;
}

void ResizeTransposed(const RowBlender& blender, std::vector<Tap> taps, int taps_each, float* out,
                      Context& context) {
  const std::vector<Segment> segments = SegmentsOf(taps, taps_each);
  int64_t sources = 0, outputs = 0;
  for (const Segment& segment : segments) {
    sources = Max(sources, segment.source_count);
    outputs = Max(outputs, segment.count);
  }
  const int64_t length = taps.size() / taps_each;
  const int64_t stride = CeilDiv(sources, kBlock) * kBlock;
  const SimdKernels& simd = Simd();
  constexpr int64_t kTaskEnlargement = 4;  // Each task has buffers of its own to allocate and warm up.
  const int64_t cost = kBlock * Max(length, blender.row_length()) / kTaskEnlargement;
  context.ParallelRanges(CeilDiv(blender.rows(), kBlock), cost, [&](int64_t begin, int64_t end) {
    const Buffer<float> blended(kBlock * stride), pixels(kBlock * stride), resized(kBlock * outputs);
    if (end * kBlock > blender.rows()) std::fill_n(pixels.data(), kBlock * stride, 0.0f);
    for (int64_t row = begin * kBlock; row < end * kBlock; row += kBlock) {
      const int64_t rows = Min<int64_t>(kBlock, blender.rows() - row);
      for (const Segment& segment : segments) {
        for (int64_t r = 0; r < rows; ++r) {
          blender.Blend(row + r, segment.source_first, segment.source_count, &blended[r * stride]);
        }
        for (int64_t r = 0; r < rows; ++r) {
          PrefetchToWrite(out + (row + r) * length + segment.first, segment.count);
        }
        simd.Transpose(blended.data(), stride, rows, segment.source_count, pixels.data(), kBlock);
        simd.BlendPixels(pixels.data(), &taps[segment.first * taps_each], taps_each, segment.count,
                         resized.data());
        simd.Transpose(resized.data(), kBlock, segment.count, rows, out + row * length + segment.first,
                       length);
      }
    }
  });
}

void ResizeRows(const RowBlender& blender, const ResizeAxis& axis, int64_t depth, float* out,
                Context& context) {
  std::vector<Tap> taps = TapsOf(axis, depth);
  if (const std::optional<Windows> windows = WindowsOf(taps, axis.taps, blender.row_length())) {
    const WindowTaps picks{windows->starts.data(), windows->lanes.data(), windows->weights.data(), axis.taps};
    ResizeByWindows(blender, picks, axis.out * depth, out, context);
  } else {
    ResizeTransposed(blender, std::move(taps), axis.taps, out, context);
  }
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
