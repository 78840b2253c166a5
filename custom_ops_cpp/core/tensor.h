// A view of a tensor that the runtime owns, on any device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace detops {

enum class DType { kAbsent, kFloat32, kFloat16, kInt32, kInt64, kUint8, kFloat64, kOther };

const char* NameOf(DType dtype);
size_t SizeOf(DType dtype);

// A float16 is held as its bits, in a uint16_t.
template <class T>
constexpr DType DTypeOf() {
  if (std::is_same_v<T, float>) return DType::kFloat32;
  if (std::is_same_v<T, uint16_t>) return DType::kFloat16;
  if (std::is_same_v<T, int32_t>) return DType::kInt32;
  if (std::is_same_v<T, int64_t>) return DType::kInt64;
  if (std::is_same_v<T, uint8_t>) return DType::kUint8;
  if (std::is_same_v<T, double>) return DType::kFloat64;
  return DType::kOther;
}

using Shape = std::vector<int64_t>;

// The number of elements in a shape. Throws if it is past kMaxElements.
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

  // The elements, or null for an absent tensor. Throws if they are not of type T.
  template <class T>
  const T* values() const {
    if (dtype != DTypeOf<T>() && given()) ThrowMisread(DTypeOf<T>());
    return static_cast<const T*>(data);
  }
  const float* floats() const { return values<float>(); }

 private:
  [[noreturn]] void ThrowMisread(DType read_as) const;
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
