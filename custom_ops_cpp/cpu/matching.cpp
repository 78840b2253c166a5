// BipartiteMatch and MineHardExamples.
#include "core/matching.h"

#include <queue>
#include <tuple>

#include "core/indices.h"
#include "cpu/execute.h"
#include "cpu/ranking.h"

namespace detops::cpu {
namespace {

struct Matches {
  int32_t* rows;
  float* similarities;
};

// Each free row bids with its best column. A bid for a column that has been taken is replaced by the next.
void MatchGreedily(const float* similarity, int64_t rows, int64_t columns, Matches matches,
                   Context& context) {
  using Bid = std::pair<uint64_t, int32_t>;
  std::priority_queue<Bid, std::vector<Bid>, std::greater<>> bids;
  std::vector<Ranking> rankings;
  rankings.reserve(rows);
  const auto bid = [&](int32_t row) {
    for (Candidate next; rankings[row].Next(next);) {
      if (matches.rows[next.index()] < 0) return bids.emplace(next.key, row);
    }
  };
  const uint32_t last_rank = LastRankToMatch(rows);
  for (int32_t row = 0; row < rows; ++row) {
    rankings.emplace_back(RankingInput{similarity + row * columns, columns, last_rank, 1}, context);
    bid(row);
  }
  for (int64_t free_columns = columns; free_columns > 0 && !bids.empty();) {
    const Candidate best{bids.top().first};
    const int32_t row = bids.top().second;
    bids.pop();
    if (matches.rows[best.index()] >= 0) {
      bid(row);
    } else {
      matches.rows[best.index()] = row;
      matches.similarities[best.index()] = best.score();
      --free_columns;
    }
  }
}

void MatchFreeColumns(const float* similarity, int64_t rows, int64_t columns, float threshold,
                      Matches matches) {
  std::vector<float> best(columns);
  std::vector<int32_t> best_row(columns);
  for (int32_t row = 0; row < rows; ++row) {
    Simd().KeepLarger(similarity + row * columns, columns, row, best.data(), best_row.data());
  }
  const float least = Max(threshold, kLeastSimilarity);
  for (int64_t column = 0; column < columns; ++column) {
    if (matches.rows[column] < 0 && best[column] >= least) {
      matches.rows[column] = best_row[column];
      matches.similarities[column] = best[column];
    }
  }
}

// Returns one image's negatives, and clears the matches that are dropped.
std::vector<int32_t> Mine(const MineHardExamples::Attrs& attrs, const MineHardExamples::Inputs& in,
                          int64_t image, int32_t* matches, Context& context) {
  const int64_t columns = in.cls_loss.dim(1);
  const int64_t first = image * columns;
  const bool all_compete = attrs.mining_type == MineHardExamples::MiningType::kHardExample;
  const float* similarity = in.match_similarity.floats() + first;
  std::vector<float> losses(in.cls_loss.floats() + first, in.cls_loss.floats() + first + columns);
  std::vector<int32_t> column_of(columns);
  size_t candidates = 0;
  int64_t positives = 0;
  const float* loc_loss = all_compete ? in.loc_loss.floats() : nullptr;
  // Moves the candidates to the front. Any other column is overwritten by the next, which spares a branch.
  for (int32_t column = 0; column < columns; ++column) {
    losses[candidates] = losses[column] + (loc_loss ? loc_loss[first + column] : 0);
    column_of[candidates] = column;
    const bool is_negative = (matches[column] == -1) & (similarity[column] < attrs.neg_dist_threshold);
    candidates += all_compete | is_negative;
    positives += matches[column] != -1;
  }
  losses.resize(candidates);
  const int64_t wanted = all_compete ? attrs.sample_size : NegativesWanted(positives, attrs.neg_pos_ratio);
  std::vector<uint8_t> picked(columns);
  for (const uint32_t position : BestPositions(losses, wanted, context)) picked[column_of[position]] = true;
  std::vector<int32_t> negatives;
  for (int32_t column = 0; column < columns; ++column) {
    if (picked[column] && matches[column] == -1) negatives.push_back(column);
    if (all_compete && !picked[column]) matches[column] = -1;
  }
  return negatives;
}

}  // namespace

void Run(const BipartiteMatch::Attrs& attrs, const BipartiteMatch::Inputs& in, Context& context) {
  const Ragged rows(in.similarity, in.counts);
  const int64_t columns = in.similarity.dim(1);
  int32_t* match_rows = context.Output<int32_t>(BipartiteMatch::kMatchIndices, {rows.images(), columns});
  float* similarities = context.Output(BipartiteMatch::kMatchSimilarity, {rows.images(), columns});
  context.ParallelFor(columns > 0 ? rows.images() : 0, [&](int64_t image) {
    const Matches matches{match_rows + image * columns, similarities + image * columns};
    std::fill_n(matches.rows, columns, -1);
    std::fill_n(matches.similarities, columns, 0.0f);
    const float* similarity = in.similarity.floats() + rows.begin(image) * columns;
    MatchGreedily(similarity, rows.size(image), columns, matches, context);
    if (attrs.match_type == BipartiteMatch::MatchType::kPerPrediction) {
      MatchFreeColumns(similarity, rows.size(image), columns, attrs.dist_threshold, matches);
    }
  });
}

void Run(const MineHardExamples::Attrs& attrs, const MineHardExamples::Inputs& in, Context& context) {
  const int64_t images = in.cls_loss.dim(0), columns = in.cls_loss.dim(1);
  const std::vector<int32_t> given = CheckedIndices(in.match_indices, -1, INT32_MAX, "rows");
  int32_t* matches = context.Output<int32_t>(MineHardExamples::kMatchIndices, in.match_indices.shape);
  std::copy(given.begin(), given.end(), matches);
  std::vector<std::vector<int32_t>> found(images);
  context.ParallelFor(images, [&](int64_t image) {
    found[image] = Mine(attrs, in, image, matches + image * columns, context);
  });
  int32_t* count = context.Output<int32_t>(MineHardExamples::kNegativeCounts, {images});
  int64_t total = 0;
  for (const std::vector<int32_t>& negatives : found) {
    *count++ = static_cast<int32_t>(negatives.size());
    total += negatives.size();
  }
  int32_t* out = context.Output<int32_t>(MineHardExamples::kNegatives, {total, 1});
  for (const std::vector<int32_t>& negatives : found) {
    out = std::copy(negatives.begin(), negatives.end(), out);
  }
}

}  // namespace detops::cpu
