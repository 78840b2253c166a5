// A dense convolution without a transform.
//
// It is a matrix product: a row for each output pixel, holding what it reads, times a column for each filter.
// With a 1 x 1 kernel the input is that matrix already.
#include "cpu/convolution.h"

namespace detops::cpu {
namespace {

bool IsPointwise(const ConvShape& shape) {
  return shape.kernel_height == 1 && shape.kernel_width == 1 && shape.stride_y == 1 && shape.stride_x == 1 &&
         shape.out_height == shape.height && shape.out_width == shape.width;
}

// Pixels a multiple of 2 KB apart evict each other from the first-level cache, so a copy of them is faster.
bool HasCrowdedPixels(const ConvShape& shape) { return shape.channels % 512 == 0; }

void ConvolveByPatches(const Convolution& conv, const DenseFilters& filters, Context& context) {
  const ConvShape& shape = conv.shape;
  const Panels& panels = filters.panels();
  const size_t depth = filters.depth(), stride = SpreadStride(depth + kBlock);
  const int64_t pixels = shape.images * shape.out_height * shape.out_width;
  const auto convolve = [&](int64_t first, size_t count) {
    const Epilogue epilogue = conv.epilogue.At(first, 0);
    Span next{};
    if (IsPointwise(shape)) {
      next = {conv.x + (first + count) * depth, Min<size_t>(count, pixels - first - count) * depth};
    }
    if (IsPointwise(shape) && !HasCrowdedPixels(shape)) {
      return filters.Apply({conv.x + first * depth, count, depth, depth}, epilogue, 0, next);
    }
    const Buffer<float> patches(count * stride);
    context.ParallelRanges(count, depth, [&](int64_t begin, int64_t end) {
      Simd().GatherPatches(shape, conv.x, first + begin, end - begin, &patches[begin * stride], stride);
    });
    filters.Apply({patches.data(), count, stride, depth}, epilogue, 0, next);
  };
  ForEachBand(pixels, filters.BandPixels(), panels.rows_at_once(), panels, context, convolve);
}

// Patches would copy each input several times. Along one padded row of outputs, they are evenly spaced
// windows of the input, so that the product can read them from a plain copy.
bool SuitsPaddedRows(const ConvShape& shape) {
  constexpr int64_t kDeepest = 1200, kFewestPixels = 16;
  return shape.kernel_height > shape.stride_y && shape.kernel_width > shape.stride_x &&
         shape.out_width >= kFewestPixels &&
         shape.kernel_height * shape.kernel_width * shape.channels <= kDeepest;
}

void ConvolvePaddedRows(const Convolution& conv, const DenseFilters& filters, int64_t image, int64_t first,
                        int64_t count) {
  const ConvShape& shape = conv.shape;
  const int64_t top = first * shape.stride_y - shape.top,
                rows = (count - 1) * shape.stride_y + shape.kernel_height;
  const int64_t length = ((shape.out_width - 1) * shape.stride_x + shape.kernel_width) * shape.channels;
  const int64_t row_stride = SpreadStride(length), map_row = shape.width * shape.channels;
  const int64_t before = Min(shape.left * shape.channels, length);
  const float* map = conv.x + image * shape.height * map_row;
  const Buffer<float> padded(rows * row_stride);
  for (int64_t row = 0, copied = 0; row < count; ++row) {
    for (; copied < row * shape.stride_y + shape.kernel_height; ++copied) {
      float *line = &padded[copied * row_stride], *rest = line;
      if (const int64_t y = top + copied; y >= 0 && y < shape.height) {
        rest = std::copy_n(map + y * map_row, Min(map_row, length - before), std::fill_n(line, before, 0.0f));
      }
      std::fill(rest, line + length, 0.0f);
    }
    Matrix patches{};
    patches.first = &padded[row * shape.stride_y * row_stride];
    patches.rows = shape.out_width;
    patches.stride = shape.stride_x * shape.channels;
    patches.depth = shape.kernel_width * shape.channels;
    patches.runs = shape.kernel_height;
    patches.run_stride = row_stride;
    const int64_t next = Clamp<int64_t>(top + copied, 0, shape.height);
    const Span ahead{map + next * map_row,
                     static_cast<size_t>(Min(shape.stride_y, shape.height - next) * map_row)};
    filters.Apply(patches, conv.epilogue.At((image * shape.out_height + first + row) * shape.out_width, 0), 0,
                  ahead);
  }
}

}  // namespace

void ConvolveDirectly(const Convolution& conv, Context& context) {
  const ConvShape& shape = conv.shape;
  const DenseFilters filters(conv.weight, 1, context);
  if (!SuitsPaddedRows(shape)) return ConvolveByPatches(conv, filters, context);
  constexpr int64_t kFewestRows = 4;  // Neighbouring bands both copy the rows between them.
  const int64_t band_rows = Max(kFewestRows, filters.BandPixels() / shape.out_width);
  ForEachBand(shape.images * shape.out_height, band_rows, 1, filters.panels(), context,
              [&](int64_t first, int64_t count) {
                ForEachImage(first, count, shape.out_height, [&](int64_t image, int64_t row, int64_t rows) {
                  ConvolvePaddedRows(conv, filters, image, row, rows);
                });
              });
}

}  // namespace detops::cpu
