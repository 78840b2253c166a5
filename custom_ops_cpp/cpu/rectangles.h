// The geometry of TextBoxes, on a grid of whole pixels.
#pragma once

#include <array>

#include "cpu/regions.h"

namespace detops::cpu {

struct Rectangle {
  struct Corner {
    float x, y;
  };
  std::array<Corner, 4> corners;  // Clockwise, from the upper of the two that are furthest left.
  double width, height;
};

// The rectangle of least area around the pixels.
Rectangle SmallestRectangle(std::vector<Pixel> pixels);

// The mean of the pixels on and within a rectangle whose corners are cut to whole pixels.
double MeanWithin(const Rectangle& rectangle, const Plane& plane);

// The outline of all that is within `distance` of a rectangle whose corners are cut to whole pixels.
std::vector<Pixel> Grown(const Rectangle& rectangle, double distance);

}  // namespace detops::cpu
