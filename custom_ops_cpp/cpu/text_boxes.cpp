// TextBoxes.
#include <cmath>

#include "core/error.h"
#include "core/indices.h"
#include "core/math.h"
#include "cpu/execute.h"
#include "cpu/rectangles.h"

namespace detops::cpu {
namespace {

constexpr double kLeastCoreSide = 3, kLeastSide = 5;

struct TextBox {
  Rectangle rectangle;
  float score;
};

std::vector<TextBox> FindBoxes(const TextBoxes::Attrs& attrs, const Plane& plane) {
  Regions regions(plane, attrs.threshold, attrs.dilate);
  std::vector<TextBox> boxes;
  for (const int32_t region : regions.Outlined(attrs.max_candidates)) {
    const Rectangle core = SmallestRectangle(regions.Outline(region));
    if (std::min(core.width, core.height) < kLeastCoreSide) continue;
    const float score =
        static_cast<float>(attrs.score_mode == TextBoxes::ScoreMode::kOutline ? regions.MeanWithin(region)
                                                                              : MeanWithin(core, plane));
    if (!(score >= attrs.box_threshold)) continue;
    const double distance = core.width * core.height * attrs.unclip_ratio / (2 * (core.width + core.height));
    const Rectangle line = SmallestRectangle(Grown(core, distance));
    if (std::min(line.width, line.height) >= kLeastSide) boxes.push_back({line, score});
  }
  return boxes;
}

float SideAt(const Tensor& sizes, int64_t position) {
  const float side = sizes.dtype == DType::kFloat32 ? sizes.floats()[position]
                                                    : static_cast<float>(IndexAt(sizes, position));
  if (!(side > 0 && IsFinite(side))) Refuse("image_size must be positive and finite, got ", side);
  return side;
}

}  // namespace

void Run(const TextBoxes::Attrs& attrs, const TextBoxes::Inputs& in, Context& context) {
  const int64_t images = in.probabilities.dim(0);
  const int height = static_cast<int>(in.probabilities.dim(2)),
            width = static_cast<int>(in.probabilities.dim(3));
  std::vector<std::vector<TextBox>> found(images);
  context.ParallelFor(height > 0 && width > 0 ? images : 0, [&](int64_t image) {
    found[image] = FindBoxes(attrs, {in.probabilities.floats() + image * height * width, height, width});
  });

  int64_t total = 0;
  for (const std::vector<TextBox>& boxes : found) total += boxes.size();
  float* corners = context.Output(TextBoxes::kCorners, {total, 4, 2});
  float* scores = context.Output(TextBoxes::kScores, {total});
  int32_t* counts = context.Output<int32_t>(TextBoxes::kCounts, {images});
  for (int64_t image = 0; image < images; ++image) {
    const auto placed = [&](float position, int axis) {
      const float cells = static_cast<float>(in.probabilities.dim(2 + axis));
      const float side = in.image_size.given() ? SideAt(in.image_size, 2 * image + axis) : cells;
      return Clamp(std::nearbyint(position / cells * side), 0.0f, side) + 0.0f;  // The sum turns -0 into 0.
    };
    counts[image] = static_cast<int32_t>(found[image].size());
    for (const TextBox& box : found[image]) {
      *scores++ = box.score;
      for (const Rectangle::Corner& corner : box.rectangle.corners) {
        *corners++ = placed(corner.x, 1);
        *corners++ = placed(corner.y, 0);
      }
    }
  }
}

}  // namespace detops::cpu
