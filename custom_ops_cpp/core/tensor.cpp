#include "core/tensor.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"

namespace detops {

const char* NameOf(DType dtype) {
  constexpr const char* kNames[] = {"nothing", "float32", "float16", "int32",
                                    "int64",   "uint8",   "float64", "another type"};
  return kNames[static_cast<int>(dtype)];
}

size_t SizeOf(DType dtype) {
  constexpr size_t kSizes[] = {0, 4, 2, 4, 8, 1, 8, 0};
  return kSizes[static_cast<int>(dtype)];
}

int64_t CheckedElementCount(const Shape& shape, const std::string& name) {
  double bound = 1;
  for (const int64_t dim : shape) bound *= static_cast<double>(std::max<int64_t>(dim, 1));
  if (bound > kMaxElements) {
    Refuse(name, " of shape ", ListText(shape), " is past the limit of ", kMaxElements, " elements");
  }
  return std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : static_cast<int64_t>(bound);
}

int64_t Tensor::size() const {
  int64_t count = given() ? 1 : 0;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

void Tensor::ThrowMisread(DType read_as) const {
  throw std::logic_error(
      Text("the kernel reads ", name, " as ", NameOf(read_as), ", but it holds ", NameOf(dtype)));
}

}  // namespace detops
