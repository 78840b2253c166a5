// PrepareImage's geometry and arithmetic, for every device.
#pragma once

#include "core/math.h"
#include "core/ops.h"

namespace detops {

// How one axis of an image is resized, and where it lies in the padded output.
struct ImageAxis {
  using Filter = PrepareImage::Interpolation;

  Filter filter;
  int in, out;
  int before, padded;  // The padding in front, and the side with all of it.
  int taps;            // Pixels that each output reads.
  double step;         // Input pixels for each output pixel.

  // Filters that widen as they reduce read only pixels of the image. The others repeat its edge.
  DETOPS_INLINE bool Widens() const {
    return filter == Filter::kArea || filter == Filter::kPillowLinear || filter == Filter::kPillowCubic ||
           filter == Filter::kPillowLanczos;
  }

  // The distance from which a pixel has no weight.
  DETOPS_INLINE double Reach() const {
    if (filter == Filter::kArea) return (step + 1) / 2;
    if (filter == Filter::kPillowLinear) return Max(step, 1.0);
    if (filter == Filter::kPillowCubic) return 2 * Max(step, 1.0);
    if (filter == Filter::kPillowLanczos) return 3 * Max(step, 1.0);
    if (filter == Filter::kLinear) return 1;
    if (filter == Filter::kCubic) return 2;
    if (filter == Filter::kLanczos) return 4;
    return 0;
  }

  // Writes the `taps` pixels that output `k` reads, and their weights, as `index` and `weight`.
  template <class Tap>
  DETOPS_INLINE void Taps(int k, Tap* to) const {
    if (Reach() == 0) {
      const double position = (k + (filter == Filter::kNearest ? 0 : 0.5)) * step;
      to[0] = {Min(static_cast<int>(position), in - 1), 1};
      return;
    }
    const double centre = (k + 0.5) * step - 0.5;
    const int nearest_in_reach = static_cast<int>(floor(centre - Reach())) + 1;
    const int first = Widens() ? Clamp(nearest_in_reach, 0, in - taps) : nearest_in_reach;
    float total = 0;
    for (int t = 0; t < taps; ++t) {
      to[t] = {Clamp(first + t, 0, in - 1), Weight(fabsf(static_cast<float>(centre - (first + t))))};
      total += to[t].weight;
    }
    for (int t = 0; t < taps; ++t) to[t].weight /= total;
  }

 private:
  DETOPS_INLINE float Weight(float distance) const {
    const float width = static_cast<float>(step);
    if (filter == Filter::kArea) return Clamp((width + 1) * 0.5f - distance, 0.0f, Min(width, 1.0f));
    const float x = Widens() ? distance / Max(width, 1.0f) : distance;
    if (filter == Filter::kCubic) return Cubic(x, -0.75f);
    if (filter == Filter::kPillowCubic) return Cubic(x, -0.5f);
    if (filter == Filter::kLanczos) return Lanczos(x, 4);
    if (filter == Filter::kPillowLanczos) return Lanczos(x, 3);
    return Max(1 - x, 0.0f);
  }

  // Keys's cubic convolution.
  DETOPS_INLINE static float Cubic(float distance, float a) {
    const float x = Min(distance, 2.0f);
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
  }

  // The sines are taken in double, so that they round to the same float with any maths library.
  DETOPS_INLINE static float Lanczos(float distance, float lobes) {
    constexpr float kPi = 3.14159265f, kAlmostZero = 1e-6f;
    const float angle = Clamp(distance, kAlmostZero, lobes) * kPi;
    return static_cast<float>(sin(double{angle}) * sin(double{angle / lobes})) / (angle * angle);
  }
};

// Where a plane of the output comes from.
struct ImagePlane {
  int channel;
  float mean, deviation, fill;
  bool round_levels;

  // The output for a resized level. T is float or a SIMD vector.
  template <class T>
  DETOPS_INLINE T Normalized(T level) const {
    if (round_levels) level = Clamp(level, T{}, Splat<T>(255)) + kRounder - kRounder;
    return (level - mean) / deviation;
  }
};

struct PreparationPlan {
  static constexpr int kPlanes = 3;

  ImageAxis y, x;
  int channels;  // Of the input.
  ImagePlane planes[kPlanes];

  Shape OutputShape() const { return {1, kPlanes, y.padded, x.padded}; }
};

// Every input but the pixels must lie in host memory.
PreparationPlan PlanPreparation(const PrepareImage::Attrs& attrs, const PrepareImage::Inputs& in);

}  // namespace detops
