// ChannelsLastGroupNorm.
//
// Moments are taken for a few pixels at a time, about those pixels' own mean, and merged in float64. So a
// mean that is large beside the spread costs no precision, and the map is read from memory only once for
// them.
#include "cpu/execute.h"

namespace detops::cpu {
namespace {

struct Moments {
  double count = 0, mean = 0, squares = 0;  // The last is the sum of squared distances from the mean.

  void Merge(const Moments& other) {
    const double total = count + other.count, distance = other.mean - mean;
    squares += other.squares + distance * distance * (count * other.count / total);
    mean += distance * (other.count / total);
    count = total;
  }
};

std::vector<Moments> GroupMoments(const float* x, int64_t pixels, int64_t channels, int64_t groups,
                                  Context& context) {
  constexpr int64_t kPixelsAtOnce = 64, kTaskPixels = 4 * kPixelsAtOnce;
  const int64_t tasks = CeilDiv(pixels, kTaskPixels), group_size = channels / groups;
  std::vector<Moments> moments(tasks * groups);
  context.ParallelFor(tasks, [&](int64_t task) {
    const Buffer<float> means(channels), squares(channels);
    const int64_t end = Min(pixels, (task + 1) * kTaskPixels);
    for (int64_t first = task * kTaskPixels; first < end; first += kPixelsAtOnce) {
      const int64_t count = Min(kPixelsAtOnce, end - first);
      Simd().ChannelMoments(x + first * channels, count, channels, means.data(), squares.data());
      for (int64_t group = 0; group < groups; ++group) {
        Moments all{static_cast<double>(count * group_size)};
        const int64_t begin = group * group_size;
        for (int64_t c = begin; c < begin + group_size; ++c) all.mean += means[c];
        all.mean /= static_cast<double>(group_size);
        for (int64_t c = begin; c < begin + group_size; ++c) {
          all.squares +=
              squares[c] + static_cast<double>(count) * (means[c] - all.mean) * (means[c] - all.mean);
        }
        moments[task * groups + group].Merge(all);
      }
    }
  });
  for (int64_t i = groups; i < tasks * groups; ++i) moments[i % groups].Merge(moments[i]);
  moments.resize(groups);
  return moments;
}

}  // namespace

void Run(const ChannelsLastGroupNorm::Attrs& attrs, const ChannelsLastGroupNorm::Inputs& in,
         Context& context) {
  float* out = context.Output(ChannelsLastGroupNorm::kOut, in.x.shape);
  if (in.x.size() == 0) return;
  const int64_t pixels = in.x.dim(1) * in.x.dim(2), channels = in.x.dim(3);
  const auto activation = static_cast<Activation>(attrs.activation);
  const Epilogue epilogue{in.bias.floats(), nullptr,     out,  static_cast<size_t>(channels),
                          activation,       attrs.alpha, false};
  const Buffer<float> means(channels), factors(channels);
  for (int64_t first = 0; first < in.x.dim(0) * pixels; first += pixels) {
    const float* x = in.x.floats() + first * channels;
    const std::vector<Moments> groups = GroupMoments(x, pixels, channels, attrs.groups, context);
    for (int64_t c = 0; c < channels; ++c) {
      const Moments& group = groups[c / (channels / attrs.groups)];
      means[c] = static_cast<float>(group.mean);
      factors[c] =
          in.scale.floats()[c] / std::sqrt(static_cast<float>(group.squares / group.count) + attrs.epsilon);
    }
    context.ParallelRanges(pixels, channels, [&](int64_t begin, int64_t end) {
      Simd().NormalizePixels(x + begin * channels, end - begin, channels, means.data(), factors.data(),
                             epilogue.At(first + begin, 0));
    });
  }
}

}  // namespace detops::cpu
