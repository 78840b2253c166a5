// Nms and NonMaxSuppression, which return only indices.
#include "core/error.h"
#include "core/indices.h"
#include "cpu/execute.h"
#include "cpu/ranking.h"
#include "cpu/suppressors.h"

namespace detops::cpu {

void Run(const Nms::Attrs& attrs, const Nms::Inputs& in, Context& context) {
  GreedySuppressor suppressor({attrs.iou_threshold, 0, true}, 1);
  std::vector<int64_t> kept;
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
  context.ParallelRanges(kept.size(), 16 * boxes, [&](int64_t begin, int64_t end) {
    for (int64_t list = begin; list < end; ++list) {
      const float* corners = in.boxes.floats() + list / classes * boxes * 4;
      Ranking ranking({in.scores.floats() + list * boxes, boxes, last_rank, 4 * limit}, context);
      GreedySuppressor suppressor({threshold, 0, true}, 1);
      for (Candidate next; static_cast<int64_t>(kept[list].size()) < limit && ranking.Next(next);) {
        if (suppressor.Offer(
                OrderedCorners(LoadBox(corners + 4 * int64_t{next.index()}), attrs.center_point_box)))
          kept[list].push_back(next.index());
      }
    }
  });

  int64_t total = 0;
  for (const std::vector<uint32_t>& list : kept) total += list.size();
  int64_t* row = context.Output<int64_t>(NonMaxSuppression::kSelectedIndices, {total, 3});
  for (size_t list = 0; list < kept.size(); ++list) {
    for (const uint32_t box : kept[list]) *row++ = list / classes, *row++ = list % classes, *row++ = box;
  }
}

}  // namespace detops::cpu
