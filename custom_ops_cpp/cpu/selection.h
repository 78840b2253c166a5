// Picks one image's detections from its scores, with any kind of suppression.
//
// Each class is suppressed by itself: its best `nms_top_k` scores above the threshold go through its filter,
// best first. The best `keep_top_k` survivors of all classes are the detections.
#pragma once

#include <optional>

#include "cpu/ranking.h"

namespace detops::cpu {

struct SelectionRules {
  float score_threshold;
  int64_t nms_top_k, keep_top_k, background_label;  // Each is off if negative.
  bool scores_can_rise = false;
};

// `make_filter(label)` gives a class's filter, which is called as `filter(box, score)` on its candidates,
// best first. It returns the detection's score, or nothing to drop it.
template <class MakeFilter>
class Selection {
 public:
  // `scores` is [classes, boxes].
  Selection(const float* scores, int64_t classes, int64_t boxes, const SelectionRules& rules,
            MakeFilter make_filter, Context& context)
      : scores_(scores),
        classes_(classes),
        boxes_(boxes),
        rules_(rules),
        make_filter_(make_filter),
        context_(context),
        top_k_(rules.nms_top_k < 0 ? boxes : std::min(rules.nms_top_k, boxes)),
        keep_(rules.keep_top_k < 0 ? INT32_MAX : rules.keep_top_k) {}

  // Returns the detections, in no particular order. An index is label * boxes + box.
  std::vector<Candidate> Detections() const {
    std::vector<Candidate> best;
    if (top_k_ == 0 || keep_ == 0 || classes_ == 0) return best;
    // Usually the best `keep_top_k` are found among the first few candidates of all classes together. If
    // they aren't, that order only costs sorting, and classes go faster apart and in parallel.
    constexpr int64_t kBaseWork = 8192, kWorkPerDetection = 8;  // In candidates.
    const int64_t work_limit = kBaseWork + kWorkPerDetection * keep_;
    if (rules_.keep_top_k >= 0 && classes_ > 1 && Visit(0, classes_, work_limit, best)) return best;

    std::vector<std::vector<Candidate>> of_class(classes_);
    constexpr int64_t kCostPerBox = 4;  // Most scores are only scanned.
    context_.ParallelRanges(classes_, kCostPerBox * boxes_, [&](int64_t begin, int64_t end) {
      for (int64_t label = begin; label < end; ++label) Visit(label, label + 1, top_k_, of_class[label]);
    });
    best.clear();
    for (const std::vector<Candidate>& found : of_class) best.insert(best.end(), found.begin(), found.end());
    if (static_cast<int64_t>(best.size()) > keep_) {
      std::nth_element(best.begin(), best.begin() + keep_, best.end());
      best.resize(keep_);
    }
    return best;
  }

 private:
  // Filters the candidates of some classes in one order, until no later one could be among the best `keep_`.
  // False if it gave up after `work_limit` of them.
  bool Visit(int64_t first_label, int64_t end_label, int64_t work_limit, std::vector<Candidate>& best) const {
    struct ClassState {
      std::optional<decltype(make_filter_(0))> filter;
      int64_t offered = 0;
    };
    const int64_t first = first_label * boxes_;
    RankingInput input{scores_ + first, (end_label - first_label) * boxes_,
                       LastRankAbove(rules_.score_threshold),
                       std::min(work_limit, kCandidatesPerKeptBox * keep_)};
    if (rules_.background_label >= first_label && rules_.background_label < end_label) {
      input.skip_begin = rules_.background_label * boxes_ - first;
      input.skip_end = input.skip_begin + boxes_;
    }
    Ranking ranking(input, context_);
    std::vector<ClassState> states(end_label - first_label);
    for (Candidate next; work_limit > 0; --work_limit) {
      if (!ranking.Next(next)) return true;
      const uint32_t index = static_cast<uint32_t>(first + next.index());
      const bool full = static_cast<int64_t>(best.size()) == keep_;
      if (full && !rules_.scores_can_rise && best.front() < Candidate::Of(next.rank(), index)) return true;
      const uint32_t label = index / static_cast<uint32_t>(boxes_);
      ClassState& state = states[label - first_label];
      ++state.offered;
      if (state.offered > top_k_) continue;
      if (!state.filter) state.filter.emplace(make_filter_(label));
      if (const std::optional<float> score = (*state.filter)(index - label * boxes_, next.score())) {
        Keep(Candidate::Of(RankOf(*score), index), best);
      }
    }
    return false;
  }

  // Adds a detection, and drops the worst if that makes too many. Once it is full, `best` is a heap with the
  // worst in front.
  void Keep(Candidate detection, std::vector<Candidate>& best) const {
    best.push_back(detection);
    if (static_cast<int64_t>(best.size()) == keep_) std::make_heap(best.begin(), best.end());
    if (static_cast<int64_t>(best.size()) > keep_) {
      std::push_heap(best.begin(), best.end());
      std::pop_heap(best.begin(), best.end());
      best.pop_back();
    }
  }

  const float* scores_;
  int64_t classes_, boxes_;
  SelectionRules rules_;
  MakeFilter make_filter_;
  Context& context_;
  int64_t top_k_, keep_;
};

}  // namespace detops::cpu
