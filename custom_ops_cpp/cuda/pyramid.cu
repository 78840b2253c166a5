// DistributeFpnProposals and CollectFpnProposals.
#include "core/error.h"
#include "core/levels.h"
#include "cuda/execute.h"
#include "cuda/lists.cuh"

namespace detops::cuda {
namespace {

// The rows of all levels together, in the order in which they win a tie. Padding belongs to an extra image,
// and ranks last.
struct JoinedLevels {
  Lists list;
  AlignedBox* boxes;
  int32_t* images;
};

// With `sizes`, it also counts the rows of each image.
JoinedLevels JoinLevels(const CollectFpnProposals::Attrs& attrs, const CollectFpnProposals::Inputs& in,
                        int32_t* sizes, Context& context) {
  int64_t total = 0;
  for (const Tensor& boxes : in.boxes) total += boxes.dim(0);
  CheckedElementCount({total, 4}, "all levels of boxes together");
  const JoinedLevels all{NewLists(context, Layout::Even(1, total)), context.Scratch<AlignedBox>(total),
                         context.Scratch<int32_t>(total)};
  const bool padded = attrs.padded_levels, stable = attrs.stable;
  const int last = static_cast<int>(total) - 1;
  int first = 0;
  for (size_t level = 0; level < in.boxes.size(); ++level) {
    const Rows rows = padded ? PaddedRowsOf(context, in.boxes[level], in.counts[level])
                             : RowsOf(context, in.boxes[level], in.counts[level]);
    const Floats boxes(in.boxes[level]), scores(in.scores[level]);
    const Indices counts(in.counts[level]);
    ForEach(context, rows.total, [=] __device__(int row) {
      const int index = stable ? first + row : last - first - row, image = rows.ImageOf(row);
      const bool is_real = !padded || row - rows.begin(image) < counts[image];
      const uint32_t rank = is_real ? Min(RankOf(scores[row]), UINT32_MAX - 1) : UINT32_MAX;
      all.list.keys[index] = Candidate::Of(rank, index).key;
      all.boxes[index].box = boxes.BoxAt(row);
      all.images[index] = is_real ? image : rows.images;
      if (sizes && is_real) atomicAdd(sizes + image, 1);
    });
    first += rows.total;
  }
  return all;
}

}  // namespace

void Run(const DistributeFpnProposals::Attrs& attrs, const DistributeFpnProposals::Inputs& in,
         Context& context) {
  using Op = DistributeFpnProposals;
  const int levels = attrs.max_level - attrs.min_level + 1;
  if (context.output_count() != Op::kLevelBoxes + levels) {
    Refuse("level_boxes must be ", levels, " outputs, got ", context.output_count() - Op::kLevelBoxes);
  }
  const Rows rows = RowsOf(context, in.boxes, in.counts);
  const LevelRouter router =
      RouterFor({attrs.min_level, levels, attrs.refer_level, attrs.refer_scale, attrs.pixel_offset, false});
  const Floats boxes(in.boxes);
  int32_t* restore = context.Output<int32_t>(Op::kRestoreIndex, {rows.total, 1});
  int32_t* counts =
      context.Cleared(context.Output<int32_t>(Op::kLevelCounts, {levels, rows.images}), levels * rows.images);
  int32_t* sizes = context.Zeros(levels);
  const Lists order = NewLists(context, Layout::Even(1, rows.total));
  ForEach(context, rows.total, [=] __device__(int row) {
    const int level = router.LevelOf(boxes.BoxAt(row));
    order.keys[row] = Candidate::Of(level, row).key;
    atomicAdd(counts + level * rows.images + rows.ImageOf(row), 1);
    atomicAdd(sizes + level, 1);
  });
  const uint64_t* keys = Sorted(context, order).keys;
  int first = 0, output = Op::kLevelBoxes;
  for (const int size : context.Read(sizes, levels)) {
    const FloatOutput out = context.Output(output++, {size, 4});
    ForEach(context, size, [=] __device__(int i) {
      const int row = IndexOf(keys[first + i]);
      out.SetBox(i, boxes.BoxAt(row));
      restore[row] = first + i;
    });
    first += size;
  }
}

void Run(const CollectFpnProposals::Attrs& attrs, const CollectFpnProposals::Inputs& in, Context& context) {
  const int images = static_cast<int>(in.counts[0].size()), wanted = attrs.post_nms_top_n;
  const bool per_image = attrs.per_image, stable = attrs.stable;
  int32_t* sizes = context.Zeros(images + 1);
  const JoinedLevels all = JoinLevels(attrs, in, per_image ? sizes : nullptr, context);
  const Lists best = Sorted(context, all.list, per_image ? INT32_MAX : wanted);

  // An image's rows come by their place in `best` or, if it keeps their order, by their own index.
  const Lists by_image = NewLists(context, Layout::Even(1, best.layout.longest));
  ForEach(context, best.layout.longest, [=] __device__(int i) {
    const int index = IndexOf(best.keys[i]), image = all.images[index];
    by_image.keys[i] = Candidate::Of(image, stable && sizes[image] <= wanted ? index : i).key;
    if (!per_image) atomicAdd(sizes + image, 1);
  });
  const uint64_t* order = Sorted(context, by_image).keys;
  const int32_t* firsts = OffsetsOf(context, sizes, images);

  int32_t* counts = context.Output<int32_t>(CollectFpnProposals::kCounts, {images});
  ForEach(context, images, [=] __device__(int image) { counts[image] = Min(sizes[image], wanted); });
  const Rows rows = PackedRows(context, counts, images);
  const FloatOutput out = context.Output(CollectFpnProposals::kBoxes, {rows.total, 4});
  ForEach(context, rows.total, [=] __device__(int row) {
    const int image = rows.ImageOf(row);
    const int place = IndexOf(order[firsts[image] + row - rows.begin(image)]);
    out.SetBox(row, all.boxes[stable && sizes[image] <= wanted ? place : IndexOf(best.keys[place])].box);
  });
}

}  // namespace detops::cuda
