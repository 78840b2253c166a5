#include "cpu/regions.h"

#include <algorithm>

#include "cpu/simd/kernels.h"

namespace detops::cpu {
namespace {

constexpr int kWordBits = 64;
constexpr int32_t kOutside = 0;

// Bit x of the result is bit x - 1.
uint64_t MovedRight(const std::vector<uint64_t>& bits, size_t word) {
  return bits[word] << 1 | (word > 0 ? bits[word - 1] >> (kWordBits - 1) : 0);
}

}  // namespace

double Plane::SumOfRow(int y, int begin, int end) const {
  const float* row = values + int64_t{y} * width;
  double sums[4] = {};  // Side by side, so that the compiler can use vectors.
  for (; begin + 4 <= end; begin += 4) {
    for (int i = 0; i < 4; ++i) sums[i] += row[begin + i];
  }
  for (; begin < end; ++begin) sums[0] += row[begin];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

Regions::Regions(const Plane& plane, float threshold, bool dilate)
    : plane_(plane), runs_{{0, 0, 0, false, kOutside}}, row_begins_{1} {
  const size_t words = (plane.width + kWordBits - 1) / kWordBits;
  std::vector<uint64_t> bits(words), before(words), grown(words);
  for (int y = 0; y < plane.height; ++y) {
    Simd().BitsAbove(plane.values + int64_t{y} * plane.width, plane.width, threshold, bits.data());
    for (size_t word = 0; dilate && word < words; ++word) {
      const uint64_t wider = bits[word] | MovedRight(bits, word);
      grown[word] = wider | before[word];
      before[word] = wider;
    }
    AddRow(y, dilate ? grown : bits);
  }
  std::vector<int32_t> last(runs_.size());
  for (int32_t run = 1; run < static_cast<int32_t>(runs_.size()); ++run) {
    const int32_t region = runs_[run].region = runs_[runs_[run].region].region;
    if (region != run) runs_[last[region]].next = run;
    last[region] = run;
  }
}

// A row begins and ends with a run that is below, which may be empty.
void Regions::AddRow(int y, const std::vector<uint64_t>& bits) {
  const int32_t first = row_begins_.back();
  int32_t begin = 0;
  bool is_above = false;
  const auto end_run = [&](int32_t end) {
    runs_.push_back({y, begin, end, is_above, static_cast<int32_t>(runs_.size())});
    begin = end;
    is_above = !is_above;
  };
  for (size_t word = 0; word < bits.size(); ++word) {
    for (uint64_t changes = bits[word] ^ MovedRight(bits, word); changes; changes &= changes - 1) {
      const int32_t x = static_cast<int32_t>(word * kWordBits) + __builtin_ctzll(changes);
      if (x < plane_.width) end_run(x);
    }
  }
  if (is_above) end_run(plane_.width);
  end_run(plane_.width);
  const int32_t end = static_cast<int32_t>(runs_.size());
  row_begins_.push_back(end);

  int32_t upper = y > 0 ? row_begins_[y - 1] : first;
  for (int32_t run = first; run < end; ++run) {
    const Run own = runs_[run];
    const bool is_on_edge = y == 0 || y + 1 == plane_.height || run == first || run + 1 == end;
    if (!own.is_above && is_on_edge) Join(run, kOutside);
    const int reach = own.is_above;
    while (upper < first && runs_[upper].end < own.begin) ++upper;
    for (int32_t other = upper; other < first && runs_[other].begin < own.end + reach; ++other) {
      if (runs_[other].is_above == own.is_above && runs_[other].end + reach > own.begin) Join(run, other);
    }
  }
}

int32_t Regions::Find(int32_t run) {
  while (runs_[run].region != run) run = runs_[run].region = runs_[runs_[run].region].region;
  return run;
}

void Regions::Join(int32_t a, int32_t b) {
  a = Find(a);
  b = Find(b);
  runs_[std::max(a, b)].region = std::min(a, b);
}

std::vector<int32_t> Regions::Outlined(size_t most) const {
  std::vector<int32_t> regions;
  for (int32_t run = static_cast<int32_t>(runs_.size()) - 1; run > kOutside && regions.size() < most; --run) {
    if (runs_[run].region == run) regions.push_back(run);
  }
  return regions;
}

std::vector<Pixel> Regions::Outline(int32_t region) const {
  std::vector<Pixel> pixels;
  for (int32_t i = region; i != 0; i = runs_[i].next) {
    const Run& run = runs_[i];
    const int32_t y = run.y, left = run.begin, right = run.end - 1;
    if (run.is_above) {
      pixels.insert(pixels.end(), {{left, y}, {right, y}});
    } else {
      pixels.insert(
          pixels.end(),
          {{left, y - 1}, {right, y - 1}, {left - 1, y}, {right + 1, y}, {left, y + 1}, {right, y + 1}});
    }
  }
  return pixels;
}

int32_t Regions::RegionAt(const Pixel& pixel) const {
  const auto first = runs_.begin() + row_begins_[pixel.y], end = runs_.begin() + row_begins_[pixel.y + 1];
  return std::partition_point(first, end, [&](const Run& run) { return run.end <= pixel.x; })->region;
}

double Regions::MeanWithin(int32_t region) {
  if (totals_.empty()) {
    totals_.resize(runs_.size());
    // What lies within a region begins after it.
    for (int32_t i = static_cast<int32_t>(runs_.size()) - 1; i > kOutside; --i) {
      const Run& run = runs_[i];
      if (run.region == kOutside) continue;
      Total& total = totals_[run.region];
      total = {total.sum + plane_.SumOfRow(run.y, run.begin, run.end), total.pixels + (run.end - run.begin)};
      Total& around = totals_[Around(run.region)];
      if (run.region == i) around = {around.sum + total.sum, around.pixels + total.pixels};
    }
  }
  Total total = totals_[region];
  std::vector<Pixel> beside;
  for (int32_t i = region; i != 0 && !runs_[i].is_above; i = runs_[i].next) {
    const Run& run = runs_[i];
    const auto note = [&](const Pixel& pixel) {
      if (RegionAt(pixel) == Around(region)) beside.push_back(pixel);
    };
    note({run.begin - 1, run.y});
    note({run.end, run.y});
    for (int32_t x = run.begin; x < run.end; ++x) {
      note({x, run.y - 1});
      note({x, run.y + 1});
    }
  }
  std::sort(beside.begin(), beside.end());
  beside.erase(std::unique(beside.begin(), beside.end()), beside.end());
  for (const Pixel& pixel : beside) total.sum += plane_.SumOfRow(pixel.y, pixel.x, pixel.x + 1);
  return total.sum / (total.pixels + static_cast<double>(beside.size()));
}

}  // namespace detops::cpu
