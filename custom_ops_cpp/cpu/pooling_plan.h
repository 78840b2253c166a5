// Which cells of a map each box reads, and with what weights. One plan serves all channels.
//
// Pooling is separable: the samples of a bin fold into one weight per row and one per column.
#pragma once

#include <vector>

#include "core/bins.h"
#include "cpu/row_ring.h"

namespace detops::cpu {

struct PoolingSettings {
  Pooling pooling;
  int height, width;  // In bins.
  int sampling_ratio = 0;
  bool aligned = false;
};

// For the boxes of one map of one image.
class PoolingPlan {
 public:
  struct Entry {
    int64_t row;      // Of the op's boxes, and of its output.
    int top, bottom;  // The map's rows that it reads. If there are none, the box gives zeros.
    size_t row_taps, column_taps, columns;
    int taps_y, taps_x, column_count;
  };

  PoolingPlan(const PoolingSettings& settings, int map_height, int map_width, float scale, const float* boxes,
              const std::vector<int32_t>& rows);

  // From the top of the map down.
  const std::vector<Entry>& entries() const { return entries_; }
  BoxTaps TapsOf(const Entry& entry) const;
  const NeededCells& needed() const { return needed_; }
  int widest() const { return widest_; }

 private:
  void Add(int64_t row, const Box& box);
  // Appends the taps of one axis, and returns how many each bin has: 0 if no bin reads a cell.
  int AddAxis(float from, float to, int bins, int size);
  void SampleBin(const AlignAxis& axis, int bin, int size);
  void IndexColumns(Entry& entry);
  void MarkNeeded(Entry& entry);

  PoolingSettings settings_;
  int map_height_, map_width_;
  float scale_;
  std::vector<Entry> entries_;
  std::vector<Tap> taps_;
  std::vector<int32_t> columns_;
  NeededCells needed_;
  int widest_ = 0;

  // Scratch for the axis at hand.
  struct Cell {
    int index;
    float weight, least_weight;
  };
  std::vector<Cell> cells_;
  std::vector<Tap> ragged_taps_;
  std::vector<size_t> bin_ends_;
  std::vector<int> tiles_;
};

}  // namespace detops::cpu
