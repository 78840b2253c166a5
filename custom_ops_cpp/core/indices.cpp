#include "core/indices.h"

#include <algorithm>

#include "core/error.h"

namespace detops {

int64_t IndexAt(const Tensor& indices, int64_t position) {
  return indices.dtype == DType::kInt64 ? indices.values<int64_t>()[position]
                                        : indices.values<int32_t>()[position];
}

void RefuseIndex(const Tensor& indices, int64_t position, int64_t value, int64_t low, int64_t high,
                 const char* range) {
  Refuse(indices.name, " must hold ", range, ", from ", low, " to ", high, "; got ", value, " at position ",
         position);
}

std::vector<int32_t> CheckedIndices(const Tensor& indices, int64_t low, int64_t high, const char* range) {
  std::vector<int32_t> values(indices.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t value = IndexAt(indices, i);
    if (value < low || value > high) RefuseIndex(indices, i, value, low, high, range);
    values[i] = static_cast<int32_t>(value);
  }
  return values;
}

Ragged::Ragged(const Tensor& rows, const Tensor& counts)
    : Ragged(rows, counts, counts.given() ? counts.size() : 1) {}

Ragged::Ragged(const Tensor& rows, const Tensor& counts, int64_t images) : offsets_(images + 1) {
  const int64_t total = rows.given() ? rows.dim(0) : 0;
  if (!counts.given()) {
    if (images != 1 && total > 0) {
      Refuse(counts.name, " is needed to share ", rows.name, " among ", images, " images");
    }
    offsets_.back() = total;
    return;
  }
  for (int64_t image = 0; image < images; ++image) {
    const int64_t count = IndexAt(counts, image);
    if (count < 0 || count > INT32_MAX) RefuseIndex(counts, image, count, 0, total, "numbers of rows");
    offsets_[image + 1] = offsets_[image] + count;
  }
  if (offsets_.back() != total) {
    Refuse(counts.name, " sums to ", offsets_.back(), " but ", rows.name, " has ", total, " rows");
  }
}

int64_t Ragged::PaddedLength(const Tensor& rows, const Tensor& counts) {
  const int64_t length = counts.size() > 0 ? rows.dim(0) / counts.size() : 0;
  if (length * counts.size() != rows.dim(0)) {
    Refuse("the ", rows.dim(0), " padded rows of ", rows.name, " can't be shared equally among the ",
           counts.size(), " images of ", counts.name);
  }
  return length;
}

std::vector<int32_t> Ragged::ImageOfEachRow() const {
  std::vector<int32_t> image_of(offsets_.back());
  for (int32_t image = 0; image < images(); ++image) {
    std::fill(image_of.begin() + begin(image), image_of.begin() + end(image), image);
  }
  return image_of;
}

std::vector<int32_t> ImageOfEachBox(const Tensor& boxes, const Tensor& counts, const Tensor& batch_indices,
                                    int64_t images) {
  if (batch_indices.given()) return CheckedIndices(batch_indices, 0, images - 1, "images");
  return Ragged(boxes, counts, images).ImageOfEachRow();
}

}  // namespace detops
