// Box arithmetic for every device. T is float or a SIMD vector; `offset` is the pixel offset, 0 or 1.
#pragma once

#include "core/math.h"

namespace detops {

// The corners of a box. It also holds four deltas, or their four factors.
template <class T>
struct BoxOf {
  T x1, y1, x2, y2;
};
using Box = BoxOf<float>;

// It is apart from every finite box, and adds nothing to a union.
DETOPS_INLINE Box NoBox() { return {INFINITY, INFINITY, -INFINITY, -INFINITY}; }

DETOPS_INLINE Box LoadBox(const float* values) { return {values[0], values[1], values[2], values[3]}; }

DETOPS_INLINE void StoreBox(const Box& box, float* values) { memcpy(values, &box, sizeof box); }

template <class T>
DETOPS_INLINE T SignedArea(const BoxOf<T>& box, float offset) {
  return (box.x2 - box.x1 + offset) * (box.y2 - box.y1 + offset);
}

// The area, or 0 for an inverted box.
template <class T>
DETOPS_INLINE T Area(const BoxOf<T>& box, float offset) {
  return ((box.x2 < box.x1) | (box.y2 < box.y1)) ? T{} : SignedArea(box, offset);
}

template <class T>
DETOPS_INLINE auto Apart(const BoxOf<T>& a, const BoxOf<T>& b) {
  return (b.x1 > a.x2) | (b.x2 < a.x1) | (b.y1 > a.y2) | (b.y2 < a.y1);
}

template <class T>
DETOPS_INLINE BoxOf<T> Intersection(const BoxOf<T>& a, const BoxOf<T>& b) {
  return {Max(a.x1, b.x1), Max(a.y1, b.y1), Min(a.x2, b.x2), Min(a.y2, b.y2)};
}

// The IoU of proposals, MulticlassNms and MatrixNms, with areas from Area.
template <class T>
DETOPS_INLINE T Iou(const BoxOf<T>& a, T area_a, const BoxOf<T>& b, T area_b, float offset) {
  const T shared = SignedArea(Intersection(a, b), offset);
  return Apart(a, b) ? T{} : shared / (area_a + area_b - shared);
}

// The IoU of Nms, NonMaxSuppression and IouSimilarity, with areas from SignedArea.
template <class T>
DETOPS_INLINE T ClampedIou(const BoxOf<T>& a, T area_a, const BoxOf<T>& b, T area_b, float offset,
                           float epsilon) {
  const BoxOf<T> both = Intersection(a, b);
  const T shared = Max(both.x2 - both.x1 + offset, T{}) * Max(both.y2 - both.y1 + offset, T{});
  return shared / (area_a + area_b - shared + epsilon);
}

constexpr float kSimilarityEpsilon = 1e-10f;

// How greedy NMS decides that a kept box suppresses a candidate.
struct OverlapRule {
  float threshold;
  float offset;
  bool clamped;  // Use ClampedIou, where a NaN suppresses nothing. With Iou it does suppress.

  // The rule of Nms and NonMaxSuppression.
  DETOPS_INLINE static OverlapRule Plain(float threshold) { return {threshold, 0, true}; }

  DETOPS_INLINE float AreaOf(const Box& box) const {
    return clamped ? SignedArea(box, 0) : Area(box, offset);
  }

  template <class T>
  DETOPS_INLINE auto Suppresses(const BoxOf<T>& box, T area, const BoxOf<T>& kept, T kept_area) const {
    if (clamped) return ClampedIou(box, area, kept, kept_area, 0, 0) > threshold;
    return !(Iou(box, area, kept, kept_area, offset) <= threshold);
  }

  // Adaptive NMS: lowers the threshold after each kept box, for as long as it is above a half.
  DETOPS_INLINE void Shrink(float eta) {
    if (eta < 1 && threshold > 0.5f) threshold *= eta;
  }
};

// Applies deltas to a prior: the first two move its centre, in units of its size, and the last two scale its
// size by their exponential, whose argument `cap` bounds.
template <class T>
DETOPS_INLINE BoxOf<T> Decode(const BoxOf<T>& prior, const BoxOf<T>& factor, const BoxOf<T>& delta,
                              float offset, float cap = INFINITY) {
  const T prior_w = prior.x2 - prior.x1 + offset, prior_h = prior.y2 - prior.y1 + offset;
  const T x = factor.x1 * delta.x1 * prior_w + (prior.x1 + prior_w * 0.5f);
  const T y = factor.y1 * delta.y1 * prior_h + (prior.y1 + prior_h * 0.5f);
  const T half_w = Exp(Min(factor.x2 * delta.x2, Splat<T>(cap))) * prior_w * 0.5f;
  const T half_h = Exp(Min(factor.y2 * delta.y2, Splat<T>(cap))) * prior_h * 0.5f;
  return {x - half_w, y - half_h, x + half_w - offset, y + half_h - offset};
}

// The deltas that Decode would turn into `box`.
template <class T>
DETOPS_INLINE BoxOf<T> Encode(const BoxOf<T>& prior, const BoxOf<T>& factor, const BoxOf<T>& box,
                              float offset) {
  const T prior_w = prior.x2 - prior.x1 + offset, prior_h = prior.y2 - prior.y1 + offset;
  return {((box.x1 + box.x2) * 0.5f - (prior.x1 + prior_w * 0.5f)) / prior_w / factor.x1,
          ((box.y1 + box.y2) * 0.5f - (prior.y1 + prior_h * 0.5f)) / prior_h / factor.y1,
          LogAbs((box.x2 - box.x1 + offset) / prior_w) / factor.x2,
          LogAbs((box.y2 - box.y1 + offset) / prior_h) / factor.y2};
}

DETOPS_INLINE Box Clip(const Box& box, float max_x, float max_y) {
  return {Clamp(box.x1, 0.0f, max_x), Clamp(box.y1, 0.0f, max_y), Clamp(box.x2, 0.0f, max_x),
          Clamp(box.y2, 0.0f, max_y)};
}

// The last pixel of an image's side, as it was before resizing.
DETOPS_INLINE float LastPixel(float resized_side, float scale) { return roundf(resized_side / scale) - 1; }

// Orders the corners of a box that is given as ONNX's NonMaxSuppression takes it.
DETOPS_INLINE Box OrderedCorners(const Box& box, bool is_center_and_size) {
  if (is_center_and_size) {
    return {box.x1 - box.x2 * 0.5f, box.y1 - box.y2 * 0.5f, box.x1 + box.x2 * 0.5f, box.y1 + box.y2 * 0.5f};
  }
  return {Min(box.x1, box.x2), Min(box.y1, box.y2), Max(box.x2, box.x1), Max(box.y2, box.y1)};
}

// What GenerateProposals does to a decoded box.
struct ProposalFilter {
  static constexpr float kCap = 4.135166557f;  // ln(1000 / 16): an anchor of 16 pixels may grow to 1000.
  float height, width, scale, offset, min_size;

  DETOPS_INLINE Box Clipped(const Box& box) const { return Clip(box, width - offset, height - offset); }
  DETOPS_INLINE bool Keeps(const Box& box) const {
    const float least = Max(min_size, 1.0f);
    return (box.x2 - box.x1) / scale + offset >= least && (box.y2 - box.y1) / scale + offset >= least;
  }
};

// How SoftNms lowers a score.
struct SoftRule {
  float threshold, sigma, offset;
  bool gaussian, hard;

  template <class Attrs>
  static SoftRule Of(const Attrs& attrs) {
    using Method = decltype(attrs.method);
    return {attrs.iou_threshold, attrs.sigma, attrs.pixel_offset ? 1.0f : 0.0f,
            attrs.method == Method::kGaussian, attrs.method == Method::kHard};
  }

  // The box with its offset added, or NoBox if it overlaps nothing.
  DETOPS_INLINE Box Extent(const Box& box) const {
    const Box extent{box.x1, box.y1, box.x2 + offset, box.y2 + offset};
    const float area = SignedArea(extent, 0);
    return extent.x2 > extent.x1 && area > 0 && IsFinite(area) ? extent : NoBox();
  }

  // Both boxes are extents.
  template <class T>
  DETOPS_INLINE T Decay(const BoxOf<T>& selected, const BoxOf<T>& box) const {
    const T iou = ClampedIou(selected, SignedArea(selected, 0), box, SignedArea(box, 0), 0, 0);
    if (gaussian) return Exp(-(iou * iou) / sigma);
    return iou > threshold ? (hard ? T{} : 1.0f - iou) : Splat<T>(1);
  }
};

// MatrixNms's decay by one better box, whose own largest IoU is `compensation`. With `gaussian` it is the
// decay's logarithm, so that only the least needs Exp.
template <class T>
DETOPS_INLINE T MatrixDecay(T iou, T compensation, bool gaussian, float sigma) {
  if (gaussian) return (compensation * compensation - iou * iou) * sigma;
  return (1.0f - iou) / (1.0f - compensation);
}

}  // namespace detops
