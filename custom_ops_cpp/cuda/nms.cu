// Nms and NonMaxSuppression, which return only indices.
#include "core/error.h"
#include "core/indices.h"
#include "cuda/execute.h"
#include "cuda/suppression.cuh"

namespace detops::cuda {

void Run(const Nms::Attrs& attrs, const Nms::Inputs& in, Context& context) {
  const Floats boxes(in.boxes);
  const int count = Dim(in.boxes, 0);
  const CandidateBoxes all{NewLists(context, Layout::Even(1, count)), context.Scratch<AlignedBox>(count)};
  ForEach(context, count, [=] __device__(int row) {
    all.lists.keys[row] = row;
    all.boxes[row].box = boxes.BoxAt(row);
  });
  const Lists kept = SuppressGreedily(context, all, {OverlapRule::Plain(attrs.iou_threshold)}).lists;
  const int total = context.Read(kept.sizes, 1)[0];
  int64_t* keep = context.Output<int64_t>(Nms::kKeep, {total});
  ForEach(context, total, [=] __device__(int i) { keep[i] = IndexOf(kept.keys[i]); });
}

void Run(const NonMaxSuppression::Attrs& attrs, const NonMaxSuppression::Inputs& in, Context& context) {
  const int classes = Dim(in.scores, 1), count = Dim(in.scores, 2);
  const int64_t wanted =
      in.max_output_boxes_per_class.given() ? IndexAt(in.max_output_boxes_per_class, 0) : 0;
  const int limit = static_cast<int>(std::min<int64_t>(std::max<int64_t>(wanted, 0), count));
  const float threshold = in.iou_threshold.given() ? FloatAt(in.iou_threshold, 0) : 0;
  if (!(threshold >= 0 && threshold <= 1)) Refuse("iou_threshold must be from 0 to 1, got ", threshold);
  const uint32_t last_rank =
      in.score_threshold.given() ? LastRankAbove(FloatAt(in.score_threshold, 0)) : kLastRankOfNumbers;

  const Floats boxes(in.boxes), scores(in.scores);
  const bool centred = attrs.center_point_box;
  const Layout layout = Layout::Even(limit > 0 ? in.scores.dim(0) * classes : 0, count);
  const Lists keys = Collect(context, {layout}, layout, [=] __device__(int list, int box) {
    return KeyUpTo(last_rank, scores[list * count + box], box);
  });
  const CandidateBoxes candidates =
      WithBoxes(context, Sorted(context, keys), [=] __device__(int list, uint64_t& key) {
        return OrderedCorners(boxes.BoxAt(list / classes * count + IndexOf(key)), centred);
      });
  const Lists kept =
      SuppressGreedily(context, candidates, {OverlapRule::Plain(threshold), /*eta=*/1, limit}).lists;

  const Rows rows = PackedRows(context, kept.sizes, layout.count());
  int64_t* out = context.Output<int64_t>(NonMaxSuppression::kSelectedIndices, {rows.total, 3});
  ForEachItem(context, kept, [=] __device__(int list, int i) {
    int64_t* row = out + 3 * (rows.begin(list) + i);
    row[0] = list / classes;
    row[1] = list % classes;
    row[2] = IndexOf(kept[list][i]);
  });
}

}  // namespace detops::cuda
