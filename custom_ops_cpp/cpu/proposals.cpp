// GenerateProposals.
#include "cpu/delta_factors.h"
#include "cpu/execute.h"
#include "cpu/ranking.h"
#include "cpu/suppressors.h"

namespace detops::cpu {
namespace {

struct Proposal {
  Box box;
  float score;
};

// Decodes the best anchors of one image a few at a time, since NMS often has enough long before the last.
class BestAnchors {
 public:
  BestAnchors(const GenerateProposals::Attrs& attrs, const GenerateProposals::Inputs& in, int64_t image,
              Context& context)
      : in_(in),
        factors_(in.variances),
        offset_(attrs.pixel_offset ? 1 : 0),
        anchors_(in.scores.dim(1)),
        plane_(in.scores.dim(2) * in.scores.dim(3)),
        left_(attrs.pre_nms_top_n > 0 ? attrs.pre_nms_top_n : anchors_ * plane_),
        deltas_(in.deltas.floats() + image * 4 * anchors_ * plane_),
        ranking_(
            {in.scores.floats() + image * anchors_ * plane_, anchors_ * plane_, kLastRankOfNumbers,
             attrs.post_nms_top_n > 0 ? std::min(left_, kCandidatesPerKeptBox * attrs.post_nms_top_n) : left_,
             0, 0, anchors_},
            context) {}

  bool Next(Proposal& proposal) {
    if (next_ == count_ && !DecodeMore()) return false;
    proposal = {LoadBox(boxes_ + 4 * next_), candidates_[next_].score()};
    ++next_;
    return true;
  }

 private:
  static constexpr int kBatch = 64;

  bool DecodeMore() {
    next_ = 0;
    count_ = 0;
    while (count_ < kBatch && left_ > 0 && ranking_.Next(candidates_[count_])) {
      ++count_;
      --left_;
    }
    float priors[4 * kBatch], factors[4 * kBatch], deltas[4 * kBatch];
    for (int i = 0; i < count_; ++i) {
      const uint32_t index = candidates_[i].index(), anchors = static_cast<uint32_t>(anchors_);
      const float* delta = deltas_ + index % anchors * 4 * plane_ + index / anchors;
      StoreBox({delta[0], delta[plane_], delta[2 * plane_], delta[3 * plane_]}, deltas + 4 * i);
      StoreBox(LoadBox(in_.anchors.floats() + 4 * int64_t{index}), priors + 4 * i);
      StoreBox(LoadBox(factors_.Of(index)), factors + 4 * i);
    }
    Simd().DecodeBoxes({priors, false}, {factors, false}, deltas, count_, offset_, ProposalFilter::kCap,
                       boxes_);
    return count_ > 0;
  }

  const GenerateProposals::Inputs& in_;
  const DeltaFactors factors_;
  const float offset_;
  const int64_t anchors_, plane_;
  int64_t left_;
  const float* deltas_;
  Ranking ranking_;
  Candidate candidates_[kBatch];
  float boxes_[4 * kBatch];
  int next_ = 0, count_ = 0;
};

std::vector<Proposal> Propose(const GenerateProposals::Attrs& attrs, const GenerateProposals::Inputs& in,
                              int64_t image, Context& context) {
  const float* info = in.image_info.floats() + image * in.image_info.dim(1);
  const ProposalFilter filter{info[0], info[1], in.image_info.dim(1) == 3 ? info[2] : 1,
                              attrs.pixel_offset ? 1.0f : 0.0f, attrs.min_size};
  const bool suppresses = attrs.nms_threshold > 0;
  const size_t limit = suppresses && attrs.post_nms_top_n > 0 ? attrs.post_nms_top_n : SIZE_MAX;
  GreedySuppressor suppressor({attrs.nms_threshold, filter.offset, false}, attrs.eta);
  BestAnchors best(attrs, in, image, context);
  std::vector<Proposal> kept;
  for (Proposal next; kept.size() < limit && best.Next(next);) {
    next.box = filter.Clipped(next.box);
    if (filter.Keeps(next.box) && (!suppresses || suppressor.Offer(next.box))) kept.push_back(next);
  }
  if (kept.empty()) kept.push_back({});  // As in Paddle, an image without proposals gets one of zeros.
  return kept;
}

}  // namespace

void Run(const GenerateProposals::Attrs& attrs, const GenerateProposals::Inputs& in, Context& context) {
  const int64_t images = in.scores.dim(0);
  std::vector<std::vector<Proposal>> found(images);
  context.ParallelFor(images, [&](int64_t image) { found[image] = Propose(attrs, in, image, context); });
  const auto rows_for = [&](const std::vector<Proposal>& kept) -> size_t {
    return attrs.padded ? attrs.post_nms_top_n : kept.size();
  };
  int64_t total = 0;
  for (const std::vector<Proposal>& kept : found) total += rows_for(kept);
  float* box = context.Output(GenerateProposals::kBoxes, {total, 4});
  float* score = context.Output(GenerateProposals::kScores, {total, 1});
  int32_t* count = context.Output<int32_t>(GenerateProposals::kCounts, {images});
  for (const std::vector<Proposal>& kept : found) {
    *count++ = static_cast<int32_t>(kept.size());
    for (size_t i = 0; i < rows_for(kept); ++i, box += 4) {
      const Proposal proposal = i < kept.size() ? kept[i] : Proposal{};
      StoreBox(proposal.box, box);
      *score++ = proposal.score;
    }
  }
}

}  // namespace detops::cpu
