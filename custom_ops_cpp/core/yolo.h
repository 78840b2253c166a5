// YoloBox's arithmetic for every device. T is float or a SIMD vector.
#pragma once

#include "core/boxes.h"

namespace detops {

// An anchor's channels are tx, ty, tw, th, the objectness, and then one for each class.
constexpr int kYoloObjectness = 4;
constexpr int kYoloFirstClass = 5;

struct YoloAxis {
  float cells, anchor, image, input;  // The last three are sizes in pixels.
};

// For one anchor of one image.
struct YoloDecoder {
  YoloAxis x, y;
  float scale_x_y, iou_aware_factor, conf_thresh;
  bool clip;

  template <class T>
  DETOPS_INLINE T Confidence(T objectness, T iou) const {
    return Pow(Sigmoid(objectness), 1 - iou_aware_factor) * Pow(Sigmoid(iou), iou_aware_factor);
  }

  template <class T>
  DETOPS_INLINE BoxOf<T> Decode(T column, T row, const BoxOf<T>& raw) const {
    const float bias = -0.5f * (scale_x_y - 1);
    const T center_x = (column + Sigmoid(raw.x1) * scale_x_y + bias) * x.image / x.cells;
    const T center_y = (row + Sigmoid(raw.y1) * scale_x_y + bias) * y.image / y.cells;
    const T half_w = Exp(raw.x2) * x.anchor * x.image / x.input * 0.5f;
    const T half_h = Exp(raw.y2) * y.anchor * y.image / y.input * 0.5f;
    const BoxOf<T> box{center_x - half_w, center_y - half_h, center_x + half_w, center_y + half_h};
    if (!clip) return box;
    return {Max(box.x1, T{}), Max(box.y1, T{}), Min(box.x2, Splat<T>(x.image - 1)),
            Min(box.y2, Splat<T>(y.image - 1))};
  }
};

}  // namespace detops
