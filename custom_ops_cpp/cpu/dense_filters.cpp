#include "cpu/convolution.h"

namespace detops::cpu {

void PackPanel(const Tensor& weight, int64_t first_filter, int64_t filters, float* out) {
  const int64_t channels = weight.dim(1), taps = weight.dim(2) * weight.dim(3), depth = channels * taps;
  const int64_t width = RoundUp(filters, Simd().lanes);
  const Buffer<float> by_channel(depth * filters);
  Simd().Transpose(weight.floats() + first_filter * depth, depth, filters, depth, by_channel.data(), filters);
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel, out += width) {
      std::copy_n(&by_channel[(channel * taps + tap) * filters], filters, out);
      std::fill(out + filters, out + width, 0.0f);
    }
  }
}

DenseFilters::DenseFilters(const Tensor& weight, int64_t groups, Context& context)
    : context_(context),
      panels_(weight.dim(0) / groups),
      depth_(weight.dim(1) * weight.dim(2) * weight.dim(3)) {
  packed_ = context.weights().Get(weight, {kDirectForm, groups}, [&] {
    Buffer<float> packed = AllocateWeights(groups * panels_.padded_filters() * depth_);
    context.ParallelFor(groups * panels_.count(), [&](int64_t i) {
      const int64_t group = i / panels_.count(), panel = i % panels_.count(), first = panels_.First(panel);
      PackPanel(weight, weight.dim(0) / groups * group + first, panels_.Filters(panel),
                &packed[(group * panels_.padded_filters() + first) * depth_]);
    });
    return packed;
  });
}

int64_t DenseFilters::BandPixels() const {
  constexpr int64_t kFewestPixels = 96, kBandWork = 1 << 20;
  return Max(kFewestPixels, kBandWork / (depth_ * RoundUp(panels_.padded_filters(), kBlock)));
}

void DenseFilters::Apply(const Matrix& patches, const Epilogue& epilogue, int64_t group, Span ahead) const {
  constexpr int64_t kWeightsAtOnce = 1 << 14;  // These and the next stay in the second-level cache.
  const int64_t depth = patches.depth;
  const int64_t step = patches.runs > 1
                           ? depth
                           : RoundUp(CeilDiv(depth, CeilDiv(depth * Simd().panel, kWeightsAtOnce)), kBlock);
  const size_t share = RoundUp(CeilDiv(ahead.count, panels_.count()), kBlock);
  const int64_t passes = CeilDiv(depth, step) * CeilDiv(patches.rows, panels_.rows_at_once());
  context_.ParallelFor(panels_.count(), [&](int64_t panel) {
    const int64_t width = panels_.Width(panel), first = panels_.First(panel);
    const Buffer<float> sums = step < depth ? Buffer<float>(patches.rows * width) : Buffer<float>();
    const Epilogue moved = epilogue.At(0, first);
    const size_t skipped = Min(panel * share, ahead.count);
    Span span{ahead.first + skipped, Min(share, ahead.count - skipped)};
    FetchQueue queue{&span, &span + 1, static_cast<size_t>(RoundUp(CeilDiv(share, passes), kBlock))};
    Product product{};
    product.left = patches;
    product.next_right = packed_->data() + (group * panels_.padded_filters() + first) * depth_;
    product.sums = sums.data();
    product.columns = panels_.Filters(panel);
    product.queue = &queue;
    for (int64_t done = 0; done < depth; done += step) {
      product.left.first = patches.first + done;
      product.left.depth = Min(step, depth - done);
      product.right = product.next_right;
      product.next_right += patches.runs * product.left.depth * width;
      product.accumulates = done > 0;
      product.epilogue = done + step >= depth ? &moved : nullptr;
      Simd().Multiply(product);
    }
  });
}

}  // namespace detops::cpu
