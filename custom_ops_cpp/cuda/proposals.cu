// GenerateProposals.
#include "cuda/execute.h"
#include "cuda/suppression.cuh"

namespace detops::cuda {
namespace {

// The best anchors of each image, decoded and clipped. Those that are too small have kNoKey.
CandidateBoxes BestAnchors(const GenerateProposals::Attrs& attrs, const GenerateProposals::Inputs& in,
                           Context& context) {
  const int per_cell = Dim(in.scores, 1);
  const int plane = Dim(in.scores, 2) * Dim(in.scores, 3);
  const int count = per_cell * plane;
  const Floats scores(in.scores), deltas(in.deltas), anchors(in.anchors), info(in.image_info);
  const Layout layout = Layout::Even(in.scores.dim(0), count);
  const Lists candidates = Collect(context, {layout}, layout, [=] __device__(int image, int i) {
    return KeyUpTo(kLastRankOfNumbers, scores[image * count + i], i % plane * per_cell + i / plane);
  });
  const Lists best = Sorted(context, candidates, attrs.pre_nms_top_n > 0 ? attrs.pre_nms_top_n : count);

  const DeltaFactors factors(in.variances);
  const int columns = Dim(in.image_info, 1);
  const float offset = attrs.pixel_offset ? 1 : 0, min_size = attrs.min_size;
  return WithBoxes(context, best, [=] __device__(int image, uint64_t& key) {
    const int anchor = IndexOf(key), first = image * columns;
    const Box delta =
        deltas.Strided(4 * (image * count + anchor % per_cell * plane) + anchor / per_cell, plane);
    const ProposalFilter filter{info[first], info[first + 1], columns == 3 ? info[first + 2] : 1, offset,
                                min_size};
    const Box box = filter.Clipped(
        Decode(anchors.BoxAt(anchor), factors.Of(anchor), delta, offset, ProposalFilter::kCap));
    if (!filter.Keeps(box)) key = kNoKey;
    return box;
  });
}

}  // namespace

void Run(const GenerateProposals::Attrs& attrs, const GenerateProposals::Inputs& in, Context& context) {
  const int images = Dim(in.scores, 0);
  if (attrs.padded) CheckedElementCount({int64_t{images} * attrs.post_nms_top_n, 4}, "boxes");
  const bool suppresses = attrs.nms_threshold > 0;
  const GreedyRule rule{{attrs.nms_threshold, attrs.pixel_offset ? 1.0f : 0.0f, false},
                        attrs.eta,
                        suppresses && attrs.post_nms_top_n > 0 ? attrs.post_nms_top_n : INT32_MAX,
                        suppresses};
  const CandidateBoxes kept = SuppressGreedily(context, BestAnchors(attrs, in, context), rule);

  int32_t* counts = context.Output<int32_t>(GenerateProposals::kCounts, {images});
  ForEach(context, images, [=] __device__(int image) { counts[image] = Max(kept.lists.size(image), 1); });
  const Rows rows =
      attrs.padded ? Rows::Even(images, attrs.post_nms_top_n) : PackedRows(context, counts, images);
  const FloatOutput boxes = context.Output(GenerateProposals::kBoxes, {rows.total, 4});
  const FloatOutput scores = context.Output(GenerateProposals::kScores, {rows.total, 1});
  ForEach(context, rows.total, [=] __device__(int row) {
    const int image = rows.ImageOf(row);
    const int i = row - rows.begin(image);
    const bool real = i < kept.lists.size(image);
    boxes.SetBox(row, real ? kept.BoxesOf(image)[i].box : Box{});
    scores.Set(row, real ? Candidate{kept.lists[image][i]}.score() : 0);
  });
}

}  // namespace detops::cuda
