// ChannelsLastConv by Winograd's transform.
//
// A tile of 4 x 4 outputs reads 6 x 6 inputs. Inputs and filters are transformed to 36 "points", where the
// convolution is one matrix product for each point: 36 multiplications for each channel and filter in place
// of 144. Tiles go through in bands, whose points stay in the cache while the weights stream past.
#include "cpu/convolution.h"

namespace detops::cpu {
namespace {

class Winograd {
 public:
  Winograd(const Convolution& conv, Tiling tiling, Context& context)
      : conv_(conv),
        shape_(conv.shape),
        context_(context),
        panels_(shape_.filters),
        tiling_(tiling),
        sides_(SidesOf(tiling)),
        points_(sides_.points * sides_.points),
        tiles_down_(CeilDiv(shape_.out_height, sides_.outputs)),
        tiles_across_(CeilDiv(shape_.out_width, sides_.outputs)),
        tiles_(shape_.images * tiles_down_ * tiles_across_),
        tile_stride_(SpreadStride(shape_.channels)),
        filter_size_(sides_.filter_points * sides_.filter_points * shape_.channels),
        zeros_(shape_.channels) {}

  void Run() const {
    const int form = kFirstWinogradForm + static_cast<int>(tiling_);
    const PackedWeights weights = context_.weights().Get(conv_.weight, {form}, [&] { return Pack(); });
    // Weights that are far larger than the second-level cache need more tiles to hide their fetching.
    const int64_t band_tiles = HasFewWeights() ? 24 : 48;
    ForEachBand(tiles_, band_tiles, panels_.rows_at_once(), panels_, context_,
                [&](int64_t first, int64_t count) {
                  const int64_t point_stride = PointStride(count, tile_stride_);
                  const Buffer<float> inputs(points_ * point_stride);
                  context_.ParallelRanges(count, points_ * tile_stride_, [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i)
                      TransformTile(first + i, &inputs[i * tile_stride_], point_stride);
                  });
                  context_.ParallelFor(panels_.count(), [&](int64_t panel) {
                    ConvolvePanel(inputs.data(), weights->data() + panels_.First(panel) * filter_size_, panel,
                                  first, count);
                  });
                });
  }

 private:
  struct Place {
    int64_t image, row, column;
  };

  Place FirstOutput(int64_t tile) const {
    const int64_t line = tile / tiles_across_;
    return {line / tiles_down_, line % tiles_down_ * sides_.outputs, tile % tiles_across_ * sides_.outputs};
  }

  // It may lie in the padding.
  Place FirstInput(int64_t tile) const {
    const Place out = FirstOutput(tile);
    return {out.image, out.row * shape_.stride_y - shape_.top, out.column * shape_.stride_x - shape_.left};
  }

  static int64_t PointStride(int64_t tiles, int64_t stride) { return SpreadStride(tiles * stride); }

  bool HasFewWeights() const {
    constexpr int64_t kFewWeights = 5 << 16;
    return panels_.padded_filters() * filter_size_ <= kFewWeights;
  }

  // Which of a panel's matrices holds a point's weights. The last point of a filter's line serves the rest of
  // a tile's.
  int64_t MatrixOf(int point) const {
    const int last = sides_.filter_points - 1;
    return Min(point / sides_.points, last) * sides_.filter_points + Min(point % sides_.points, last);
  }

  // Writes [panel][point][channel][filter].
  Buffer<float> Pack() const {
    Buffer<float> packed = AllocateWeights(panels_.padded_filters() * filter_size_);
    context_.ParallelFor(panels_.count(), [&](int64_t panel) {
      const int64_t matrix_size = shape_.channels * panels_.Width(panel);
      const Buffer<float> taps(9 * matrix_size);
      PackPanel(conv_.weight, panels_.First(panel), panels_.Filters(panel), taps.data());
      simd_.FilterToPoints(tiling_, taps.data(), matrix_size, &packed[panels_.First(panel) * filter_size_]);
    });
    return packed;
  }

  void TransformTile(int64_t tile, float* points, int64_t point_stride) const {
    const Place first = FirstInput(tile);
    const float* image = conv_.x + first.image * shape_.height * shape_.width * shape_.channels;
    const float* pixels[kMostPoints];
    const float** pixel = pixels;
    for (int64_t y = first.row; y < first.row + sides_.points; ++y) {
      for (int64_t x = first.column; x < first.column + sides_.points; ++x) {
        const bool is_inside = y >= 0 && y < shape_.height && x >= 0 && x < shape_.width;
        *pixel++ = is_inside ? image + (y * shape_.width + x) * shape_.channels : zeros_.data();
      }
    }
    simd_.TileToPoints(tiling_, pixels, shape_.channels, points, point_stride);
  }

  // The memory that some tiles read and write, as far as there are such tiles.
  std::vector<Span> SpansOf(int64_t first, int64_t count) const {
    std::vector<Span> spans;
    const auto add = [&](const float* map, int64_t height, int64_t width, int64_t depth, Place corner,
                         int64_t rows, int64_t columns) {
      const int64_t left = Max<int64_t>(corner.column, 0), right = Min(corner.column + columns, width);
      if (!map || left >= right) return;
      for (int64_t y = Max<int64_t>(corner.row, 0); y < Min(corner.row + rows, height); ++y) {
        const float* start = map + ((corner.image * height + y) * width + left) * depth;
        spans.push_back({start, static_cast<size_t>((right - left) * depth)});
      }
    };
    const float* const outputs[] = {conv_.epilogue.residual, conv_.epilogue.out};
    for (int64_t tile = first, end = Min(first + count, tiles_), run; tile < end; tile += run) {
      run = Min(end - tile, tiles_across_ - tile % tiles_across_);
      const int64_t columns = (run - 1) * sides_.outputs * shape_.stride_x + sides_.points;
      add(conv_.x, shape_.height, shape_.width, shape_.channels, FirstInput(tile), sides_.points, columns);
      for (const float* map : outputs) {
        add(map, shape_.out_height, shape_.out_width, shape_.filters, FirstOutput(tile), sides_.outputs,
            run * sides_.outputs);
      }
    }
    return spans;
  }

  void ConvolvePanel(const float* inputs, const float* weights, int64_t panel, int64_t first,
                     int64_t count) const {
    // With few weights it is the maps that take long to fetch. Each panel fetches a share of the next band's.
    const int64_t share = HasFewWeights() ? CeilDiv(count, panels_.count()) : 0;
    std::vector<Span> spans = SpansOf(first + count + panel * share, share);
    FetchQueue queue = QueueOf(spans, points_ * CeilDiv(count, panels_.rows_at_once()));

    const int64_t width = panels_.Width(panel), matrix_size = shape_.channels * width;
    const int64_t point_stride = PointStride(count, width);
    const Buffer<float> sums(points_ * point_stride);
    Product product{};
    product.left.rows = count;
    product.left.stride = tile_stride_;
    product.left.depth = shape_.channels;
    product.columns = panels_.Filters(panel);
    product.queue = &queue;
    for (int point = 0; point < points_; ++point) {
      product.left.first = inputs + point * PointStride(count, tile_stride_);
      product.right = weights + MatrixOf(point) * matrix_size;
      product.next_right =
          weights + (point + 1 < points_ ? MatrixOf(point + 1) : MatrixOf(point) + 1) * matrix_size;
      product.sums = &sums[point * point_stride];
      simd_.Multiply(product);
    }
    for (int64_t i = 0; i < count; ++i) {
      const Place place = FirstOutput(first + i);
      const int64_t pixel = (place.image * shape_.out_height + place.row) * shape_.out_width + place.column;
      simd_.PointsToTile(tiling_, &sums[i * width], point_stride, product.columns,
                         Min<int64_t>(sides_.outputs, shape_.out_height - place.row),
                         Min<int64_t>(sides_.outputs, shape_.out_width - place.column), shape_.out_width,
                         conv_.epilogue.At(pixel, panels_.First(panel)));
    }
  }

  // Spreads the spans over as many passes.
  static FetchQueue QueueOf(std::vector<Span>& spans, int64_t passes) {
    int64_t floats = 0;
    for (const Span& span : spans) floats += span.count;
    const size_t step = RoundUp(CeilDiv(floats, passes), kBlock);
    return {spans.data(), spans.data() + spans.size(), step};
  }

  const SimdKernels& simd_ = Simd();
  const Convolution& conv_;
  const ConvShape& shape_;
  Context& context_;
  const Panels panels_;
  const Tiling tiling_;
  const TileSides sides_;
  const int points_;
  const int64_t tiles_down_, tiles_across_, tiles_;
  const int64_t tile_stride_;       // Between tiles, within a point of the inputs.
  const int64_t filter_size_;       // The weights of one filter, at all points.
  const std::vector<float> zeros_;  // A pixel of padding.
};

}  // namespace

void ConvolveByWinograd(const Convolution& conv, Tiling tiling, Context& context) {
  Winograd(conv, tiling, context).Run();
}

}  // namespace detops::cpu
