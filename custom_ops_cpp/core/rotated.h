// The IoU of rotated boxes, for every device. T is float or a SIMD vector, and nothing branches.
#pragma once

#include "core/boxes.h"

namespace detops {

template <class T>
struct RotatedBoxOf {
  T x, y, half_w, half_h, cos, sin;
};
using RotatedBox = RotatedBoxOf<float>;

// From cx, cy, w, h and the angle. A box that overlaps nothing gets no area.
template <class Values>
DETOPS_INLINE RotatedBox RotatedBoxAt(const Values& values, int row) {
  const float x = values[5 * row], y = values[5 * row + 1], w = values[5 * row + 2], h = values[5 * row + 3];
  const Turn turn = Turn::Of(values[5 * row + 4]);
  const bool is_proper =
      w > 0 && h > 0 && IsFinite(w * h) && IsFinite(x) && IsFinite(y) && IsFinite(turn.cos);
  return is_proper ? RotatedBox{x, y, w / 2, h / 2, turn.cos, turn.sin} : RotatedBox{};
}

DETOPS_INLINE Box BoundsOf(const RotatedBox& box) {
  if (box.half_w == 0) return NoBox();
  const float across = Abs(box.cos) * box.half_w + Abs(box.sin) * box.half_h;
  const float down = Abs(box.sin) * box.half_w + Abs(box.cos) * box.half_h;
  return {box.x - across, box.y - down, box.x + across, box.y + down};
}

// One box as seen from another, which then is upright and centred on the origin. That keeps the precision of
// boxes that are far from the image's origin.
template <class T>
struct RotatedPair {
  T half_w, half_h;
  RotatedBoxOf<T> other;

  DETOPS_INLINE RotatedPair(const RotatedBoxOf<T>& a, const RotatedBoxOf<T>& b)
      : half_w(a.half_w),
        half_h(a.half_h),
        other{(b.x - a.x) * a.cos + (b.y - a.y) * a.sin,
              (b.y - a.y) * a.cos - (b.x - a.x) * a.sin,
              b.half_w,
              b.half_h,
              b.cos * a.cos + b.sin * a.sin,
              b.sin * a.cos - b.cos * a.sin} {}

  // Rectangles overlap unless the direction of one of their sides separates them.
  DETOPS_INLINE auto Overlaps() const {
    const T c = Abs(other.cos), s = Abs(other.sin);
    return (Abs(other.x) < half_w + (c * other.half_w + s * other.half_h)) &
           (Abs(other.y) < half_h + (s * other.half_w + c * other.half_h)) &
           (Abs(other.x * other.cos + other.y * other.sin) < other.half_w + (c * half_w + s * half_h)) &
           (Abs(other.y * other.cos - other.x * other.sin) < other.half_h + (s * half_w + c * half_h));
  }

  // Pushing every point of the other box's outline onto the upright box gives the outline of their
  // intersection, whose area is the integral of y dx along it. So no corners have to be found or sorted.
  DETOPS_INLINE T Iou() const {
    const T wx = other.cos * other.half_w, wy = other.sin * other.half_w;
    const T hx = -other.sin * other.half_h, hy = other.cos * other.half_h;
    const T x = other.x, y = other.y;
    const T integral = (AlongSide(x + hx, y + hy, wx, wy) - AlongSide(x - hx, y - hy, wx, wy)) +
                       (AlongSide(x - wx, y - wy, hx, hy) - AlongSide(x + wx, y + wy, hx, hy));
    const T area = 4.0f * half_w * half_h, other_area = 4.0f * other.half_w * other.half_h;
    const T shared = Min(integral, Min(area, other_area));
    return (Overlaps() & (shared > 0.0f)) ? shared / (area - shared + other_area) : T{};
  }

 private:
  // From (x, y) - (dx, dy) to (x, y) + (dx, dy).
  DETOPS_INLINE T AlongSide(T x, T y, T dx, T dy) const {
    const T from = Clamp(x - dx, -half_w, half_w), to = Clamp(x + dx, -half_w, half_w);
    const T one = Splat<T>(1), per_x = Abs(dx) > 1e-30f ? 1.0f / dx : T{};
    const T first = y + dy * Clamp((from - x) * per_x, -one, one);
    const T last = y + dy * Clamp((to - x) * per_x, -one, one);
    const T least = Min(first, last), most = Max(first, last);
    const T low = Clamp(least, -half_h, half_h), high = Clamp(most, -half_h, half_h);
    // The stretches that are pushed onto the top or the bottom draw the mean toward it.
    const T pull = high > low ? ((most - high) - (low - least)) / (most - least) * (high - low) : T{};
    return (low + high + pull) * 0.5f * (to - from);
  }
};

}  // namespace detops
