// The two passes of a group norm over a map that has its channels last.
#include "cpu/simd/epilogue.h"

namespace detops::cpu::DETOPS_ISA {

void ChannelMoments(const float* x, size_t pixels, size_t channels, float* means, float* squares) {
  for (size_t c = 0; c < channels; c += kLanes) {
    const auto read = [&](size_t pixel) { return LoadUpTo(x + pixel * channels + c, channels - c); };
    Floats sum{}, squared{};
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      // The next pixels, in the order of memory.
      __builtin_prefetch(x + pixels * channels + c * pixels + pixel * kLanes, 0, 2);
      sum += read(pixel);
    }
    const Floats mean = sum / static_cast<float>(pixels);
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      const Floats distance = read(pixel) - mean;
      squared = MultiplyAdd(distance, distance, squared);
    }
    StoreUpTo(mean, means + c, channels - c);
    StoreUpTo(squared, squares + c, channels - c);
  }
}

void NormalizePixels(const float* x, size_t pixels, size_t channels, const float* means, const float* factors,
                     const Epilogue& epilogue) {
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    for (size_t c = 0; c < channels; c += kLanes) {
      const size_t count = channels - c;
      const Floats centred = LoadUpTo(x + pixel * channels + c, count) - LoadUpTo(means + c, count);
      Floats y[] = {centred * LoadUpTo(factors + c, count)};
      Finish(y, epilogue, [&](size_t) { return Place{pixel, c, count}; });
    }
  }
}

}  // namespace detops::cpu::DETOPS_ISA
