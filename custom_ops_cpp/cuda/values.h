// Tensors as a kernel sees them. The element type is a flag that all threads share: that costs next to
// nothing, and spares a kernel for each combination of types.
#pragma once

#include <cuda_runtime.h>

#include "core/boxes.h"
#include "core/half.h"
#include "core/tensor.h"

namespace detops::cuda {

__device__ inline float Widen(float value) { return value; }

__device__ inline float Widen(uint16_t half) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
#else
  return HalfToFloat(half);
#endif
}

__device__ inline uint16_t Narrow(float value) {
#ifdef __CUDA_ARCH__
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
#else
  return FloatToHalf(value);
#endif
}

// A float32 or float16 input. No tensor has more elements than an int can count.
struct Floats {
  const void* data = nullptr;
  bool half = false;

  Floats() = default;
  explicit Floats(const Tensor& tensor) : data(tensor.data), half(tensor.dtype == DType::kFloat16) {}

  __device__ bool given() const { return data != nullptr; }
  __device__ float operator[](int i) const {
    return half ? Widen(static_cast<const uint16_t*>(data)[i]) : static_cast<const float*>(data)[i];
  }
  __device__ Box Strided(int first, int stride) const {
    return {(*this)[first], (*this)[first + stride], (*this)[first + 2 * stride],
            (*this)[first + 3 * stride]};
  }
  __device__ Box BoxAt(int row) const { return Strided(4 * row, 1); }
};

struct FloatOutput {
  void* data;
  bool half;

  __device__ void Set(int i, float value) const {
    if (half) {
      static_cast<uint16_t*>(data)[i] = Narrow(value);
    } else {
      static_cast<float*>(data)[i] = value;
    }
  }
  __device__ void SetFour(int first, const Box& box) const {
    Set(first, box.x1);
    Set(first + 1, box.y1);
    Set(first + 2, box.x2);
    Set(first + 3, box.y2);
  }
  __device__ void SetBox(int row, const Box& box) const { SetFour(4 * row, box); }
};

// An int32 or int64 input.
struct Indices {
  const void* data = nullptr;
  bool wide = false;

  Indices() = default;
  explicit Indices(const Tensor& tensor) : data(tensor.data), wide(tensor.dtype == DType::kInt64) {}
  explicit Indices(const int32_t* values) : data(values) {}

  __device__ bool given() const { return data != nullptr; }
  __device__ int64_t operator[](int i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

// The factors of box deltas, which may come for each prior, once for all, or not at all.
struct DeltaFactors {
  Floats each;
  Box all{1, 1, 1, 1};

  DeltaFactors() = default;
  explicit DeltaFactors(const Tensor& for_each, const std::vector<float>& for_all = {}) : each(for_each) {
    if (!for_all.empty()) all = LoadBox(for_all.data());
  }
  __device__ Box Of(int prior) const { return each.given() ? each.BoxAt(prior) : all; }
};

// In scratch memory, where one instruction can load it.
struct alignas(16) AlignedBox {
  Box box;
};

// One element of a float32 or float16 tensor that lies in host memory.
inline float FloatAt(const Tensor& tensor, int64_t position) {
  return tensor.dtype == DType::kFloat16 ? HalfToFloat(tensor.values<uint16_t>()[position])
                                         : tensor.floats()[position];
}

inline int Dim(const Tensor& tensor, int axis) { return static_cast<int>(tensor.dim(axis)); }

}  // namespace detops::cuda
