// The IoU of simple polygons, given as x, y, x, y, ...
#pragma once

#include "core/boxes.h"

namespace detops {

constexpr int kMaxPolygonCoordinates = 32;

namespace polygon {

struct Edge {
  double x1, y1, x2, y2;
  DETOPS_INLINE double HeightAt(double x) const { return y1 + (y2 - y1) * ((x - x1) / (x2 - x1)); }
};

DETOPS_INLINE Edge EdgeOf(const float* points, int coordinates, int first) {
  const int next = first + 2 == coordinates ? 0 : first + 2;
  return {points[first], points[first + 1], points[next], points[next + 1]};
}

// The integral of the lower of two edges over the span that they share, signed by their directions.
DETOPS_INLINE double AreaUnderBoth(const Edge& a, const Edge& b) {
  const double left = Max(Min(a.x1, a.x2), Min(b.x1, b.x2));
  const double right = Min(Max(a.x1, a.x2), Max(b.x1, b.x2));
  if (!(left < right)) return 0;
  const double a_left = a.HeightAt(left), a_right = a.HeightAt(right);
  const double gap_left = a_left - b.HeightAt(left);
  const double gap_right = a_right - b.HeightAt(right);
  // The mean of max(a - b, 0), which is a triangle's if the edges cross.
  const double high = Max(gap_left, gap_right), low = Min(gap_left, gap_right);
  double excess = 0;
  if (low >= 0) {
    excess = (high + low) / 2;
  } else if (high > 0) {
    excess = high * high / (high - low) / 2;
  }
  const double area = ((a_left + a_right) / 2 - excess) * (right - left);
  return (a.x1 < a.x2) == (b.x1 < b.x2) ? area : -area;
}

}  // namespace polygon

DETOPS_INLINE double PolygonArea(const float* points, int coordinates) {
  double twice = 0;
  for (int i = 0; i < coordinates; i += 2) {
    const polygon::Edge edge = polygon::EdgeOf(points, coordinates, i);
    twice += (edge.x2 - edge.x1) * (edge.y1 + edge.y2);
  }
  return fabs(twice) / 2;
}

DETOPS_INLINE Box PolygonBounds(const float* points, int coordinates) {
  Box bounds{points[0], points[1], points[0], points[1]};
  for (int i = 2; i < coordinates; i += 2) {
    bounds = {Min(bounds.x1, points[i]), Min(bounds.y1, points[i + 1]), Max(bounds.x2, points[i]),
              Max(bounds.y2, points[i + 1])};
  }
  return bounds;
}

// A polygon is a signed sum of the regions under its edges, so an intersection is a sum over pairs of edges.
// That holds for concave polygons too. One without a finite, positive area overlaps nothing.
DETOPS_INLINE float PolygonIou(const float* a, const float* b, int coordinates) {
  const double area_a = PolygonArea(a, coordinates), area_b = PolygonArea(b, coordinates);
  if (!(area_a > 0 && area_b > 0 && area_a + area_b < INFINITY)) return 0;
  double shared = 0;
  for (int i = 0; i < coordinates; i += 2) {
    for (int j = 0; j < coordinates; j += 2) {
      shared +=
          polygon::AreaUnderBoth(polygon::EdgeOf(a, coordinates, i), polygon::EdgeOf(b, coordinates, j));
    }
  }
  shared = Min(fabs(shared), Min(area_a, area_b));
  constexpr double kRoundingShare = 1e-9;  // Of the areas: what the sum may leave for disjoint polygons.
  return shared < kRoundingShare * (area_a + area_b)
             ? 0.0f
             : static_cast<float>(shared / (area_a + area_b - shared));
}

}  // namespace detops
