// Nms and NonMaxSuppression, which return only indices.
//
// A detector finds each object several times. Greedy non-maximum suppression goes through the boxes from the
// best score down, and keeps a box unless it overlaps too much with one that it has kept. Nms below is just
// that loop. The other ops add what feeds it: ranking.h hands out the scores in order, and selection.h runs a
// loop for each class.
#include "core/error.h"
#include "core/indices.h"
#include "cpu/execute.h"
#include "cpu/ranking.h"
#include "cpu/suppressors.h"

namespace detops::cpu {

void Run(const Nms::Attrs& attrs, const Nms::Inputs& in, Context& context) {
  GreedySuppressor suppressor(OverlapRule::Plain(attrs.iou_threshold));
  std::vector<int64_t> kept;
  // The boxes come best first.
  for (int64_t row = 0; row < in.boxes.dim(0); ++row) {
    if (suppressor.Offer(LoadBox(in.boxes.floats() + 4 * row))) kept.push_back(row);
  }
  std::copy(kept.begin(), kept.end(),
            context.Output<int64_t>(Nms::kKeep, {static_cast<int64_t>(kept.size())}));
}

void Run(const NonMaxSuppression::Attrs& attrs, const NonMaxSuppression::Inputs& in, Context& context) {
  const int64_t classes = in.scores.dim(1), boxes = in.scores.dim(2);
  const int64_t limit =
      in.max_output_boxes_per_class.given() ? std::min(IndexAt(in.max_output_boxes_per_class, 0), boxes) : 0;
  const float threshold = in.iou_threshold.given() ? *in.iou_threshold.floats() : 0;
  if (!(threshold >= 0 && threshold <= 1)) Refuse("iou_threshold must be from 0 to 1, got ", threshold);
  const uint32_t last_rank =
      in.score_threshold.given() ? LastRankAbove(*in.score_threshold.floats()) : kLastRankOfNumbers;

  std::vector<std::vector<uint32_t>> kept(limit > 0 ? in.scores.dim(0) * classes : 0);
  constexpr int64_t kCostPerBox =
      16;  // Ranking and testing a box take about as long as writing this many floats.
  context.ParallelRanges(kept.size(), kCostPerBox * boxes, [&](int64_t begin, int64_t end) {
    for (int64_t list = begin; list < end; ++list) {
      const float* corners = in.boxes.floats() + list / classes * boxes * 4;
      Ranking ranking({in.scores.floats() + list * boxes, boxes, last_rank, kCandidatesPerKeptBox * limit},
                      context);
      GreedySuppressor suppressor(OverlapRule::Plain(threshold));
      Candidate next;
      while (static_cast<int64_t>(kept[list].size()) < limit && ranking.Next(next)) {
        const Box box = OrderedCorners(LoadBox(corners + 4 * int64_t{next.index()}), attrs.center_point_box);
        if (suppressor.Offer(box)) kept[list].push_back(next.index());
      }
    }
  });

  int64_t total = 0;
  for (const std::vector<uint32_t>& list : kept) total += list.size();
  int64_t* row = context.Output<int64_t>(NonMaxSuppression::kSelectedIndices, {total, 3});
  for (size_t list = 0; list < kept.size(); ++list) {
    for (const uint32_t box : kept[list]) {
      row[0] = list / classes;  // The image.
      row[1] = list % classes;
      row[2] = box;
      row += 3;
    }
  }
}

}  // namespace detops::cpu
