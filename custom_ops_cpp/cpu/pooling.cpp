// RoiAlign, MultiLevelRoiAlign and RoiPool.
//
// A task takes kBlock channels of one map, and pools its boxes from the top down out of a RowRing.
#include <optional>

#include "core/indices.h"
#include "core/levels.h"
#include "cpu/execute.h"
#include "cpu/pooling_plan.h"

namespace detops::cpu {
namespace {

struct Map {
  const float* data;
  int height, width;
  float scale;
  std::vector<int32_t> rows;  // Of the boxes that are pooled from it.
};

Map MapOf(const Tensor& x, int64_t image, float scale) {
  return {x.floats() + image * x.dim(1) * x.dim(2) * x.dim(3),
          static_cast<int>(x.dim(2)),
          static_cast<int>(x.dim(3)),
          scale,
          {}};
}

struct Outputs {
  int64_t channels;
  float* values;
  int64_t* argmax;  // May be null.
};

class ChannelBlock {
 public:
  ChannelBlock(const PoolingSettings& settings, const Map& map, const PoolingPlan& plan,
               int64_t first_channel, const Outputs& outputs)
      : settings_(settings),
        map_(map),
        plan_(plan),
        outputs_(outputs),
        first_channel_(first_channel),
        channels_(std::min<int64_t>(kBlock, outputs.channels - first_channel)),
        bin_count_(settings.height * settings.width),
        ring_(plan.needed(), map.data + first_channel * map.height * map.width, channels_, kBlock),
        line_(size_t{kBlock} * plan.widest()),
        bins_(kBlock * bin_count_) {
    if (outputs.argmax) positions_ = Buffer<float>(2 * kBlock * bin_count_);
  }

  void PoolAll() {
    for (const PoolingPlan::Entry& entry : plan_.entries()) {
      const int64_t first = (entry.row * outputs_.channels + first_channel_) * bin_count_;
      if (entry.top == entry.bottom) {
        std::fill_n(outputs_.values + first, channels_ * bin_count_, 0.0f);
        if (outputs_.argmax) std::fill_n(outputs_.argmax + first, channels_ * bin_count_, -1);
        continue;
      }
      const BoxTaps taps = plan_.TapsOf(entry);
      const PoolTarget target{settings_.height, settings_.width, ring_.Rows(entry.top, entry.bottom),
                              line_.data(),     bins_.data(),    outputs_.values + first};
      simd_.PoolBox(settings_.pooling, taps, target);
      simd_.Transpose(bins_.data(), kBlock, bin_count_, channels_, outputs_.values + first, bin_count_);
      if (outputs_.argmax) WriteArgmax(taps, target, outputs_.argmax + first);
    }
  }

 private:
  void WriteArgmax(const BoxTaps& taps, const PoolTarget& target, int64_t* out) {
    float* by_channel = positions_.data() + kBlock * bin_count_;
    simd_.LocateMaxima(taps, target, map_.width, positions_.data());
    simd_.Transpose(positions_.data(), kBlock, bin_count_, channels_, by_channel, bin_count_);
    std::transform(by_channel, by_channel + channels_ * bin_count_, out,
                   [](float bits) { return BitCast<int32_t>(bits); });
  }

  const SimdKernels& simd_ = Simd();
  const PoolingSettings& settings_;
  const Map& map_;
  const PoolingPlan& plan_;
  const Outputs& outputs_;
  const int64_t first_channel_, channels_, bin_count_;
  RowRing ring_;
  Buffer<float> line_, bins_, positions_;
};

void Pool(const PoolingSettings& settings, std::vector<Map> maps, const Tensor& boxes, const Outputs& outputs,
          Context& context) {
  if (outputs.channels == 0) return;
  maps.erase(std::remove_if(maps.begin(), maps.end(), [](const Map& map) { return map.rows.empty(); }),
             maps.end());
  std::vector<std::optional<PoolingPlan>> plans(maps.size());
  context.ParallelFor(maps.size(), [&](int64_t i) {
    plans[i].emplace(settings, maps[i].height, maps[i].width, maps[i].scale, boxes.floats(), maps[i].rows);
  });
  context.ParallelFor(maps.size() * CeilDiv(outputs.channels, kBlock), [&](int64_t task) {
    // Maps vary fastest, so that threads which split the tasks evenly also split the work evenly.
    const size_t i = task % maps.size();
    ChannelBlock(settings, maps[i], *plans[i], task / maps.size() * kBlock, outputs).PoolAll();
  });
}

template <class Inputs>
std::vector<Map> MapsOf(const Inputs& in, float scale) {
  std::vector<Map> maps;
  for (int64_t image = 0; image < in.x.dim(0); ++image) maps.push_back(MapOf(in.x, image, scale));
  int32_t row = 0;
  for (const int32_t image : ImageOfEachBox(in.boxes, in.counts, in.batch_indices, in.x.dim(0))) {
    maps[image].rows.push_back(row++);
  }
  return maps;
}

}  // namespace

void Run(const RoiAlign::Attrs& attrs, const RoiAlign::Inputs& in, Context& context) {
  std::vector<Map> maps = MapsOf(in, attrs.spatial_scale);
  float* out =
      context.Output(RoiAlign::kOut, {in.boxes.dim(0), in.x.dim(1), attrs.pooled_height, attrs.pooled_width});
  const Pooling pooling = attrs.mode == RoiAlign::Mode::kMax ? Pooling::kWeightedMax : Pooling::kWeightedSum;
  Pool({pooling, attrs.pooled_height, attrs.pooled_width, attrs.sampling_ratio, attrs.aligned},
       std::move(maps), in.boxes, {in.x.dim(1), out, nullptr}, context);
}

void Run(const MultiLevelRoiAlign::Attrs& attrs, const MultiLevelRoiAlign::Inputs& in, Context& context) {
  const int64_t images = in.maps[0].dim(0), channels = in.maps[0].dim(1);
  const int levels = static_cast<int>(in.maps.size());
  const LevelRouter router =
      RouterFor({attrs.min_level, levels, attrs.refer_level, attrs.refer_scale, attrs.pixel_offset,
                 attrs.level_formula == MultiLevelRoiAlign::LevelFormula::kTorchvision});
  std::vector<Map> maps;
  for (int64_t image = 0; image < images; ++image) {
    for (int level = 0; level < levels; ++level) {
      maps.push_back(MapOf(in.maps[level], image, attrs.spatial_scales[level]));
    }
  }
  int32_t row = 0;
  for (const int32_t image : ImageOfEachBox(in.boxes, in.counts, in.batch_indices, images)) {
    maps[image * levels + router.LevelOf(LoadBox(in.boxes.floats() + 4 * int64_t{row}))].rows.push_back(row);
    ++row;
  }
  float* out = context.Output(MultiLevelRoiAlign::kOut,
                              {in.boxes.dim(0), channels, attrs.pooled_height, attrs.pooled_width});
  Pool({Pooling::kWeightedSum, attrs.pooled_height, attrs.pooled_width, attrs.sampling_ratio, attrs.aligned},
       std::move(maps), in.boxes, {channels, out, nullptr}, context);
}

void Run(const RoiPool::Attrs& attrs, const RoiPool::Inputs& in, Context& context) {
  std::vector<Map> maps = MapsOf(in, attrs.spatial_scale);
  const Shape shape{in.boxes.dim(0), in.x.dim(1), attrs.pooled_height, attrs.pooled_width};
  const Outputs outputs{in.x.dim(1), context.Output(RoiPool::kOut, shape),
                        context.Output<int64_t>(RoiPool::kArgmax, shape)};
  Pool({Pooling::kMax, attrs.pooled_height, attrs.pooled_width}, std::move(maps), in.boxes, outputs, context);
}

}  // namespace detops::cpu
