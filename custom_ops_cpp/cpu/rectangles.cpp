#include "cpu/rectangles.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace detops::cpu {
namespace {

int64_t Cross(const Pixel& from, const Pixel& a, const Pixel& b) {
  return int64_t{a.x - from.x} * (b.y - from.y) - int64_t{a.y - from.y} * (b.x - from.x);
}

// Andrew's monotone chain: down the right side, and up the left.
std::vector<Pixel> ConvexHull(std::vector<Pixel> pixels) {
  if (!std::is_sorted(pixels.begin(), pixels.end())) std::sort(pixels.begin(), pixels.end());
  std::vector<Pixel> hull;
  for (int side = 0; side < 2; ++side) {
    const size_t least = hull.size() + 2;
    for (const Pixel& pixel : pixels) {
      while (hull.size() >= least && Cross(hull.end()[-2], hull.back(), pixel) <= 0) hull.pop_back();
      hull.push_back(pixel);
    }
    hull.pop_back();
    std::reverse(pixels.begin(), pixels.end());
  }
  return hull;
}

void OrderCorners(std::array<Rectangle::Corner, 4>& corners) {
  std::stable_sort(corners.begin(), corners.end(), [](const auto& a, const auto& b) { return a.x < b.x; });
  const int left = corners[1].y > corners[0].y ? 0 : 1, right = corners[3].y > corners[2].y ? 2 : 3;
  corners = {corners[left], corners[right], corners[5 - right], corners[1 - left]};
}

std::array<Pixel, 4> CutCorners(const Rectangle& rectangle) {
  std::array<Pixel, 4> cut;
  for (int i = 0; i < 4; ++i) {
    cut[i] = {static_cast<int32_t>(rectangle.corners[i].x), static_cast<int32_t>(rectangle.corners[i].y)};
  }
  return cut;
}

// Bresenham's line, drawn from left to right.
template <class Visit>
void ForEachPixelOfLine(Pixel from, Pixel to, const Visit& visit) {
  if (to.x < from.x) std::swap(from, to);
  const int across = to.x - from.x, down = std::abs(to.y - from.y), step = to.y < from.y ? -1 : 1;
  const int longer = std::max(across, down), shorter = std::min(across, down);
  for (int i = 0, error = longer - 2 * shorter; i <= longer; ++i) {
    visit(from);
    const bool is_diagonal = error < 0;
    error += 2 * ((is_diagonal ? longer : 0) - shorter);
    if (is_diagonal || across >= down) ++from.x;
    if (is_diagonal || across < down) from.y += step;
  }
}

}  // namespace

// One side of it lies along an edge of the convex hull.
Rectangle SmallestRectangle(std::vector<Pixel> pixels) {
  const std::vector<Pixel> hull = ConvexHull(std::move(pixels));
  Rectangle best{};
  std::pair<double, double> least{INFINITY, 0};
  for (size_t i = 0; i < hull.size() && hull.size() > 2; ++i) {
    const Pixel &from = hull[i], &to = hull[(i + 1) % hull.size()];
    const double dx = to.x - from.x, dy = to.y - from.y, square = dx * dx + dy * dy;
    double first = 0, last = 0, depth = 0;  // Each times the edge's length, and so a whole number.
    for (const Pixel& pixel : hull) {
      const double x = pixel.x - from.x, y = pixel.y - from.y;
      first = std::min(first, x * dx + y * dy);
      last = std::max(last, x * dx + y * dy);
      depth = std::max(depth, y * dx - x * dy);
    }
    // Of equal areas, take the one that is turned furthest, as OpenCV does unless its rounding decides.
    const double slope = dx * dy > 0 ? dy / dx : dx * dy < 0 ? -dx / dy : 0;
    const std::pair<double, double> rank{(last - first) * depth / square, -slope};
    if (rank >= least) continue;
    least = rank;
    const auto corner = [&](double along, double across) {
      return Rectangle::Corner{static_cast<float>(from.x + (along * dx - across * dy) / square),
                               static_cast<float>(from.y + (along * dy + across * dx) / square)};
    };
    best = {{corner(first, 0), corner(last, 0), corner(last, depth), corner(first, depth)},
            (last - first) / std::sqrt(square),
            depth / std::sqrt(square)};
  }
  OrderCorners(best.corners);
  return best;
}

double MeanWithin(const Rectangle& rectangle, const Plane& plane) {
  const std::array<Pixel, 4> corners = CutCorners(rectangle);
  const auto [upper, lower] = std::minmax_element(corners.begin(), corners.end());
  struct RowSpan {
    int32_t begin = INT32_MAX, end = INT32_MIN;
  };
  const int32_t top = upper->y;
  std::vector<RowSpan> spans(lower->y - top + 1);
  for (int i = 0; i < 4; ++i) {
    ForEachPixelOfLine(corners[i], corners[(i + 1) % 4], [&](const Pixel& pixel) {
      RowSpan& span = spans[pixel.y - top];
      span = {std::min(span.begin, pixel.x), std::max(span.end, pixel.x + 1)};
    });
  }
  double sum = 0, pixels = 0;
  for (int y = std::max(top, 0); y <= std::min(lower->y, plane.height - 1); ++y) {
    const int begin = std::max(spans[y - top].begin, 0), end = std::min(spans[y - top].end, plane.width);
    sum += plane.SumOfRow(y, begin, end);
    pixels += std::max(end - begin, 0);
  }
  return pixels > 0 ? sum / pixels : 0;
}

// Each corner becomes an arc. Its steps are those of Clipper, which PaddleOCR uses, since the rounding of
// their ends decides how the next rectangle is turned.
std::vector<Pixel> Grown(const Rectangle& rectangle, double distance) {
  const std::array<Pixel, 4> corners = CutCorners(rectangle);
  if (distance < 1e-6) return {corners.begin(), corners.end()};
  constexpr double kPi = 3.141592653589793, kMostSag = 0.25;
  const double steps_per_turn =
      std::min(kPi / std::acos(1 - kMostSag / std::max(distance, 1.0)), distance * kPi);
  const double step_cos = std::cos(2 * kPi / steps_per_turn), step_sin = std::sin(2 * kPi / steps_per_turn);
  const auto normal = [&](int side) {
    const Pixel &from = corners[side % 4], &to = corners[(side + 1) % 4];
    const double per_length = 1 / std::max(std::hypot(to.x - from.x, to.y - from.y), 1.0);
    return std::pair((to.y - from.y) * per_length, (from.x - to.x) * per_length);
  };
  std::vector<Pixel> outline;
  for (int i = 0; i < 4; ++i) {
    const auto add = [&](double x, double y) {
      outline.push_back({static_cast<int32_t>(std::lround(corners[i].x + x * distance)),
                         static_cast<int32_t>(std::lround(corners[i].y + y * distance))});
    };
    auto [x, y] = normal(i + 3);
    const auto [last_x, last_y] = normal(i);
    const double angle = std::fabs(std::atan2(x * last_y - y * last_x, x * last_x + y * last_y));
    for (long left = std::max(std::lround(steps_per_turn * angle / (2 * kPi)), 1L); left > 0; --left) {
      add(x, y);
      std::tie(x, y) = std::pair(x * step_cos - y * step_sin, x * step_sin + y * step_cos);
    }
    add(last_x, last_y);
  }
  return outline;
}

}  // namespace detops::cpu
