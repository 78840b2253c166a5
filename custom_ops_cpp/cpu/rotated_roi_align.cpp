// RotatedRoiAlign. Its samples don't fold into rows and columns, so each is located where it is used, once
// for as many channels as the registers can sum.
#include <numeric>

#include "core/indices.h"
#include "core/rotated_grid.h"
#include "cpu/execute.h"
#include "cpu/row_ring.h"

namespace detops::cpu {
namespace {

struct ImageBoxes {
  int64_t image;
  std::vector<int32_t> rows;  // From the top of the map down.
  NeededCells needed;
};

std::vector<ImageBoxes> GroupByImage(const RotatedRoiAlign::Inputs& in, const std::vector<RotatedGrid>& grids,
                                     const RotatedSampling& sampling) {
  const std::vector<int32_t> images = ImageOfEachBox(in.boxes, in.counts, in.batch_indices, in.x.dim(0));
  std::vector<int32_t> rows(images.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::sort(rows.begin(), rows.end(), [&](int32_t a, int32_t b) {
    return std::pair(images[a], grids[a].rows().begin) < std::pair(images[b], grids[b].rows().begin);
  });
  std::vector<ImageBoxes> groups;
  for (size_t i = 0; i < rows.size() && in.x.dim(1) > 0; ++i) {
    if (groups.empty() || groups.back().image != images[rows[i]]) {
      groups.push_back({images[rows[i]], {}, {sampling.map_height, sampling.map_width}});
    }
    ImageBoxes& group = groups.back();
    const CellRange down = grids[rows[i]].rows(), across = grids[rows[i]].columns();
    group.rows.push_back(rows[i]);
    group.needed.NoteRowsAtOnce(down.size());
    for (int y = down.begin; y < down.end; ++y) {
      for (int tile = across.begin / kBlock; tile <= (across.end - 1) / kBlock; ++tile)
        group.needed.Mark(y, tile);
    }
  }
  return groups;
}

}  // namespace

void Run(const RotatedRoiAlign::Attrs& attrs, const RotatedRoiAlign::Inputs& in, Context& context) {
  const int64_t channels = in.x.dim(1), plane = in.x.dim(2) * in.x.dim(3);
  const int64_t bin_count = attrs.pooled_height * attrs.pooled_width;
  float* out = context.Output(RotatedRoiAlign::kOut,
                              {in.boxes.dim(0), channels, attrs.pooled_height, attrs.pooled_width});
  const RotatedSampling sampling{
      attrs.spatial_scale, attrs.pooled_height,           attrs.pooled_width,           attrs.sampling_ratio,
      attrs.aligned,       static_cast<int>(in.x.dim(2)), static_cast<int>(in.x.dim(3))};
  std::vector<RotatedGrid> grids;
  for (int row = 0; row < in.boxes.dim(0); ++row) grids.emplace_back(in.boxes.floats(), row, sampling);
  const std::vector<ImageBoxes> groups = GroupByImage(in, grids, sampling);

  const SimdKernels& simd = Simd();
  context.ParallelFor(groups.size() * CeilDiv(channels, kRotatedChannels), [&](int64_t task) {
    const ImageBoxes& group = groups[task % groups.size()];
    const int64_t first = task / groups.size() * kRotatedChannels;
    const int64_t count = std::min<int64_t>(kRotatedChannels, channels - first),
                  depth = RoundUp(count, kBlock);
    RowRing ring(group.needed, in.x.floats() + (group.image * channels + first) * plane, count, depth);
    const Buffer<float> bins(depth * bin_count);
    for (const int32_t row : group.rows) {
      float* to = out + (row * channels + first) * bin_count;
      const CellRange rows = grids[row].rows();
      PrefetchToWrite(to, count * bin_count);
      simd.PoolRotatedBox(grids[row], sampling, ring.Rows(rows.begin, rows.end), depth, bins.data());
      simd.Transpose(bins.data(), depth, bin_count, count, to, bin_count);
    }
  });
}

}  // namespace detops::cpu
