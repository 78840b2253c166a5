// The state of one class during NMS. Each is offered its candidates best first.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "cpu/simd/kernels.h"

namespace detops::cpu {

// Boxes as one array per coordinate.
class BoxList {
 public:
  size_t size() const { return size_; }
  const BoxBlock* blocks() const { return blocks_.data(); }
  Box At(size_t index) const;
  void Set(size_t index, const Box& box, float area);
  void Resize(size_t size);
  void Append(const Box& box, float area);

 private:
  std::vector<BoxBlock> blocks_;
  size_t size_ = 0;
};

// Spots exact copies. Padding makes thousands of one box, which need not suppress itself. All are then kept,
// but later candidates have to meet only one.
class CopyFinder {
 public:
  bool IsFirst(const void* value, size_t bytes) {
    return seen_.emplace(static_cast<const char*>(value), bytes).second;
  }

 private:
  std::unordered_set<std::string> seen_;
};

// Greedy NMS: a candidate is kept unless it overlaps too much with a box that was kept before it.
//
// Once many boxes are kept, they are grouped into regions of tiles of neighbours, and a candidate meets only
// those that it touches. Time then grows with the crowding, not with the square of the count.
class GreedySuppressor {
 public:
  // An `eta` below 1 lowers the threshold as boxes are kept.
  explicit GreedySuppressor(const OverlapRule& rule, float eta = 1) : rule_(rule), eta_(eta) {}

  // Keeps the box and returns true, unless a kept box suppresses it.
  bool Offer(const Box& box);

 private:
  bool MeetsNothing(const Box& box, float area) const;
  void TileNewest();

  OverlapRule rule_;
  float eta_;
  BoxList kept_, tile_bounds_, region_bounds_;
  CopyFinder copies_;
};

// Greedy NMS of polygons.
class PolygonSuppressor {
 public:
  PolygonSuppressor(const OverlapRule& rule, float eta, int coordinates)
      : rule_(rule), eta_(eta), coordinates_(coordinates) {}

  bool Offer(const float* points);

 private:
  struct Kept {
    Box bounds;
    const float* points;
  };

  OverlapRule rule_;
  float eta_;
  int coordinates_;
  std::vector<Kept> kept_;
  CopyFinder copies_;
};

// Matrix NMS drops no box. It lowers a box's score by its overlap with each better one, and by less where
// that one is itself overlapped, and so likely to be a duplicate.
class MatrixSuppressor {
 public:
  explicit MatrixSuppressor(const MatrixRule& rule) : rule_(rule) {}

  // Notes the box, and returns the factor for its score.
  float Offer(const Box& box);

 private:
  MatrixRule rule_;
  BoxList better_;
  std::vector<float> largest_ious_;
  CopyFinder copies_;
};

}  // namespace detops::cpu
