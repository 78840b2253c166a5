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
  Winograd(const Convolution& conv, int side, Context& context)
      : conv_(conv),
        shape_(conv.shape),
        context_(context),
        panels_(shape_.filters),
        side_(side),
        points_((side + 2) * (side + 2)),
        tiles_down_(CeilDiv(shape_.out_height, side)),
        tiles_across_(CeilDiv(shape_.out_width, side)),
        tile_stride_(RoundUp(shape_.channels, kBlock)),
        matrix_size_(shape_.channels * panels_.width()),
        zeros_(shape_.channels) {}

  void Run() const {
    const PackedWeights weights = context_.weights().Get(
        conv_.weight, side_ == 4 ? kLargeTileForm : kSmallTileForm, [&] { return Pack(); });
    const int64_t tiles = shape_.images * tiles_down_ * tiles_across_;
    ForEachBand(tiles, BandTiles(), panels_, context_, [&](int64_t first, int64_t count) {
      const Buffer<float> inputs(points_ * PointStride(count, tile_stride_));
      context_.ParallelRanges(count, points_ * tile_stride_, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          TransformTile(first + i, &inputs[i * tile_stride_], PointStride(count, tile_stride_));
        }
      });
      context_.ParallelFor(panels_.count(), [&](int64_t panel) {
        ConvolvePanel(inputs.data(), weights->data() + panel * points_ * matrix_size_, panel, first, count);
      });
    });
  }

 private:
  struct Place {
    int64_t image, row, column;  // Of a tile's first output.
  };

  Place PlaceOf(int64_t tile) const {
    const int64_t line = tile / tiles_across_;
    return {line / tiles_down_, line % tiles_down_ * side_, tile % tiles_across_ * side_};
  }

  // An odd number of cache lines, so that a tile's points don't compete for one set of the cache.
  static int64_t PointStride(int64_t tiles, int64_t stride) {
    return (CeilDiv(tiles * stride, kBlock) | 1) * kBlock;
  }

  // Weights that leave the second-level cache need more tiles to hide their fetching.
  int64_t BandTiles() const {
    constexpr int64_t kCachedFloats = 1 << 17;
    return panels_.count() * points_ * matrix_size_ <= kCachedFloats ? 12 : 48;
  }

  // Writes [panel][point][channel][filter].
  Buffer<float> Pack() const {
    Buffer<float> packed(panels_.count() * points_ * matrix_size_);
    context_.ParallelFor(panels_.count(), [&](int64_t panel) {
      const Buffer<float> taps(9 * matrix_size_);
      PackPanel(conv_.weight, panels_.First(panel), panels_.Filters(panel), panels_.width(), taps.data());
      simd_.FilterToPoints(side_, taps.data(), matrix_size_, &packed[panel * points_ * matrix_size_]);
    });
    return packed;
  }

  void TransformTile(int64_t tile, float* points, int64_t point_stride) const {
    const Place place = PlaceOf(tile);
    const float* pixels[6 * 6];
    const float** pixel = pixels;
    const int64_t top = place.row - shape_.top, left = place.column - shape_.left;
    for (int64_t y = top; y < top + side_ + 2; ++y) {
      for (int64_t x = left; x < left + side_ + 2; ++x) {
        const bool is_inside = y >= 0 && y < shape_.height && x >= 0 && x < shape_.width;
        *pixel++ = is_inside
                       ? conv_.x + ((place.image * shape_.height + y) * shape_.width + x) * shape_.channels
                       : zeros_.data();
      }
    }
    simd_.TileToPoints(side_, pixels, shape_.channels, points, point_stride);
  }

  void ConvolvePanel(const float* inputs, const float* weights, int64_t panel, int64_t first,
                     int64_t count) const {
    const int64_t point_stride = PointStride(count, panels_.width());
    const Buffer<float> sums(points_ * point_stride);
    Product product{};
    product.left_stride = tile_stride_;
    product.right_stride = product.sums_stride = panels_.width();
    product.rows = count;
    product.depth = shape_.channels;
    product.columns = panels_.Filters(panel);
    for (int point = 0; point < points_; ++point) {
      product.left = inputs + point * PointStride(count, tile_stride_);
      product.right = weights + point * matrix_size_;
      product.next_right = product.right + matrix_size_;
      product.sums = &sums[point * point_stride];
      simd_.Multiply(product);
    }
    for (int64_t i = 0; i < count; ++i) {
      const Place place = PlaceOf(first + i);
      const int64_t pixel = (place.image * shape_.out_height + place.row) * shape_.out_width + place.column;
      simd_.PointsToTile(side_, &sums[i * panels_.width()], point_stride, product.columns,
                         Min<int64_t>(side_, shape_.out_height - place.row),
                         Min<int64_t>(side_, shape_.out_width - place.column), shape_.out_width,
                         conv_.epilogue.At(pixel, panels_.First(panel)));
    }
  }

  const SimdKernels& simd_ = Simd();
  const Convolution& conv_;
  const ConvShape& shape_;
  Context& context_;
  const Panels panels_;
  const int side_, points_;
  const int64_t tiles_down_, tiles_across_;
  const int64_t tile_stride_;       // Between tiles, within a point of the inputs.
  const int64_t matrix_size_;       // The weights of one point and panel.
  const std::vector<float> zeros_;  // A pixel of padding.
};

}  // namespace

void ConvolveByWinograd(const Convolution& conv, int side, Context& context) {
  Winograd(conv, side, context).Run();
}

}  // namespace detops::cpu
