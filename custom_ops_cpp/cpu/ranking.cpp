#include "cpu/ranking.h"

#include <utility>

#include "cpu/simd/kernels.h"

namespace detops::cpu {
namespace {

// Sampling pays only if there are many scores, and at most a small share of them is wanted.
constexpr int64_t kFewestToSample = 256;
constexpr int64_t kScoresPerWanted = 4;
// The sample has about kWantedInSample of the wanted scores, unless that makes it too large or too dense.
constexpr int64_t kWantedInSample = 16;
constexpr int64_t kMaxSample = 2048;
constexpr int64_t kLeastStride = 32;
// After a cut that was too high, the next lets this many times more through.
constexpr int64_t kGrowth = 8;

constexpr int64_t kScanStep = 2048;     // Scores whose positions are buffered on the stack.
constexpr int64_t kScanTask = 1 << 18;  // Scores for each thread's task.
constexpr size_t kMaxBuckets = 1 << 16;
constexpr size_t kSortBatch = 32;  // Candidates that are sorted at a time, at least.

// A sample gives only an estimate, and a cut that too few scores reach costs a second scan. So the cut lies a
// quarter further down the sample, and a few places more, since a small count varies the most.
size_t WithSafetyMargin(int64_t position) {
  constexpr int64_t kSparePlaces = 3;
  return position + position / 4 + kSparePlaces;
}

}  // namespace

Ranking::Ranking(const RankingInput& input, Context& context) : input_(input), context_(&context) {
  input_.expected = std::clamp<int64_t>(input.expected, 1, INT32_MAX);
  if (input.count < kFewestToSample || input_.expected > input.count / kScoresPerWanted) return;
  sample_stride_ = std::max({input_.expected / kWantedInSample, input.count / kMaxSample, kLeastStride});
  sample_stride_ |= 1;  // Odd, so that it doesn't keep landing in one column of a map.
  for (int64_t i = 0; i < input.count; i += sample_stride_) {
    const uint32_t rank = RankOf(input.scores[i]);
    if (rank <= input.last_rank && (i < input.skip_begin || i >= input.skip_end)) sample_.push_back(rank);
  }
}

// The rank up to which the next scan gathers.
uint32_t Ranking::NextCut() {
  const size_t position = WithSafetyMargin(input_.expected / sample_stride_);
  input_.expected = kGrowth * position * sample_stride_;
  if (position >= sample_.size()) return input_.last_rank;
  std::nth_element(sample_.begin(), sample_.begin() + position, sample_.end());
  return sample_[position];
}

void Ranking::Scan(int64_t begin, int64_t end, uint32_t cut, std::vector<Candidate>& found) const {
  uint32_t positions[kScanStep];
  for (int64_t first = begin; first < end; first += kScanStep) {
    const float* scores = input_.scores + first;
    const size_t count =
        Simd().FindAtLeast(scores, std::min(kScanStep, end - first), ScoreOf(cut), positions);
    size_t size = found.size();
    found.resize(size + count);
    for (size_t i = 0; i < count; ++i) {
      const uint32_t rank = RankOf(scores[positions[i]]);
      found[size] = Candidate::Of(rank, static_cast<uint32_t>(first + positions[i]));
      const bool is_new = rank >= first_rank_ && rank <= cut;
      size += is_new ? 1 : 0;  // If not, the next overwrites it. That spares a branch.
    }
    found.resize(size);
  }
}

std::vector<Candidate> Ranking::Gather(uint32_t cut) const {
  std::vector<std::vector<Candidate>> parts(std::max<int64_t>(CeilDiv(input_.count, kScanTask), 1));
  context_->ParallelFor(parts.size(), [&](int64_t part) {
    const int64_t begin = part * kScanTask;
    const int64_t end = std::min(begin + kScanTask, input_.count);
    Scan(begin, std::min(end, input_.skip_begin), cut, parts[part]);
    Scan(std::max(begin, input_.skip_end), end, cut, parts[part]);
  });
  std::vector<Candidate> found = std::move(parts[0]);
  for (size_t part = 1; part < parts.size(); ++part) {
    found.insert(found.end(), parts[part].begin(), parts[part].end());
  }
  if (input_.rows > 1) {
    const uint32_t rows = static_cast<uint32_t>(input_.rows);
    const uint32_t columns = static_cast<uint32_t>(input_.count / rows);
    for (Candidate& item : found) {
      item = Candidate::Of(item.rank(), item.index() % columns * rows + item.index() / columns);
    }
  }
  return found;
}

// A counting sort, by the highest bits in which the keys differ.
void Ranking::FillBuckets(std::vector<Candidate> found) {
  next_ = sorted_end_ = next_bucket_ = 0;
  if (found.size() <= kSortBatch) {
    bucket_ends_.assign(1, static_cast<uint32_t>(found.size()));
    candidates_ = std::move(found);
    return;
  }
  uint64_t low = UINT64_MAX, high = 0;
  for (const Candidate item : found) {
    low = std::min(low, item.key);
    high = std::max(high, item.key);
  }
  int shift = 0;
  while ((high - low) >> shift >= std::min(2 * found.size(), kMaxBuckets)) ++shift;
  const auto bucket_of = [=](Candidate item) { return (item.key - low) >> shift; };
  bucket_ends_.assign(bucket_of({high}) + 1, 0);
  for (const Candidate item : found) ++bucket_ends_[bucket_of(item)];
  uint32_t start = 0;
  // Each count becomes its bucket's start, which then moves to the end as the bucket fills.
  for (uint32_t& slot : bucket_ends_) {
    const uint32_t count = slot;
    slot = start;
    start += count;
  }
  candidates_.resize(found.size());
  for (const Candidate item : found) candidates_[bucket_ends_[bucket_of(item)]++] = item;
}

bool Ranking::SortMore() {
  while (next_ == candidates_.size()) {
    if (first_rank_ > input_.last_rank) return false;
    const uint32_t cut = NextCut();
    if (cut < first_rank_) continue;
    FillBuckets(Gather(cut));
    first_rank_ = int64_t{cut} + 1;
  }
  while (sorted_end_ < std::min(next_ + kSortBatch, candidates_.size())) {
    sorted_end_ = bucket_ends_[next_bucket_++];
  }
  Candidate *first = candidates_.data() + next_, *last = candidates_.data() + sorted_end_;
  if (sorted_end_ - next_ > 2 * kSortBatch) {
    if (!std::is_sorted(first, last)) std::sort(first, last);  // Tied scores arrive sorted.
    return true;
  }
  // An insertion sort, since only neighbours within a bucket are out of order.
  for (Candidate* item = first + 1; item < last; ++item) {
    const Candidate moved = *item;
    Candidate* slot = item;
    for (; slot > first && moved < slot[-1]; --slot) *slot = slot[-1];
    *slot = moved;
  }
  return true;
}

std::vector<uint32_t> BestPositions(const std::vector<float>& scores, int64_t wanted, Context& context) {
  const size_t count = std::min<size_t>(wanted, scores.size());
  std::vector<uint32_t> positions;
  positions.reserve(count);
  Ranking ranking({scores.data(), static_cast<int64_t>(scores.size()), kLastRankOfNumbers, wanted}, context);
  for (Candidate item; positions.size() < count && ranking.Next(item);) positions.push_back(item.index());
  for (uint32_t i = 0; positions.size() < count; ++i) {
    if (std::isnan(scores[i])) positions.push_back(i);
  }
  return positions;
}

}  // namespace detops::cpu
