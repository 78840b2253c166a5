// The connected regions of a map's pixels above a threshold, and the holes in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace detops::cpu {

struct Pixel {
  int32_t x, y;

  bool operator<(const Pixel& other) const { return y != other.y ? y < other.y : x < other.x; }
  bool operator==(const Pixel& other) const { return x == other.x && y == other.y; }
};

struct Plane {
  const float* values;
  int height, width;

  // Of the columns from `begin` to `end`, exclusive.
  double SumOfRow(int y, int begin, int end) const;
};

// Each row is cut into runs, which are in turn below and above the threshold, and runs that touch are joined.
// Pixels above it also touch through their corners. A region is known by its first run.
class Regions {
 public:
  // `dilate` grows what is above the threshold by one pixel to the right and down.
  Regions(const Plane& plane, float threshold, bool dilate);

  // The last `most` regions and holes to begin, last first.
  std::vector<int32_t> Outlined(size_t most) const;

  // Pixels of a region's outline, among them every corner of its convex hull. The outline of a hole runs
  // through the pixels beside it.
  std::vector<Pixel> Outline(int32_t region) const;

  // The mean of the values on and within an outline.
  double MeanWithin(int32_t region);

 private:
  struct Run {
    int32_t y, begin, end;
    bool is_above;
    int32_t region;    // While they are joined: an earlier run of the same region, or this one.
    int32_t next = 0;  // In the region, or 0.
  };
  struct Total {
    double sum = 0, pixels = 0;
  };

  void AddRow(int y, const std::vector<uint64_t>& bits);
  int32_t Find(int32_t run);
  void Join(int32_t a, int32_t b);
  int32_t Around(int32_t region) const { return runs_[region - 1].region; }
  int32_t RegionAt(const Pixel& pixel) const;

  Plane plane_;
  std::vector<Run> runs_;  // The first stands for all that is around the map.
  std::vector<int32_t> row_begins_;
  std::vector<Total> totals_;  // Of each region and all within it.
};

}  // namespace detops::cpu
