// Which rows of a tensor belong to each image, worked out and checked on the device.
#pragma once

#include "cuda/launch.cuh"

namespace detops::cuda {

struct Rows {
  int images, total;
  const int32_t* offsets;  // One more than there are images. If null, each image has as many rows.
  int most;                // No image has more.

  static Rows Even(int64_t images, int64_t each) {
    return {static_cast<int>(images), static_cast<int>(images * each), nullptr, static_cast<int>(each)};
  }

  __device__ int begin(int image) const { return offsets ? offsets[image] : image * most; }
  __device__ int size(int image) const { return offsets ? offsets[image + 1] - offsets[image] : most; }
  __device__ int ImageOf(int row) const {
    if (!offsets) return row / most;
    int low = 0;
    for (int high = images; high - low > 1;) {
      const int middle = low + (high - low) / 2;
      if (offsets[middle] <= row) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

// As core's Ragged. Bad counts are a fault, and still give every row exactly one image.
Rows RowsOf(Context& context, const Tensor& rows, const Tensor& counts, int64_t images);
Rows RowsOf(Context& context, const Tensor& rows, const Tensor& counts);

// For rows that are padded. Only the first `counts` of each image are real.
Rows PaddedRowsOf(Context& context, const Tensor& rows, const Tensor& counts);

// The running sums of `count` sizes, from 0 to the total.
const int32_t* OffsetsOf(Context& context, const int32_t* sizes, int count);

// The rows of an output whose size depends on the data. This is where such an op waits for the device.
Rows PackedRows(Context& context, const int32_t* sizes, int count);

// A value outside [low, high] is a fault. `range` says what the values should be.
void CheckIndices(Context& context, const Tensor& indices, int64_t low, int64_t high, const char* range);

// For the pooling ops, which take either counts or batch indices.
struct BoxImages {
  Rows rows;
  Indices batch_indices;

  // The image of a box, or -1 for a bad index.
  __device__ int Of(int row) const {
    if (!batch_indices.given()) return rows.ImageOf(row);
    const int64_t image = batch_indices[row];
    return image >= 0 && image < rows.images ? static_cast<int>(image) : -1;
  }
};

// Finds the image of each box. It reports faults at once, so that the host need not wait for the pooling
// itself.
BoxImages ImagesOf(Context& context, const Tensor& boxes, const Tensor& counts, const Tensor& batch_indices,
                   int64_t images);

}  // namespace detops::cuda
