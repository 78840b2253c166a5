#include "cpu/suppressors.h"

#include <algorithm>

#include "core/order.h"
#include "core/polygons.h"

namespace detops::cpu {
namespace {

// Halves the boxes at their median, across and down in turn, until each part is one tile.
void SortIntoTiles(Box* boxes, size_t count, bool across) {
  if (count <= kTile) return;
  const auto position = [across](const Box& box) {
    return RankOf(across ? box.x1 + box.x2 : box.y1 + box.y2);
  };
  std::nth_element(boxes, boxes + count / 2, boxes + count,
                   [&](const Box& a, const Box& b) { return position(a) < position(b); });
  SortIntoTiles(boxes, count / 2, !across);
  SortIntoTiles(boxes + count / 2, count / 2, !across);
}

// A side that is NaN is apart from nothing, so it has no bound.
float Lower(float bound, float side) { return std::isnan(side) ? -INFINITY : Min(bound, side); }
float Upper(float bound, float side) { return std::isnan(side) ? INFINITY : Max(bound, side); }

Box BoundsOf(const Box* boxes, size_t count) {
  Box bounds = NoBox();
  for (const Box* box = boxes; box < boxes + count; ++box) {
    bounds = {Lower(bounds.x1, box->x1), Lower(bounds.y1, box->y1), Upper(bounds.x2, box->x2),
              Upper(bounds.y2, box->y2)};
  }
  return bounds;
}

}  // namespace

Box BoxList::At(size_t index) const {
  const BoxBlock& block = blocks_[index / kBlock];
  const size_t lane = index % kBlock;
  return {block.x1[lane], block.y1[lane], block.x2[lane], block.y2[lane]};
}

void BoxList::Set(size_t index, const Box& box, float area) {
  BoxBlock& block = blocks_[index / kBlock];
  const size_t lane = index % kBlock;
  block.x1[lane] = box.x1;
  block.y1[lane] = box.y1;
  block.x2[lane] = box.x2;
  block.y2[lane] = box.y2;
  block.area[lane] = area;
}

void BoxList::Resize(size_t size) {
  size_ = size;
  blocks_.resize((size + kBlock - 1) / kBlock);
}

void BoxList::Append(const Box& box, float area) {
  if (size_ % kBlock == 0) blocks_.emplace_back();
  Set(size_++, box, area);
}

// Whether the box can neither suppress nor be suppressed. The clamped IoU is never above 1, and is 0 or NaN
// for a box that is flat, inverted, infinite or NaN.
bool GreedySuppressor::MeetsNothing(const Box& box, float area) const {
  if (!rule_.clamped || rule_.threshold < 0) return false;
  return rule_.threshold >= 1 || !(box.x2 > box.x1 && area > 0 && IsFinite(area));
}

bool GreedySuppressor::Offer(const Box& box) {
  const float area = rule_.AreaOf(box);
  if (MeetsNothing(box, area)) return true;
  // Below 0, the threshold also suppresses boxes that are apart.
  const size_t regions = rule_.threshold < 0 ? 0 : region_bounds_.size();
  const size_t tiled = regions * kRegion;
  const TiledBoxes tiles{kept_.blocks(), tile_bounds_.blocks(), region_bounds_.blocks(), regions};
  if (regions > 0 && Simd().AnyTileSuppresses(rule_, box, tiles)) return false;
  if (Simd().AnySuppresses(rule_, box, kept_.blocks() + tiled / kBlock, kept_.size() - tiled)) return false;
  const bool is_copy = !rule_.Suppresses(box, area, box, area) && !copies_.IsFirst(&box, sizeof box);
  rule_.Shrink(eta_);
  if (is_copy) return true;
  kept_.Append(box, area);
  if (kept_.size() % kRegion == 0) TileNewest();
  return true;
}

// Sorts the newest kept boxes into tiles. Runs of tiles merge like the digits of a binary counter, so each
// box is re-tiled log n times.
void GreedySuppressor::TileNewest() {
  const size_t size = kept_.size();
  const size_t count = size & (~size + 1);  // The largest power of two that divides it.
  const size_t first = size - count;
  std::vector<Box> boxes(count);
  for (size_t i = 0; i < count; ++i) boxes[i] = kept_.At(first + i);
  SortIntoTiles(boxes.data(), count, true);
  for (size_t i = 0; i < count; ++i) kept_.Set(first + i, boxes[i], rule_.AreaOf(boxes[i]));
  tile_bounds_.Resize(first / kTile);
  for (size_t i = 0; i < count; i += kTile) tile_bounds_.Append(BoundsOf(&boxes[i], kTile), 0);
  region_bounds_.Resize(first / kRegion);
  for (size_t i = 0; i < count; i += kRegion) region_bounds_.Append(BoundsOf(&boxes[i], kRegion), 0);
}

bool PolygonSuppressor::Offer(const float* points) {
  const Box bounds = PolygonBounds(points, coordinates_);
  for (const Kept& kept : kept_) {
    const float iou = Apart(bounds, kept.bounds) ? 0 : PolygonIou(points, kept.points, coordinates_);
    if (iou > rule_.threshold) return false;
  }
  if (copies_.IsFirst(points, coordinates_ * sizeof(float))) kept_.push_back({bounds, points});
  rule_.Shrink(eta_);
  return true;
}

float MatrixSuppressor::Offer(const Box& box) {
  const size_t count = better_.size();
  const MatrixResult result = Simd().DecayByBetter(rule_, box, better_.blocks(), largest_ious_.data(), count);
  const float area = Area(box, rule_.offset);
  // A copy overlaps its original fully, unless they have no proper area.
  const bool may_be_copy = result.largest_iou >= 1 || !(area > 0 && IsFinite(area));
  const float effect[] = {box.x1, box.y1, box.x2, box.y2, result.largest_iou};
  if (may_be_copy && !copies_.IsFirst(effect, sizeof effect)) return result.decay;
  if (count % kBlock == 0) largest_ious_.resize(count + kBlock);
  largest_ious_[count] = result.largest_iou;
  better_.Append(box, area);
  return result.decay;
}

}  // namespace detops::cpu
