// Hands out scores best first, and sorts no more of them than are asked for.
#pragma once

#include <vector>

#include "core/order.h"
#include "cpu/context.h"

namespace detops::cpu {

// About how many candidates NMS goes through for each box that it keeps. A guess, which affects only speed.
constexpr int64_t kCandidatesPerKeptBox = 4;

struct RankingInput {
  const float* scores;
  int64_t count;
  uint32_t last_rank;  // Worse scores are never handed out.
  int64_t expected;    // About how many will be asked for. It only affects speed.
  int64_t skip_begin = 0, skip_end = 0;
  // With more than 1, the scores are that many rows, and candidates are numbered column by column.
  int64_t rows = 1;
};

// A sample of the scores gives a cut that somewhat more than `expected` reach. One vector scan gathers those,
// a counting sort spreads them over buckets, and a bucket is sorted when its turn comes. If they run out, the
// scan is repeated with a lower cut.
class Ranking {
 public:
  Ranking(const RankingInput& input, Context& context);

  // Gives the best score that has not been handed out yet. False if there is none.
  bool Next(Candidate& candidate) {
    if (next_ == sorted_end_ && !SortMore()) return false;
    candidate = candidates_[next_++];
    return true;
  }

 private:
  bool SortMore();
  uint32_t NextCut();
  std::vector<Candidate> Gather(uint32_t cut) const;
  void Scan(int64_t begin, int64_t end, uint32_t cut, std::vector<Candidate>& found) const;
  void FillBuckets(std::vector<Candidate> found);

  RankingInput input_;
  Context* context_;
  std::vector<uint32_t> sample_;
  int64_t sample_stride_ = 1;
  int64_t first_rank_ = 0;  // Better ranks have been gathered.
  std::vector<Candidate> candidates_;
  std::vector<uint32_t> bucket_ends_;
  size_t next_ = 0, sorted_end_ = 0, next_bucket_ = 0;
};

// The positions of the best `wanted` scores, best first. NaN comes last.
std::vector<uint32_t> BestPositions(const std::vector<float>& scores, int64_t wanted, Context& context);

}  // namespace detops::cpu
