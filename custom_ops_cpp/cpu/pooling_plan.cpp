#include "cpu/pooling_plan.h"

#include <algorithm>

namespace detops::cpu {

PoolingPlan::PoolingPlan(const PoolingSettings& settings, int map_height, int map_width, float scale,
                         const float* boxes, const std::vector<int32_t>& rows)
    : settings_(settings),
      map_height_(map_height),
      map_width_(map_width),
      scale_(scale),
      needed_(map_height, map_width) {
  entries_.reserve(rows.size());
  for (const int64_t row : rows) Add(row, LoadBox(boxes + 4 * row));
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) { return a.top < b.top; });
}

BoxTaps PoolingPlan::TapsOf(const Entry& entry) const {
  return {&taps_[entry.row_taps], &taps_[entry.column_taps], &columns_[entry.columns], entry.taps_y,
          entry.taps_x,           entry.column_count};
}

void PoolingPlan::Add(int64_t row, const Box& box) {
  Entry entry{row, 0, 0, taps_.size(), 0, columns_.size(), 0, 0, 0};
  entry.taps_y = AddAxis(box.y1, box.y2, settings_.height, map_height_);
  entry.column_taps = taps_.size();
  entry.taps_x = AddAxis(box.x1, box.x2, settings_.width, map_width_);
  if (entry.taps_y > 0 && entry.taps_x > 0) {
    IndexColumns(entry);
    MarkNeeded(entry);
  }
  entries_.push_back(entry);
}

// Appends the taps of one bin: a weight for each cell that its samples touch.
void PoolingPlan::SampleBin(const AlignAxis& axis, int bin, int size) {
  const bool sums = settings_.pooling == Pooling::kWeightedSum;
  const auto add = [&](int index, float weight) {
    // Samples move one way, so a cell that repeats is among the last two.
    for (size_t i = cells_.size(); i > 0 && i + 2 > cells_.size(); --i) {
      Cell& cell = cells_[i - 1];
      if (cell.index != index) continue;
      cell = {index, sums ? cell.weight + weight : Max(cell.weight, weight), Min(cell.least_weight, weight)};
      return;
    }
    cells_.push_back({index, weight, weight});
  };
  cells_.clear();
  bool any_outside = false;
  for (int i = 0; i < axis.samples; ++i) {
    if (Between at; axis.Locate(bin, axis.bin < 0 ? axis.samples - 1 - i : i, size, at)) {
      add(at.low, 1 - at.fraction);
      add(at.high, at.fraction);
    } else {
      any_outside = true;
    }
  }
  const float share = sums ? 1 / static_cast<float>(std::max(axis.samples, 1)) : 1;
  for (const Cell& cell : cells_) {
    ragged_taps_.push_back({cell.index, cell.weight * share});
    // The maximum of a negative value comes from its least weight, and a sample outside counts as 0.
    if (!sums && (any_outside || cell.least_weight < cell.weight)) {
      ragged_taps_.push_back({cell.index, any_outside ? 0 : cell.least_weight});
    }
  }
}

int PoolingPlan::AddAxis(float from, float to, int bins, int size) {
  ragged_taps_.clear();
  bin_ends_.assign(1, 0);
  const AlignAxis axis = AlignAxis::Of(from, to, scale_, bins, settings_.sampling_ratio, settings_.aligned);
  size_t most = 0;
  for (int bin = 0; bin < bins; ++bin) {
    if (settings_.pooling == Pooling::kMax) {
      const CellRange range = RoiPoolBin(from, to, scale_, bins, bin, size);
      for (int cell = range.begin; cell < range.end; ++cell) ragged_taps_.push_back({cell, 1});
    } else {
      SampleBin(axis, bin, size);
    }
    most = std::max(most, ragged_taps_.size() - bin_ends_.back());
    bin_ends_.push_back(ragged_taps_.size());
  }
  // Every bin gets as many taps as the largest, so that the loops over them can be unrolled.
  taps_.resize(taps_.size() + bins * most);
  Tap* out = taps_.data() + taps_.size() - bins * most;
  for (int bin = 0; bin < bins && most > 0; ++bin, out += most) {
    const size_t begin = bin_ends_[bin], end = bin_ends_[bin + 1];
    Tap filler = ragged_taps_[std::max<size_t>(end, 1) - 1];
    if (begin == end || settings_.pooling == Pooling::kWeightedSum) filler.weight = 0;
    for (size_t t = 0; t < most; ++t) out[t] = begin + t < end ? ragged_taps_[begin + t] : filler;
  }
  return static_cast<int>(most);
}

// Lists the columns that the box reads, and makes its column taps point into that list.
void PoolingPlan::IndexColumns(Entry& entry) {
  Tap *begin = &taps_[entry.column_taps], *end = taps_.data() + taps_.size();
  int left = map_width_, right = 0;
  for (const Tap* tap = begin; tap < end; ++tap) {
    left = Min(left, tap->index);
    right = Max(right, tap->index);
  }
  // A large box with a fixed number of samples skips most of the columns that it spans.
  const bool sparse = right - left >= end - begin;
  for (int column = left; !sparse && column <= right; ++column) columns_.push_back(column);
  for (Tap* tap = begin; tap < end; ++tap) {
    if (sparse) columns_.push_back(tap->index);
    tap->index = sparse ? static_cast<int32_t>(tap - begin) : tap->index - left;
  }
  entry.column_count = static_cast<int>(columns_.size() - entry.columns);
  widest_ = std::max(widest_, entry.column_count);
}

void PoolingPlan::MarkNeeded(Entry& entry) {
  tiles_.clear();
  for (size_t i = entry.columns; i < columns_.size(); ++i) {
    if (tiles_.empty() || tiles_.back() != columns_[i] / kBlock) tiles_.push_back(columns_[i] / kBlock);
  }
  entry.top = map_height_;
  for (size_t i = entry.row_taps; i < entry.column_taps; ++i) {
    const int y = taps_[i].index;
    entry.top = Min(entry.top, y);
    entry.bottom = Max(entry.bottom, y + 1);
    for (const int tile : tiles_) needed_.Mark(y, tile);
  }
  needed_.NoteRowsAtOnce(entry.bottom - entry.top);
}

}  // namespace detops::cpu
