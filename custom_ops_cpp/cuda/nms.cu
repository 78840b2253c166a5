// Nms, NonMaxSuppression, RotatedNms and SoftNms, which return indices.
#include "core/error.h"
#include "core/indices.h"
#include "cuda/execute.h"
#include "cuda/rotated.cuh"
#include "cuda/suppression.cuh"

namespace detops::cuda {
namespace {

// For each class of each image, the boxes whose scores rank up to `last_rank`, in no order. A key's index is
// a row of the whole batch's boxes.
Lists Candidates(Context& context, const Tensor& all_scores, uint32_t last_rank, int limit) {
  const int classes = Dim(all_scores, 1), count = Dim(all_scores, 2);
  const Floats scores(all_scores);
  const Layout layout = Layout::Even(limit > 0 ? all_scores.dim(0) * classes : 0, count);
  return Collect(context, {layout}, layout, [=] __device__(int list, int box) {
    return KeyUpTo(last_rank, scores[list * count + box], list / classes * count + box);
  });
}

int LimitOf(int wanted, const Tensor& scores) {
  return wanted < 0 ? Dim(scores, 2) : std::min(wanted, Dim(scores, 2));
}

// The indices are the op's first output, and their scores its second, if it has one.
void WriteSelected(Context& context, const Lists& kept, const Tensor& all_scores) {
  const int classes = Dim(all_scores, 1), count = Dim(all_scores, 2);
  const Rows rows = PackedRows(context, kept.sizes, kept.layout.count());
  int64_t* out = context.Output<int64_t>(0, {rows.total, 3});
  const FloatOutput scores = context.output_count() > 1 ? context.Output(1, {rows.total}) : FloatOutput{};
  ForEachItem(context, kept, [=] __device__(int list, int i) {
    int64_t* row = out + 3 * (rows.begin(list) + i);
    row[0] = list / classes;
    row[1] = list % classes;
    row[2] = IndexOf(kept[list][i]) % count;
    if (scores.data) scores.Set(rows.begin(list) + i, Candidate{kept[list][i]}.score());
  });
}

// Each step depends on the one before, so a list has one block. One pass over the candidates both lowers
// their scores and finds the best for the next step. Steps take turns with two rows of shared memory, so that
// each needs one barrier.
struct WarpBests {
  uint64_t keys[2][kWarp];
};

__global__ void __launch_bounds__(kMaxThreads)
    SelectSoftly(CandidateBoxes candidates, Floats all_boxes, SoftRule rule, uint32_t last_rank, int limit,
                 Lists selected, int32_t* sizes) {
  const int list = Block(), size = candidates.lists.size(list);
  uint64_t* keys = candidates.lists[list];
  const AlignedBox* boxes = candidates.BoxesOf(list);
  const auto lower = [](uint64_t a, uint64_t b) { return Min(a, b); };
  uint64_t best = kNoKey;
  Box best_box = NoBox();
  int count = 0;
  for (; count < limit; ++count) {
    uint64_t own = kNoKey;
    for (int i = Thread(); i < size; i += BlockSize()) {
      uint64_t key = keys[i];
      if (key == kNoKey) continue;
      const Box box = AlignedBox(boxes[i]).box;
      if (key == best) {
        keys[i] = key = kNoKey;
      } else if (!Apart(best_box, box)) {
        keys[i] = key = KeyUpTo(last_rank, Candidate{key}.score() * rule.Decay(best_box, box), IndexOf(key));
      }
      own = Min(own, key);
    }
    uint64_t* bests = Shared<WarpBests>().keys[count % 2];
    own = ReduceWarp(own, lower);
    if (Lane() == 0) bests[Thread() / kWarp] = own;
    __syncthreads();
    best = ReduceWarp(Lane() < BlockSize() / kWarp ? bests[Lane()] : kNoKey, lower);
    if (best == kNoKey) break;
    best_box = rule.Extent(all_boxes.BoxAt(IndexOf(best)));
    if (Thread() == 0) selected[list][count] = best;
  }
  if (Thread() == 0) sizes[list] = count;
}

}  // namespace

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
  const int count = Dim(in.scores, 2);
  const int64_t wanted =
      in.max_output_boxes_per_class.given() ? IndexAt(in.max_output_boxes_per_class, 0) : 0;
  const int limit = static_cast<int>(std::min<int64_t>(std::max<int64_t>(wanted, 0), count));
  const float threshold = in.iou_threshold.given() ? FloatAt(in.iou_threshold, 0) : 0;
  if (!(threshold >= 0 && threshold <= 1)) Refuse("iou_threshold must be from 0 to 1, got ", threshold);
  const uint32_t last_rank =
      in.score_threshold.given() ? LastRankAbove(FloatAt(in.score_threshold, 0)) : kLastRankOfNumbers;

  const Floats boxes(in.boxes);
  const bool centred = attrs.center_point_box;
  const Lists sorted = Sorted(context, Candidates(context, in.scores, last_rank, limit));
  const CandidateBoxes candidates = WithBoxes(context, sorted, [=] __device__(int, uint64_t& key) {
    return OrderedCorners(boxes.BoxAt(IndexOf(key)), centred);
  });
  const GreedyRule rule{OverlapRule::Plain(threshold), /*eta=*/1, limit};
  WriteSelected(context, SuppressGreedily(context, candidates, rule).lists, in.scores);
}

void Run(const RotatedNms::Attrs& attrs, const RotatedNms::Inputs& in, Context& context) {
  GreedyRule rule{OverlapRule::Plain(attrs.iou_threshold)};
  rule.limit = LimitOf(attrs.max_output_boxes_per_class, in.scores);
  const RotatedBox* boxes = rule.rotated = RotatedBoxesOf(context, in.boxes);
  const Lists sorted =
      Sorted(context, Candidates(context, in.scores, LastRankAbove(attrs.score_threshold), rule.limit));
  const CandidateBoxes candidates = WithBoxes(
      context, sorted, [=] __device__(int, uint64_t& key) { return BoundsOf(boxes[IndexOf(key)]); });
  WriteSelected(context, SuppressGreedily(context, candidates, rule).lists, in.scores);
}

void Run(const SoftNms::Attrs& attrs, const SoftNms::Inputs& in, Context& context) {
  const SoftRule rule = SoftRule::Of(attrs);
  const int limit = LimitOf(attrs.max_output_boxes_per_class, in.scores);
  const uint32_t last_rank = LastRankAbove(attrs.score_threshold);
  const Floats boxes(in.boxes);
  const CandidateBoxes candidates =
      WithBoxes(context, Candidates(context, in.scores, last_rank, limit),
                [=] __device__(int, uint64_t& key) { return rule.Extent(boxes.BoxAt(IndexOf(key))); });
  const Layout& layout = candidates.lists.layout;
  int32_t* sizes = context.Scratch<int32_t>(layout.count());
  Lists selected = NewLists(context, layout.Trimmed(limit));
  selected.sizes = sizes;
  const int threads =
      static_cast<int>(std::min<int64_t>(CeilDiv(layout.longest, kWarp) * kWarp, kMaxThreads));
  Launch(context, SelectSoftly, {layout.count(), threads, sizeof(WarpBests)}, candidates, boxes, rule,
         last_rank, limit, selected, sizes);
  WriteSelected(context, selected, in.scores);
}

}  // namespace detops::cuda
