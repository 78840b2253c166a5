// The hot loops. Each is written once, built for every instruction set, and reached through Simd().
//
// Their sources use no inline function or template of the standard library: the linker keeps one copy of
// such a function, and it might keep the one with instructions that this processor lacks.
#pragma once

#include <cstddef>

#include "core/boxes.h"
#include "core/ops.h"
#include "core/rotated.h"
#include "core/yolo.h"

namespace detops {
struct ImagePlane;
class RotatedGrid;
struct RotatedSampling;
}  // namespace detops

namespace detops::cpu {

// Channels or rows that go through a loop together: one cache line, and a whole number of vectors.
constexpr int kBlock = 16;
constexpr int kLineBytes = kBlock * sizeof(float);

// Transposing touches memory in many short runs, which the processor's own prefetcher misses.
DETOPS_INLINE void PrefetchToRead(const float* values, size_t count) {
  for (size_t i = 0; i < count; i += kBlock) __builtin_prefetch(values + i, 0, 2);
}
DETOPS_INLINE void PrefetchToWrite(float* values, size_t count) {
  for (size_t i = 0; i < count; i += kBlock) __builtin_prefetch(values + i, 1);
}

// --- layout.cpp

// to[column * to_stride + row] = from[row * from_stride + column]
using TransposeFn = void(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
                         size_t to_stride);
using WidenFn = void(const uint16_t* from, size_t count, float* to);
using NarrowFn = void(const float* from, size_t count, uint16_t* to);

// --- coding.cpp

struct BoxRow {
  const float* data;
  bool repeats;  // One box stands for the whole row.
};
using DecodeBoxesFn = void(BoxRow priors, BoxRow factors, const float* deltas, size_t count, float offset,
                           float cap, float* out);
using EncodeBoxesFn = void(BoxRow priors, BoxRow factors, const float* box, size_t count, float offset,
                           float* out);
using SimilaritiesFn = void(const float* box, const float* others, size_t count, float offset, float* out);

// The cells of one anchor of a YOLO head.
struct YoloCells {
  const float* channels;  // tx, ty, tw, th, objectness and the classes.
  const float* iou;       // Null unless the head predicts it.
  size_t plane, width, classes;
  float *boxes, *scores;
};
using DecodeYoloFn = void(const YoloDecoder& decoder, const YoloCells& cells, size_t begin, size_t end);

// --- suppression.cpp

struct alignas(64) BoxBlock {
  float x1[kBlock], y1[kBlock], x2[kBlock], y2[kBlock], area[kBlock];
};
// Boxes under one bounding box, and those under a bounding box of kBlock such tiles.
constexpr int kTile = 2 * kBlock;
constexpr int kRegion = kBlock * kTile;
struct TiledBoxes {
  const BoxBlock *boxes, *tile_bounds, *region_bounds;
  size_t regions;
};

// Writes the positions of the values that reach `least`, and returns how many there are.
using FindAtLeastFn = size_t(const float* values, size_t count, float least, uint32_t* positions);
using AnySuppressesFn = bool(const OverlapRule& rule, const Box& box, const BoxBlock* kept, size_t count);
using AnyTileSuppressesFn = bool(const OverlapRule& rule, const Box& box, const TiledBoxes& kept);

struct MatrixRule {
  float offset, sigma;
  bool gaussian;
};
struct MatrixResult {
  float decay, largest_iou;
};
// `largest_ious` is padded to whole blocks.
using DecayByBetterFn = MatrixResult(const MatrixRule& rule, const Box& box, const BoxBlock* better,
                                     const float* largest_ious, size_t count);
// Where a value is above `best`, replaces it and notes `row` in `best_row`.
using KeepLargerFn = void(const float* values, size_t count, int32_t row, float* best, int32_t* best_row);

// Bit i is set if the box touches box i of the block.
using TouchedLanesFn = uint32_t(const Box& box, const BoxBlock& block);
// The first lane with the highest of kBlock scores, none of which is NaN.
using BestLaneFn = int(const float* scores);
// Lowers the kBlock scores of the boxes. One that is not above `floor` becomes minus infinity.
using DecayScoresFn = void(const SoftRule& rule, const Box& selected, const BoxBlock& boxes, float floor,
                           float* scores);
// Bit i % 64 of word i / 64 is set if value i is above the threshold.
using BitsAboveFn = void(const float* values, size_t count, float threshold, uint64_t* words);

// --- rotated.cpp

struct alignas(64) RotatedBlock {
  float x[kBlock], y[kBlock], half_w[kBlock], half_h[kBlock], cos[kBlock], sin[kBlock];
};
using RotatedIousFn = void(const RotatedBox& box, const RotatedBlock* others, size_t count, float* out);
// Gives minus infinity as a score to each of the boxes that `kept` suppresses.
using StrikeRotatedFn = void(const RotatedBox& kept, const RotatedBlock& boxes, float threshold,
                             float* scores);

constexpr int kRotatedChannels = 4 * kBlock;
// Cells and bins have `depth` floats: whole blocks, and at most kRotatedChannels.
using PoolRotatedBoxFn = void(const RotatedGrid& grid, const RotatedSampling& sampling,
                              const float* const* rows, size_t depth, float* bins);

// --- resampling.cpp. A "pixel" is kBlock floats.

struct Tap {
  int32_t index;
  float weight;
};

enum class Pooling {
  kWeightedSum,
  kWeightedMax,
  kMax,  // Skips NaN. A weight of 0 marks an empty bin.
};

// How one box is pooled: first down the columns, then along the rows.
struct BoxTaps {
  const Tap* row_taps;     // `taps_y` for each row of bins. Indices are rows of the map.
  const Tap* column_taps;  // `taps_x` for each column of bins. Indices are positions in `columns`.
  const int32_t* columns;  // The columns of the map that the box reads.
  int taps_y, taps_x, column_count;
};
struct PoolTarget {
  int height, width;
  const float* const* rows;  // The map's pixels, by row.
  float* line;               // Scratch, for `column_count` pixels.
  float* bins;
  const float*
      destination;  // Where the bins go next. It is fetched bit by bit, so that pooling need not wait.
};
using PoolBoxFn = void(Pooling pooling, const BoxTaps& box, const PoolTarget& target);
// For kMax: writes y * map_width + x of the first cell that holds each bin's value, as the bits of an int32.
using LocateMaximaFn = void(const BoxTaps& box, const PoolTarget& target, int map_width, float* positions);

// out[i] = sum of weights[t] * rows[t][i]
using BlendRowsFn = void(const float* const* rows, const float* weights, int taps, size_t count, float* out);
// Each of `count` output pixels is the weighted sum of its `taps_each` pixels.
using BlendPixelsFn = void(const float* pixels, const Tap* taps, int taps_each, size_t count, float* out);

// A row's taps, for when each vector of outputs reads only one vector of inputs, its window. The last vector
// ends with the row, and overlaps the one before.
struct WindowTaps {
  const int32_t* starts;  // [vector]
  const int32_t* lanes;   // [vector][tap][lane], within the window.
  const float* weights;   // [vector][tap][lane]
  int taps_each;
};
using BlendWindowsFn = void(const float* row, const WindowTaps& taps, size_t count, float* out);

// --- pixels.cpp. A "quad" is the up to four channels of an image's pixel, as floats.

constexpr int kQuad = 4;

// The weighted sum of some of an image's rows. Those of `next` are fetched meanwhile.
using BlendByteRowsFn = void(const uint8_t* image, size_t row_bytes, const Tap* taps, int taps_each,
                             const Tap* next, float* line);
// Each of `count` quads is the weighted sum of its `taps_each` pixels. A quad is read for each pixel.
using BlendQuadsFn = void(const float* line, size_t channels, const Tap* taps, int taps_each, size_t count,
                          float* quads);
using NormalizePlanesFn = void(const ImagePlane* planes, const float* quads, size_t count, float* out,
                               size_t plane_size);

// --- matrix.cpp

using Activation = ChannelsLastConv::Activation;

// What becomes of a convolution's sums. The pointers are to the same pixel and filter as the first sum.
struct Epilogue {
  const float *bias, *residual;  // Either may be null.
  float* out;
  size_t pixel_stride;  // Of `residual` and `out`.
  Activation activation;
  float alpha;
  bool residual_last;

  DETOPS_INLINE Epilogue At(size_t pixel, size_t filter) const {
    Epilogue moved = *this;
    if (bias) moved.bias += filter;
    if (residual) moved.residual += pixel * pixel_stride + filter;
    moved.out += pixel * pixel_stride + filter;
    return moved;
  }
};

// Rows of a product whose sums are in registers together, if it is `width` wide and may be `panel`.
DETOPS_INLINE constexpr int RowsAtOnce(int width, int panel) {
  return 2 * width > panel ? 6 * panel / width : 12;
}

struct Span {
  const float* first;
  size_t count;
};
// Memory that will be needed soon. A product fetches a little of it before each few rows, while it computes.
struct FetchQueue {
  Span *next, *end;
  size_t step;  // Floats for each RowsAtOnce rows.
};

// Rows that need not be neighbours in memory. Each is in `runs` pieces of `depth` values.
struct Matrix {
  const float* first;
  size_t rows, stride, depth;
  size_t runs = 1, run_stride = 0;
};

// sums[rows][columns] = left[rows][runs * depth] * right[runs * depth][columns]
struct Product {
  Matrix left;
  const float* right;
  float* sums;
  size_t columns;            // At most SimdKernels::panel. `right` and `sums` are padded to whole vectors.
  bool accumulates;          // Add to what `sums` holds.
  const float* next_right;   // As much memory as `right` has is prefetched from here.
  const Epilogue* epilogue;  // Null leaves the result in `sums`.
  FetchQueue* queue;         // May be null.
};
using MultiplyFn = void(const Product& product);

// --- winograd.cpp

enum class Tiling { kSmall, kLarge, kStrided };  // The last is for a stride of 2.

// A tile has as many inputs as points.
struct TileSides {
  int outputs, points, filter_points;
};
DETOPS_INLINE constexpr TileSides SidesOf(Tiling tiling) {
  if (tiling == Tiling::kSmall) return {2, 4, 4};
  return tiling == Tiling::kLarge ? TileSides{4, 6, 6} : TileSides{4, 9, 6};
}
constexpr int kMostPoints = 9 * 9;

// From taps[9][count] to points[][count]. `count` is whole vectors.
using FilterToPointsFn = void(Tiling tiling, const float* taps, size_t count, float* points);
// Pads each point's channels to whole vectors.
using TileToPointsFn = void(Tiling tiling, const float* const* pixels, size_t channels, float* points,
                            size_t point_stride);
// Writes the first `rows` by `columns` outputs of a tile, in a map that is `map_width` wide.
using PointsToTileFn = void(Tiling tiling, const float* points, size_t point_stride, size_t filters,
                            size_t rows, size_t columns, size_t map_width, const Epilogue& epilogue);

// --- windows.cpp

// Each writes one pixel, from `rows` by `columns` pixels of a map that has its channels last.
using MaxOfWindowFn = void(const float* corner, size_t rows, size_t columns, size_t map_width,
                           size_t channels, float* out);
using MeanOfWindowFn = MaxOfWindowFn;

// --- convolution.cpp

struct Corners {
  size_t offsets[4];
  float weights[4];
};
// Writes `channels` values into each of `count` rows of `patches`. It may read and write a vector more.
using SampleCornersFn = void(const float* map, const Corners* corners, size_t count, size_t channels,
                             float* patches, size_t patch_stride);

// The sizes of a convolution over maps that have their channels last.
struct ConvShape {
  int64_t images, height, width, channels;
  int64_t out_height, out_width, filters;
  int64_t kernel_height, kernel_width, stride_y, stride_x, top, left;
};
// Copies what each of `count` output pixels reads into a row of `patches`. It may write a vector past a row.
using GatherPatchesFn = void(const ConvShape& shape, const float* x, int64_t first, int64_t count,
                             float* patches, size_t patch_stride);

// --- depthwise.cpp

// `count` output rows of one image. `weights` is [vector of channels][tap][lane].
using DepthwiseRowsFn = void(const ConvShape& shape, const float* image, int64_t first, int64_t count,
                             const float* weights, const Epilogue& epilogue);

// --- normalization.cpp

// For each channel, its mean over the pixels, and the sum of their squared distances from that.
using ChannelMomentsFn = void(const float* x, size_t pixels, size_t channels, float* means, float* squares);
// Hands (x - mean) * factor to the epilogue.
using NormalizePixelsFn = void(const float* x, size_t pixels, size_t channels, const float* means,
                               const float* factors, const Epilogue& epilogue);

// clang-format off
#define DETOPS_FOR_EACH_SIMD_KERNEL(X) \
  X(Transpose) X(Widen) X(Narrow) \
  X(DecodeBoxes) X(EncodeBoxes) X(Similarities) X(DecodeYolo) \
  X(FindAtLeast) X(AnySuppresses) X(AnyTileSuppresses) X(DecayByBetter) X(KeepLarger) \
  X(TouchedLanes) X(BestLane) X(DecayScores) X(BitsAbove) \
  X(RotatedIous) X(StrikeRotated) X(PoolRotatedBox) \
  X(PoolBox) X(LocateMaxima) X(BlendRows) X(BlendPixels) X(BlendWindows) \
  X(BlendByteRows) X(BlendQuads) X(NormalizePlanes) \
  X(Multiply) X(FilterToPoints) X(TileToPoints) X(PointsToTile) \
  X(MaxOfWindow) X(MeanOfWindow) X(SampleCorners) X(GatherPatches) X(DepthwiseRows) \
  X(ChannelMoments) X(NormalizePixels)
// clang-format on

struct SimdKernels {
  int lanes;
  int panel;  // The most columns of a Product.
#define DETOPS_MEMBER(Name) Name##Fn* Name;
  DETOPS_FOR_EACH_SIMD_KERNEL(DETOPS_MEMBER)
#undef DETOPS_MEMBER
};

// The widest set that this processor has, or the one that the environment variable ORT_DETOPS_ISA names.
const SimdKernels& Simd();

}  // namespace detops::cpu
