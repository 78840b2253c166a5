// Reads and checks counts and indices that lie in host memory.
#pragma once

#include "core/tensor.h"

namespace detops {

int64_t IndexAt(const Tensor& indices, int64_t position);

// The values as int32. Throws if one is outside [low, high]; `range` says what they should be.
std::vector<int32_t> CheckedIndices(const Tensor& indices, int64_t low, int64_t high, const char* range);

[[noreturn]] void RefuseIndex(const Tensor& indices, int64_t position, int64_t value, int64_t low,
                              int64_t high, const char* range);

// Which rows of a ragged tensor belong to each image.
class Ragged {
 public:
  // Without `counts`, all rows belong to one image.
  Ragged(const Tensor& rows, const Tensor& counts);
  // For ops where another input has already said how many images there are.
  Ragged(const Tensor& rows, const Tensor& counts, int64_t images);

  // For rows that are padded: each image has as many, of which the first `counts` are real.
  static int64_t PaddedLength(const Tensor& rows, const Tensor& counts);

  int64_t images() const { return static_cast<int64_t>(offsets_.size()) - 1; }
  int64_t begin(int64_t image) const { return offsets_[image]; }
  int64_t end(int64_t image) const { return offsets_[image + 1]; }
  int64_t size(int64_t image) const { return end(image) - begin(image); }
  std::vector<int32_t> ImageOfEachRow() const;

 private:
  std::vector<int64_t> offsets_;
};

// For the pooling ops, which take either counts or batch indices.
std::vector<int32_t> ImageOfEachBox(const Tensor& boxes, const Tensor& counts, const Tensor& batch_indices,
                                    int64_t images);

}  // namespace detops
