// SoftNms and RotatedNms. Each takes the best candidate out of a BoxTree, and updates its neighbours' scores.
#include "cpu/box_tree.h"
#include "cpu/execute.h"
#include "cpu/rotated_blocks.h"

namespace detops::cpu {
namespace {

// The boxes of one class of one image that score high enough.
struct Candidates {
  const float* image_boxes;
  std::vector<uint32_t> rows;
  std::vector<float> scores;

  Candidates(const float* boxes, const float* all_scores, int64_t count, float threshold)
      : image_boxes(boxes) {
    const Buffer<uint32_t> found(count);
    for (size_t i = 0, end = Simd().FindAtLeast(all_scores, count, threshold, found.data()); i < end; ++i) {
      if (all_scores[found[i]] == threshold) continue;
      rows.push_back(found[i]);
      scores.push_back(all_scores[found[i]]);
    }
  }
};

// `select(candidates, limit)` gives a list's result, as positions among its candidates.
template <class Op, class Select>
void SelectInEachList(const typename Op::Attrs& attrs, const typename Op::Inputs& in, Context& context,
                      const Select& select) {
  const int64_t classes = in.scores.dim(1), count = in.scores.dim(2);
  const size_t limit = attrs.max_output_boxes_per_class < 0 ? count : attrs.max_output_boxes_per_class;
  std::vector<std::vector<Candidate>> selected(count > 0 ? in.scores.dim(0) * classes : 0);
  constexpr int64_t kCostPerBox = 16;  // In floats written.
  context.ParallelRanges(selected.size(), kCostPerBox * count, [&](int64_t begin, int64_t end) {
    for (int64_t list = begin; list < end; ++list) {
      const Candidates candidates(in.boxes.floats() + list / classes * count * in.boxes.dim(2),
                                  in.scores.floats() + list * count, count, attrs.score_threshold);
      if (candidates.rows.empty()) continue;
      selected[list] = select(candidates, limit);
      for (Candidate& each : selected[list]) each = Candidate::Of(each.rank(), candidates.rows[each.index()]);
    }
  });

  int64_t total = 0;
  for (const std::vector<Candidate>& list : selected) total += list.size();
  int64_t* row = context.Output<int64_t>(Op::kSelectedIndices, {total, 3});
  float* score = context.Output(Op::kSelectedScores, {total});
  for (size_t list = 0; list < selected.size(); ++list) {
    for (const Candidate each : selected[list]) {
      *row++ = list / classes;  // The image.
      *row++ = list % classes;
      *row++ = each.index();
      *score++ = each.score();
    }
  }
}

}  // namespace

void Run(const SoftNms::Attrs& attrs, const SoftNms::Inputs& in, Context& context) {
  const SoftRule rule = SoftRule::Of(attrs);
  const SimdKernels& simd = Simd();
  SelectInEachList<SoftNms>(attrs, in, context, [&](const Candidates& candidates, size_t limit) {
    std::vector<Box> extents;
    for (const int64_t row : candidates.rows)
      extents.push_back(rule.Extent(LoadBox(candidates.image_boxes + 4 * row)));
    BoxTree tree(extents, candidates.scores);
    BoxList slots;
    slots.Resize(tree.leaves() * kBlock);
    for (size_t i = 0; i < extents.size(); ++i) slots.Set(tree.SlotOf(i), extents[i], 0);

    std::vector<Candidate> selected;
    for (Candidate best; selected.size() < limit && tree.Pop(best);) {
      selected.push_back(best);
      const Box& box = extents[best.index()];
      tree.UpdateNear(box, [&](size_t leaf, float* scores) {
        simd.DecayScores(rule, box, slots.blocks()[leaf], attrs.score_threshold, scores);
      });
    }
    return selected;
  });
}

void Run(const RotatedNms::Attrs& attrs, const RotatedNms::Inputs& in, Context& context) {
  const SimdKernels& simd = Simd();
  SelectInEachList<RotatedNms>(attrs, in, context, [&](const Candidates& candidates, size_t limit) {
    std::vector<RotatedBox> boxes;
    std::vector<Box> bounds;
    for (const uint32_t row : candidates.rows) {
      boxes.push_back(RotatedBoxAt(candidates.image_boxes, row));
      bounds.push_back(attrs.iou_threshold < 1 ? BoundsOf(boxes.back()) : NoBox());
    }
    BoxTree tree(bounds, candidates.scores);
    RotatedBlocks slots(boxes.size());
    for (size_t i = 0; i < boxes.size(); ++i) slots.Set(tree.SlotOf(i), boxes[i]);

    std::vector<Candidate> selected;
    for (Candidate best; selected.size() < limit && tree.Pop(best);) {
      selected.push_back(best);
      tree.UpdateNear(bounds[best.index()], [&](size_t leaf, float* scores) {
        simd.StrikeRotated(boxes[best.index()], slots.blocks()[leaf], attrs.iou_threshold, scores);
      });
    }
    return selected;
  });
}

}  // namespace detops::cpu
