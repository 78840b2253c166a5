// The three ops that lay boxes over a grid differ only in this layout.
#pragma once

#include "core/boxes.h"
#include "core/ops.h"

namespace detops {

// A box of every cell, relative to the cell's position.
struct PriorShape {
  float shift_x, shift_y, half_w, half_h;
};

struct PriorGrid {
  float step_x, step_y;
  float cell_offset;
  float extent_x, extent_y;                        // Coordinates are fractions of these.
  float low_start, high_start, low_end, high_end;  // Bounds for x1 and y1, and for x2 and y2.

  DETOPS_INLINE Box At(int row, int column, const PriorShape& shape) const {
    const float x = (static_cast<float>(column) + cell_offset) * step_x + shape.shift_x;
    const float y = (static_cast<float>(row) + cell_offset) * step_y + shape.shift_y;
    return {Clamp((x - shape.half_w) / extent_x, low_start, high_start),
            Clamp((y - shape.half_h) / extent_y, low_start, high_start),
            Clamp((x + shape.half_w) / extent_x, low_end, high_end),
            Clamp((y + shape.half_h) / extent_y, low_end, high_end)};
  }
};

struct PriorLayout {
  int rows, columns;
  PriorGrid grid;
  std::vector<PriorShape> shapes;
  Box variances;
  bool flat = false;

  Shape OutputShape() const;
};

PriorLayout LayoutOf(const AnchorGenerator::Attrs& attrs, const AnchorGenerator::Inputs& in);
PriorLayout LayoutOf(const PriorBox::Attrs& attrs, const PriorBox::Inputs& in);
PriorLayout LayoutOf(const DensityPriorBox::Attrs& attrs, const DensityPriorBox::Inputs& in);

}  // namespace detops
