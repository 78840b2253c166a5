// BipartiteMatch and MineHardExamples.
#include "core/matching.h"
#include "cuda/execute.h"
#include "cuda/lists.cuh"

namespace detops::cuda {
namespace {

struct Matches {
  int columns;
  int32_t* rows;
  FloatOutput similarities;
};

// A warp for each image. Each free row bids with its best free column, and the best bid wins. `choices` has
// each row's columns, best first, and `cursors` how many of them are gone.
__global__ void MatchGreedily(Rows rows, Lists choices, int32_t* cursors, Matches matches) {
  const int first_row = rows.begin(Block());
  const int end_row = first_row + rows.size(Block());
  const int first = Block() * matches.columns;
  while (true) {
    uint64_t bid = kNoKey;
    int bidder = INT32_MAX;
    for (int row = first_row + Lane(); row < end_row; row += kWarp) {
      const uint64_t* keys = choices[row];
      const int size = choices.size(row);
      int cursor = cursors[row];
      while (cursor < size && matches.rows[first + IndexOf(keys[cursor])] >= 0) ++cursor;
      cursors[row] = cursor;
      if (cursor < size && keys[cursor] < bid) {
        bid = keys[cursor];
        bidder = row;
      }
    }
    const uint64_t best = ReduceWarp(bid, [](uint64_t a, uint64_t b) { return Min(a, b); });
    if (best == kNoKey) return;
    const int winner = ReduceWarp(bid == best ? bidder : INT32_MAX, [](int a, int b) { return Min(a, b); });
    __syncwarp();
    if (winner == bidder) {
      matches.rows[first + IndexOf(best)] = winner - first_row;
      matches.similarities.Set(first + IndexOf(best), Candidate{best}.score());
      cursors[winner] = INT32_MAX;
    }
    __syncwarp();
  }
}

}  // namespace

void Run(const BipartiteMatch::Attrs& attrs, const BipartiteMatch::Inputs& in, Context& context) {
  const Rows rows = RowsOf(context, in.similarity, in.counts);
  const int columns = Dim(in.similarity, 1);
  const Shape shape{rows.images, columns};
  const Matches matches{columns, context.Output<int32_t>(BipartiteMatch::kMatchIndices, shape),
                        context.Output(BipartiteMatch::kMatchSimilarity, shape)};
  context.ReportFaults();
  if (columns == 0) return;
  ForEach(context, rows.images * columns, [=] __device__(int i) {
    matches.rows[i] = -1;
    matches.similarities.Set(i, 0);
  });

  const Floats similarity(in.similarity);
  const Layout layout = Layout::Even(rows.total, columns);
  const Lists choices = Collect(context, {layout}, layout, [=] __device__(int row, int column) {
    return KeyUpTo(LastRankToMatch(rows.size(rows.ImageOf(row))), similarity[row * columns + column], column);
  });
  // The other rows can take only so many of a row's columns.
  Launch(context, MatchGreedily, {rows.images, kWarp}, rows, Sorted(context, choices, rows.most),
         context.Zeros(rows.total), matches);
  if (attrs.match_type != BipartiteMatch::MatchType::kPerPrediction) return;

  const float least = Max(attrs.dist_threshold, kLeastSimilarity);
  ForEach(context, rows.images * columns, [=] __device__(int i) {
    if (matches.rows[i] >= 0) return;
    const int image = i / columns;
    const int first = rows.begin(image) * columns + i % columns;
    float best = 0;
    int best_row = 0;
    for (int row = 0; row < rows.size(image); ++row) {
      const float value = similarity[first + row * columns];
      if (value > best) {
        best = value;
        best_row = row;
      }
    }
    if (best >= least) {
      matches.rows[i] = best_row;
      matches.similarities.Set(i, best);
    }
  });
}

void Run(const MineHardExamples::Attrs& attrs, const MineHardExamples::Inputs& in, Context& context) {
  using Op = MineHardExamples;
  const int images = Dim(in.cls_loss, 0);
  const int columns = Dim(in.cls_loss, 1);
  const int sample_size = attrs.sample_size;
  const bool all_compete = attrs.mining_type == Op::MiningType::kHardExample;
  const float threshold = attrs.neg_dist_threshold, ratio = attrs.neg_pos_ratio;
  const Floats cls_loss(in.cls_loss), loc_loss(in.loc_loss), similarity(in.match_similarity);
  const Indices given(in.match_indices);
  CheckIndices(context, in.match_indices, -1, INT32_MAX, "rows");
  int32_t* matches = context.Output<int32_t>(Op::kMatchIndices, in.match_indices.shape);
  int32_t* positives = context.Zeros(images);

  const Layout layout = Layout::Even(images, columns);
  const Lists candidates = Collect(context, {layout}, layout, [=] __device__(int image, int column) {
    const int i = image * columns + column;
    if (given[i] != -1) atomicAdd(positives + image, 1);
    matches[i] = all_compete ? -1 : static_cast<int32_t>(given[i]);
    if (!all_compete && !(given[i] == -1 && similarity[i] < threshold)) return uint64_t{kNoKey};
    return Candidate::Of(RankOf(cls_loss[i] + (all_compete && loc_loss.given() ? loc_loss[i] : 0)), column)
        .key;
  });
  const Lists hardest = Sorted(context, candidates, all_compete ? sample_size : columns);
  const Lists picked =
      Collect(context, hardest, layout.Trimmed(hardest.layout.longest), [=] __device__(int image, int i) {
        if (!all_compete && i >= NegativesWanted(positives[image], ratio)) return uint64_t{kNoKey};
        const int column = IndexOf(hardest[image][i]);
        const int at = image * columns + column;
        matches[at] = static_cast<int32_t>(given[at]);
        return given[at] == -1 ? static_cast<uint64_t>(column) : kNoKey;
      });
  const Lists negatives = Sorted(context, picked);

  int32_t* counts = context.Output<int32_t>(Op::kNegativeCounts, {images});
  ForEach(context, images, [=] __device__(int image) { counts[image] = negatives.size(image); });
  const Rows rows = PackedRows(context, counts, images);
  int32_t* out = context.Output<int32_t>(Op::kNegatives, {rows.total, 1});
  ForEachItem(context, negatives, [=] __device__(int image, int i) {
    out[rows.begin(image) + i] = IndexOf(negatives[image][i]);
  });
}

}  // namespace detops::cuda
