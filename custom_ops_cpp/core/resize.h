// Interpolate's geometry, for every device.
#pragma once

#include "core/math.h"
#include "core/ops.h"

namespace detops {

constexpr int kMaxResizeTaps = 4;

struct ResizeAxis {
  int in, out;
  int taps;  // 1 for nearest, 2 for linear, 4 for cubic.
  float step;
  bool half_pixel, round;

  // The `taps` cells that output `k` reads, and their weights.
  DETOPS_INLINE void Taps(int k, int* cells, float* weights) const {
    const float at = static_cast<float>(k);
    const float raw = half_pixel ? step * (at + 0.5f) - 0.5f : step * at;
    // The upper bound also stands in for a NaN from an infinite step.
    const float position = Min(static_cast<float>(in) + 2, taps == 4 ? raw : Max(raw, 0.0f));
    const float whole = round ? roundf(position) : floorf(position);
    const float f = position - whole;
    const int64_t first = static_cast<int64_t>(whole) - (taps == 4 ? 1 : 0);
    for (int t = 0; t < taps; ++t) cells[t] = static_cast<int>(Clamp<int64_t>(first + t, 0, in - 1));
    if (taps == 1) {
      weights[0] = 1;
    } else if (taps == 2) {
      weights[0] = 1 - f;
      weights[1] = f;
    } else {
      weights[0] = Far(f);
      weights[1] = Near(f);
      weights[2] = Near(1 - f);
      weights[3] = Far(1 - f);
    }
  }

 private:
  // The weights of Keys's cubic convolution, with the parameter that Paddle and OpenCV use.
  static constexpr float kKeys = -0.75f;
  // At a distance of x, up to 1.
  DETOPS_INLINE static float Near(float x) { return ((kKeys + 2) * x - (kKeys + 3)) * x * x + 1; }
  // At a distance of 1 + x. Multiplied out, its terms would cancel.
  DETOPS_INLINE static float Far(float x) { return kKeys * x * (1 - x) * (1 - x); }
};

// The input as [planes, spatial axes..., depth].
struct ResizePlan {
  int64_t planes, depth;
  std::vector<ResizeAxis> axes;
  Shape output_shape;
  bool is_copy;
};

// `sizes` and `scales` are the values of size_tensor and scale_tensor; empty where those are absent.
ResizePlan PlanResize(const Interpolate::Attrs& attrs, const Shape& input, const std::vector<int64_t>& sizes,
                      const std::vector<float>& scales);

}  // namespace detops
