// Where the samples of a rotated box lie on a feature map, for every device.
#pragma once

#include "core/bins.h"
#include "core/boxes.h"

namespace detops {

struct RotatedSampling {
  float scale;
  int bins_y, bins_x, sampling_ratio;
  bool aligned;
  int map_height, map_width;
};

class RotatedGrid {
 public:
  RotatedGrid() = default;

  template <class Values>
  DETOPS_INLINE RotatedGrid(const Values& boxes, int row, const RotatedSampling& sampling)
      : x_(boxes[5 * row] * sampling.scale - (sampling.aligned ? 0.5f : 0.0f)),
        y_(boxes[5 * row + 1] * sampling.scale - (sampling.aligned ? 0.5f : 0.0f)),
        turn_(Turn::Of(boxes[5 * row + 4])),
        height_(sampling.map_height),
        width_(sampling.map_width) {
    float w = boxes[5 * row + 2] * sampling.scale, h = boxes[5 * row + 3] * sampling.scale;
    if (!IsFinite(w) || !IsFinite(h)) return;
    if (!sampling.aligned) {
      w = Max(w, 1.0f);
      h = Max(h, 1.0f);
    }
    u_.axis = AlignAxis::Spanning(-w / 2, w, sampling.bins_x, sampling.sampling_ratio);
    v_.axis = AlignAxis::Spanning(-h / 2, h, sampling.bins_y, sampling.sampling_ratio);
    if (u_.axis.samples == 0 || v_.axis.samples == 0 || !FindCells(sampling)) return;
    const double dx = width_ / 2.0 - x_, dy = height_ / 2.0 - y_,
                 radius = (double{1} * width_ + height_) / 2 + 4;
    u_.KeepNear(dx * turn_.cos + dy * turn_.sin, radius, sampling.bins_x);
    v_.KeepNear(dy * turn_.cos - dx * turn_.sin, radius, sampling.bins_y);
  }

  // These hold every cell that is read.
  DETOPS_INLINE CellRange rows() const { return rows_; }
  DETOPS_INLINE CellRange columns() const { return columns_; }

  // The weight of one sample in its bin.
  DETOPS_INLINE float share() const {
    return 1 / static_cast<float>(Max(u_.axis.samples * v_.axis.samples, 1));
  }

  // Calls `visit(down, across)` for each sample of a bin that lies on the map.
  template <class Visit>
  DETOPS_INLINE void ForEachSample(int bin_y, int bin_x, const Visit& visit) const {
    const CellRange vs = v_.SamplesOf(bin_y), us = u_.SamplesOf(bin_x);
    for (int i = vs.begin; i < vs.end; ++i) {
      const float v = v_.axis.PositionOf(bin_y, i);
      for (int j = us.begin; j < us.end; ++j) {
        const float u = u_.axis.PositionOf(bin_x, j);
        Between down, across;
        if (LocateSample(Y(u, v), height_, down) && LocateSample(X(u, v), width_, across))
          visit(down, across);
      }
    }
  }

 private:
  // One side of the box. A huge box has millions of samples, and only those near the map are visited.
  struct Side {
    AlignAxis axis{};
    CellRange near{};  // Numbered through all bins.

    DETOPS_INLINE void KeepNear(double centre, double radius, int bins) {
      const double count = bins * axis.samples, step = double{axis.bin} / axis.samples;
      const double from = (centre - radius - axis.start) / step, to = (centre + radius - axis.start) / step;
      near = {0, static_cast<int>(count)};
      if (step == 0) return;
      near = {static_cast<int>(Clamp(Min(from, to) - 2, 0.0, count)),
              static_cast<int>(Clamp(Max(from, to) + 2, 0.0, count))};
    }
    DETOPS_INLINE CellRange SamplesOf(int bin) const {
      return {Max(near.begin - bin * axis.samples, 0), Min(near.end - bin * axis.samples, axis.samples)};
    }
    DETOPS_INLINE float End(bool is_last, int bins) const {
      return is_last ? axis.PositionOf(bins - 1, axis.samples - 1) : axis.PositionOf(0, 0);
    }
  };

  DETOPS_INLINE float X(float u, float v) const { return x_ + (u * turn_.cos - v * turn_.sin); }
  DETOPS_INLINE float Y(float u, float v) const { return y_ + (u * turn_.sin + v * turn_.cos); }

  // Rounding keeps the order of numbers, so the outermost samples are those in the corners.
  DETOPS_INLINE bool FindCells(const RotatedSampling& sampling) {
    Box bounds = NoBox();
    for (int corner = 0; corner < 4; ++corner) {
      const float u = u_.End(corner % 2, sampling.bins_x), v = v_.End(corner / 2, sampling.bins_y);
      const float x = X(u, v), y = Y(u, v);
      if (!IsFinite(x) || !IsFinite(y)) return false;
      bounds = {Min(bounds.x1, x), Min(bounds.y1, y), Max(bounds.x2, x), Max(bounds.y2, y)};
    }
    const float bottom = static_cast<float>(height_), right = static_cast<float>(width_);
    Between first_row, last_row, first_column, last_column;
    if (!LocateSample(Max(bounds.y1, -1.0f), height_, first_row) ||
        !LocateSample(Min(bounds.y2, bottom), height_, last_row) ||
        !LocateSample(Max(bounds.x1, -1.0f), width_, first_column) ||
        !LocateSample(Min(bounds.x2, right), width_, last_column)) {
      return false;
    }
    rows_ = {first_row.low, last_row.high + 1};
    columns_ = {first_column.low, last_column.high + 1};
    return true;
  }

  float x_ = 0, y_ = 0;
  Turn turn_{};
  int height_ = 0, width_ = 0;
  Side u_, v_;
  CellRange rows_{}, columns_{};
};

}  // namespace detops
