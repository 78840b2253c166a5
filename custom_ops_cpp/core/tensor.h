// A view of a tensor that the runtime owns, on any device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace detops {

enum class DType { kAbsent, kFloat32, kFloat16, kInt32, kInt64, kUint8, kOther };

const char* NameOf(DType dtype);
size_t SizeOf(DType dtype);

using Shape = std::vector<int64_t>;

// Throws if the shape is past kMaxElements.
int64_t CheckedElementCount(const Shape& shape, const std::string& name);

struct Tensor {
  const void* data = nullptr;
  DType dtype = DType::kAbsent;
  Shape shape;
  std::string name;                         // For messages.
  const char* other_type = "another type";  // What kOther stands for, for messages.

  bool given() const { return dtype != DType::kAbsent; }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t dim(int axis) const { return shape[axis]; }
  int64_t size() const;
  // Null for an absent tensor.
  const float* floats() const { return static_cast<const float*>(data); }
};

// Where a kernel gets its outputs.
class OutputAllocator {
 public:
  virtual ~OutputAllocator() = default;
  virtual int count() const = 0;
  // Null if the node leaves this output out.
  virtual void* Allocate(int index, DType dtype, const Shape& shape) = 0;
};

}  // namespace detops
