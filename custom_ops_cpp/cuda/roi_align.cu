// RoiAlign and MultiLevelRoiAlign.
//
// A block takes one box and kBoxChannels channels. Averaging is separable, so it first folds the samples of
// each bin into one weight per row and one per column. Threads that lie side by side on the map's columns
// then sum the rows of each bin, which makes every read coalesced, and leave the sums in shared memory. A
// second step sums those across, and writes the bins in order.
//
// Boxes that don't fit the shared memory, and mode "max", are sampled directly.
#include "core/bins.h"
#include "core/levels.h"
#include "cuda/execute.h"
#include "cuda/rows.cuh"

namespace detops::cuda {
namespace {

constexpr int kBoxChannels = 32;
constexpr int kQuad = 4;        // Channels that a thread sums at once.
constexpr int kNearLevels = 8;  // Their maps travel in the launch's arguments.
// What shared memory has room for: bins along a side, taps along a side, and quads of row sums.
constexpr int kMostBins = 64;
constexpr int kAxisTaps = 256;
constexpr int kRowSums = 1280;
constexpr int kBlocksPerMultiprocessor = 4;  // Bounds the registers that a thread may take.

struct Map {
  Floats values;
  int height, width;
  float scale;
};

struct AlignJob {
  Floats boxes;
  BoxImages images;
  int box_count, channels, bins_y, bins_x, sampling_ratio;
  bool aligned, maximum;
  Map near[kNearLevels];
  const Map* further;
  LevelRouter router;
  FloatOutput out;
};

// One block's work. The offsets are those of its first channel.
struct Region {
  Map map;
  AlignAxis y, x;
  int bins_y, bins_x, channels, map_offset, out_offset;
};

struct alignas(8) Tap {
  int cell;
  float weight;
};

struct alignas(16) TapPair {
  Tap first, second;
};

struct AxisTable {
  alignas(TapPair) Tap taps[kAxisTaps];  // Each bin has an equal share.
  int counts[kMostBins];
};

struct alignas(16) Quad {
  float values[kQuad];
};

struct SharedScratch {
  Quad row_sums[kRowSums];  // [quads of channels, bins down, columns]
  AxisTable y, x;  // The taps of y come in pairs, and their cells are offsets from the map's first row.
  Region region;
  int left, right, overflows;
};

// Division by multiplying, for numbers below 2^15.
struct SmallDivisor {
  unsigned factor;

  __device__ explicit SmallDivisor(int divisor) : factor(0x7fffffffu / divisor + 1) {}
  __device__ int Divide(int value) const { return static_cast<int>(__umulhi(2 * value, factor)); }
};

// The samples of a bin that lie on the map. A huge box has thousands that don't.
__device__ CellRange SamplesOnMap(const AlignAxis& axis, int bin, int size) {
  const auto first_past = [&](float edge, bool or_at) {
    int low = 0;
    for (int high = axis.samples; low < high;) {
      const int middle = (low + high) / 2;
      const float position = axis.PositionOf(bin, middle);
      const bool is_past = position == edge ? or_at : (position > edge) == (axis.bin >= 0);
      if (is_past) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  };
  constexpr int kFewSamples = 8;
  if (axis.samples <= kFewSamples) return {0, axis.samples};
  const float end = static_cast<float>(size);
  return {first_past(axis.bin >= 0 ? -1 : end, true), first_past(axis.bin >= 0 ? end : -1, false)};
}

// Folds the samples of a bin into a weight for each cell. Returns how many taps that makes, or -1 if that is
// more than `room`.
__device__ int FoldSamples(const AlignAxis& axis, int bin, int size, Tap* taps, int room) {
  const float share = 1 / static_cast<float>(Max(axis.samples, 1));
  int count = 0;
  const auto add = [&](int cell, float weight) {
    // Samples move one way, so a cell that repeats is among the last two.
    for (int i = Max(count - 2, 0); i < count; ++i) {
      if (taps[i].cell == cell) {
        taps[i].weight += weight;
        return true;
      }
    }
    if (count == room) return false;
    taps[count++] = {cell, weight};
    return true;
  };
  const CellRange samples = SamplesOnMap(axis, bin, size);
  for (int i = 0; i < samples.size(); ++i) {
    Between at;
    if (!axis.Locate(bin, axis.bin < 0 ? samples.end - 1 - i : samples.begin + i, size, at)) continue;
    if (!add(at.low, 1 - at.fraction) || !add(at.high, at.fraction)) return -1;
  }
  for (int i = 0; i < count; ++i) taps[i].weight *= share;
  return count;
}

__device__ int TapShare(int bins) { return kAxisTaps / bins / 2 * 2; }

// Readies a bin's taps for SumRows, and returns how many pairs they are. An odd tap becomes two halves, since
// a weight of 0 would turn an infinite cell into NaN.
__device__ int PairRows(Tap* taps, int count, int width) {
  for (int i = 0; i < count; ++i) taps[i].cell *= width;
  if (count % 2 == 1) {
    taps[count - 1].weight *= 0.5f;
    taps[count] = taps[count - 1];
  }
  return (count + 1) / 2;
}

// Works out the taps of every bin, a thread for each. False if they don't fit the shared memory.
__device__ bool FillTables(SharedScratch& scratch, const Region& region) {
  const bool across = Thread() >= kMostBins;
  const int bin = Thread() - (across ? kMostBins : 0);
  const int bins = across ? region.bins_x : region.bins_y;
  if (bin < bins) {
    AxisTable& table = across ? scratch.x : scratch.y;
    const AlignAxis axis = across ? region.x : region.y;
    Tap* taps = table.taps + bin * TapShare(bins);
    const int count =
        FoldSamples(axis, bin, across ? region.map.width : region.map.height, taps, TapShare(bins));
    table.counts[bin] = across ? count : PairRows(taps, count, region.map.width);
    if (count < 0) atomicAdd(&scratch.overflows, 1);
    if (across && count > 0) {
      atomicMin(&scratch.left, taps[0].cell);
      atomicMax(&scratch.right, taps[count - 1].cell + 1);
    }
  }
  __syncthreads();
  return scratch.overflows == 0 && scratch.right - scratch.left <= kRowSums / region.bins_y;
}

// Or the compiler would work each address out again from its parts, in 64 bits, for every tap.
template <class T>
__device__ void KeepInRegisters([[maybe_unused]] const T*& pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
#endif
}

template <class T>
__device__ void SumRows(SharedScratch& scratch, const Region& region, int first_channel, int quads,
                        int columns) {
  const int plane = region.map.height * region.map.width;
  const int bins = region.bins_y, share = TapShare(bins), last_channel = region.channels - 1;
  const T* map = static_cast<const T*>(region.map.values.data) + region.map_offset + scratch.left;
  const SmallDivisor by_columns(columns), by_bins(bins);
  for (int i = Thread(); i < quads * bins * columns; i += kThreads) {
    const int line = by_columns.Divide(i);
    const int quad = by_bins.Divide(line);
    const int bin = line - quad * bins;
    const T* sources[kQuad];
    for (int c = 0; c < kQuad; ++c) {
      sources[c] = map + (Min(first_channel + quad * kQuad + c, last_channel) * plane + (i - line * columns));
      KeepInRegisters(sources[c]);
    }
    Quad sums{};
    const TapPair* pair = reinterpret_cast<const TapPair*>(scratch.y.taps + bin * share);
#pragma unroll 1
    for (int left = scratch.y.counts[bin]; left > 0; --left) {
      const TapPair taps = *pair++;
      for (int c = 0; c < kQuad; ++c) {
        const float upper = Widen(__ldg(sources[c] + taps.first.cell)),
                    lower = Widen(__ldg(sources[c] + taps.second.cell));
        sums.values[c] = fmaf(taps.second.weight, lower, fmaf(taps.first.weight, upper, sums.values[c]));
      }
    }
    scratch.row_sums[i] = sums;
  }
}

__device__ void SumColumns(const SharedScratch& scratch, const Region& region, int first_channel, int quads,
                           int columns, const FloatOutput& out) {
  const int bins = region.bins_y * region.bins_x;
  const int share = TapShare(region.bins_x);
  const int left = scratch.left;
  const SmallDivisor by_row(region.bins_x), by_grid(bins);
  for (int i = Thread(); i < quads * bins; i += kThreads) {
    const int line = by_row.Divide(i);
    const int bin = i - line * region.bins_x;
    const int quad = by_grid.Divide(i);
    Quad sums{};
    for (int t = 0, count = scratch.x.counts[bin]; t < count; ++t) {
      const Tap tap = scratch.x.taps[bin * share + t];
      const Quad column = scratch.row_sums[line * columns + (tap.cell - left)];
      for (int c = 0; c < kQuad; ++c) sums.values[c] = fmaf(tap.weight, column.values[c], sums.values[c]);
    }
    for (int c = 0; c < kQuad; ++c) {
      const int channel = first_channel + quad * kQuad + c;
      if (channel < region.channels) {
        out.Set(region.out_offset + channel * bins + (i - quad * bins), sums.values[c]);
      }
    }
  }
}

__device__ float SampleBin(const Region& region, int channel, int bin_y, int bin_x, bool maximum) {
  const Map& map = region.map;
  const CellRange down = SamplesOnMap(region.y, bin_y, map.height);
  const CellRange across = SamplesOnMap(region.x, bin_x, map.width);
  const int first = region.map_offset + channel * map.height * map.width;
  float sum = 0, largest = -INFINITY;
  int found = 0;
  for (int i = down.begin; i < down.end; ++i) {
    Between y, x;
    if (!region.y.Locate(bin_y, i, map.height, y)) continue;
    float row_sum = 0;
    for (int j = across.begin; j < across.end; ++j) {
      if (!region.x.Locate(bin_x, j, map.width, x)) continue;
      const int upper = first + y.low * map.width, lower = first + y.high * map.width;
      const float a = (1 - y.fraction) * (1 - x.fraction) * map.values[upper + x.low];
      const float b = (1 - y.fraction) * x.fraction * map.values[upper + x.high];
      const float c = y.fraction * (1 - x.fraction) * map.values[lower + x.low];
      const float d = y.fraction * x.fraction * map.values[lower + x.high];
      row_sum += a + b + c + d;
      largest = Max(Max(Max(Max(largest, a), b), c), d);
      ++found;
    }
    sum += row_sum;
  }
  const int samples = region.y.samples * region.x.samples;
  if (found == 0) return 0;
  if (!maximum) return sum / static_cast<float>(samples);
  return found < samples ? Max(largest, 0.0f) : largest;
}

// Boxes vary fastest, so that blocks which run together find their channels in the cache.
__device__ Region RegionOf(const AlignJob& job) {
  const int row = Block() % job.box_count;
  const int first_channel = Block() / job.box_count * kBoxChannels;
  const Box box = job.boxes.BoxAt(row);
  const int image = job.images.Of(row), level = job.router.LevelOf(box);
  Map map = level < kNearLevels ? job.near[level] : job.further[level - kNearLevels];
  if (image < 0) {
    map.height = 0;
    map.width = 0;
  }
  return {map,
          AlignAxis::Of(box.y1, box.y2, map.scale, job.bins_y, job.sampling_ratio, job.aligned),
          AlignAxis::Of(box.x1, box.x2, map.scale, job.bins_x, job.sampling_ratio, job.aligned),
          job.bins_y,
          job.bins_x,
          Min(kBoxChannels, job.channels - first_channel),
          (image * job.channels + first_channel) * map.height * map.width,
          (row * job.channels + first_channel) * job.bins_y * job.bins_x};
}

__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    AlignBoxes(const __grid_constant__ AlignJob job) {
  SharedScratch& scratch = Shared<SharedScratch>();
  if (Thread() == 0) {
    scratch.region = RegionOf(job);
    scratch.left = INT32_MAX;
    scratch.right = 0;
    scratch.overflows = 0;
  }
  __syncthreads();
  const Region& region = scratch.region;
  const int bins = region.bins_y * region.bins_x;
  if (job.maximum || Max(region.bins_y, region.bins_x) > kMostBins || !FillTables(scratch, region)) {
    for (int i = Thread(); i < region.channels * bins; i += kThreads) {
      job.out.Set(region.out_offset + i,
                  SampleBin(region, i / bins, i % bins / region.bins_x, i % region.bins_x, job.maximum));
    }
    return;
  }
  const int columns = Max(scratch.right - scratch.left, 0);
  const int most_quads = kRowSums / (region.bins_y * Max(columns, 1));
  for (int channel = 0; channel < region.channels; channel += most_quads * kQuad) {
    const int quads = Min(most_quads, (region.channels - channel + kQuad - 1) / kQuad);
    if (columns > 0 && region.map.values.half) {
      SumRows<uint16_t>(scratch, region, channel, quads, columns);
    } else if (columns > 0) {
      SumRows<float>(scratch, region, channel, quads, columns);
    }
    __syncthreads();
    SumColumns(scratch, region, channel, quads, columns, job.out);
    __syncthreads();
  }
}

template <class Attrs, class Inputs>
void Align(const Attrs& attrs, const Inputs& in, const std::vector<Tensor>& levels,
           const std::vector<float>& scales, const LevelRouter& router, bool maximum, Context& context) {
  std::vector<Map> maps;
  for (size_t i = 0; i < levels.size(); ++i) {
    maps.push_back({Floats(levels[i]), Dim(levels[i], 2), Dim(levels[i], 3), scales[i]});
  }
  const int box_count = Dim(in.boxes, 0), channels = Dim(levels[0], 1);
  const auto further = maps.begin() + std::min<size_t>(maps.size(), kNearLevels);
  AlignJob job{Floats(in.boxes),
               ImagesOf(context, in.boxes, in.counts, in.batch_indices, levels[0].dim(0)),
               box_count,
               channels,
               attrs.pooled_height,
               attrs.pooled_width,
               attrs.sampling_ratio,
               attrs.aligned,
               maximum,
               {},
               Upload(context, std::vector<Map>(further, maps.end())),
               router,
               context.Output(0, {box_count, channels, attrs.pooled_height, attrs.pooled_width})};
  std::copy(maps.begin(), further, job.near);
  Launch(context, AlignBoxes, {box_count * CeilDiv(channels, kBoxChannels), kThreads, sizeof(SharedScratch)},
         job);
}

}  // namespace

void Run(const RoiAlign::Attrs& attrs, const RoiAlign::Inputs& in, Context& context) {
  Align(attrs, in, {in.x}, {attrs.spatial_scale}, LevelRouter{}, attrs.mode == RoiAlign::Mode::kMax, context);
}

void Run(const MultiLevelRoiAlign::Attrs& attrs, const MultiLevelRoiAlign::Inputs& in, Context& context) {
  const LevelRouter router =
      RouterFor({attrs.min_level, static_cast<int>(in.maps.size()), attrs.refer_level, attrs.refer_scale,
                 attrs.pixel_offset, attrs.level_formula == MultiLevelRoiAlign::LevelFormula::kTorchvision});
  Align(attrs, in, in.maps, attrs.spatial_scales, router, false, context);
}

}  // namespace detops::cuda
