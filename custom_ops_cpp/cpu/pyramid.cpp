// DistributeFpnProposals and CollectFpnProposals.
#include <numeric>

#include "core/error.h"
#include "core/indices.h"
#include "core/levels.h"
#include "cpu/execute.h"
#include "cpu/ranking.h"

namespace detops::cpu {
namespace {

// Calls `visit(image, row)`, in the order of the rows.
template <class Visit>
void ForEachRealRow(const Tensor& rows, const Tensor& counts, bool padded, const Visit& visit) {
  if (!padded) {
    int64_t row = 0;
    for (const int32_t image : Ragged(rows, counts).ImageOfEachRow()) visit(image, row++);
    return;
  }
  const int64_t length = Ragged::PaddedLength(rows, counts);
  int64_t image = 0;
  for (const int32_t count : CheckedIndices(counts, 0, length, "numbers of rows")) {
    for (int64_t i = 0; i < count; ++i) visit(image, image * length + i);
    ++image;
  }
}

}  // namespace

void Run(const DistributeFpnProposals::Attrs& attrs, const DistributeFpnProposals::Inputs& in,
         Context& context) {
  using Op = DistributeFpnProposals;
  const int levels = attrs.max_level - attrs.min_level + 1;
  if (context.output_count() != Op::kLevelBoxes + levels) {
    Refuse("level_boxes must be ", levels, " outputs, got ", context.output_count() - Op::kLevelBoxes);
  }
  const Ragged rows(in.boxes, in.counts);
  const int64_t images = rows.images();
  const LevelRouter router =
      RouterFor({attrs.min_level, levels, attrs.refer_level, attrs.refer_scale, attrs.pixel_offset, false});
  int32_t* restore = context.Output<int32_t>(Op::kRestoreIndex, {in.boxes.dim(0), 1});
  int32_t* counts = context.Output<int32_t>(Op::kLevelCounts, {levels, images});
  std::fill_n(counts, levels * images, 0);
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t row = rows.begin(image); row < rows.end(image); ++row) {
      restore[row] = router.LevelOf(LoadBox(in.boxes.floats() + 4 * row));
      ++counts[restore[row] * images + image];
    }
  }
  std::vector<float*> next_box(levels);
  std::vector<int32_t> next_position(levels);
  for (int level = 0, position = 0; level < levels; ++level) {
    const int32_t size = std::accumulate(counts + level * images, counts + (level + 1) * images, 0);
    next_box[level] = context.Output(Op::kLevelBoxes + level, {size, 4});
    next_position[level] = position;
    position += size;
  }
  for (int64_t row = 0; row < in.boxes.dim(0); ++row) {
    const int level = restore[row];
    StoreBox(LoadBox(in.boxes.floats() + 4 * row), next_box[level]);
    next_box[level] += 4;
    restore[row] = next_position[level]++;
  }
}

void Run(const CollectFpnProposals::Attrs& attrs, const CollectFpnProposals::Inputs& in, Context& context) {
  struct Source {
    const float* box;
    int64_t image;
  };
  struct Group {  // The boxes that share one limit: those of an image, or of the whole batch.
    std::vector<float> scores;
    std::vector<Source> sources;
  };
  const int64_t images = in.counts[0].size();
  int64_t total = 0;
  for (const Tensor& boxes : in.boxes) total += boxes.dim(0);
  CheckedElementCount({total, 4}, "all levels of boxes together");
  std::vector<Group> groups(attrs.per_image ? images : 1);
  for (size_t level = 0; level < in.boxes.size(); ++level) {
    ForEachRealRow(in.boxes[level], in.counts[level], attrs.padded_levels, [&](int64_t image, int64_t row) {
      Group& group = groups[attrs.per_image ? image : 0];
      group.scores.push_back(in.scores[level].floats()[row]);
      group.sources.push_back({in.boxes[level].floats() + 4 * row, image});
    });
  }
  std::vector<Source> selected;
  for (Group& group : groups) {
    if (!attrs.stable) {  // The later row wins a tie.
      std::reverse(group.scores.begin(), group.scores.end());
      std::reverse(group.sources.begin(), group.sources.end());
    } else if (static_cast<int64_t>(group.sources.size()) <= attrs.post_nms_top_n) {
      selected.insert(selected.end(), group.sources.begin(), group.sources.end());
      continue;
    }
    for (const uint32_t position : BestPositions(group.scores, attrs.post_nms_top_n, context)) {
      selected.push_back(group.sources[position]);
    }
  }
  float* boxes = context.Output(CollectFpnProposals::kBoxes, {static_cast<int64_t>(selected.size()), 4});
  int32_t* counts = context.Output<int32_t>(CollectFpnProposals::kCounts, {images});
  std::fill_n(counts, images, 0);
  for (const Source& source : selected) ++counts[source.image];
  std::vector<int64_t> next_row(images);
  for (int64_t image = 1; image < images; ++image) next_row[image] = next_row[image - 1] + counts[image - 1];
  for (const Source& source : selected) StoreBox(LoadBox(source.box), boxes + 4 * next_row[source.image]++);
}

}  // namespace detops::cpu
