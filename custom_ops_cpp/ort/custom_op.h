// Presents a declared op to ONNX Runtime, for any device.
#pragma once

#include <memory>

#include "core/attributes.h"
#include "core/spec.h"
#include "ort/api.h"

namespace detops::ort {

// One run of one node.
class Call final : public OutputAllocator {
 public:
  explicit Call(OrtKernelContext* context) : context_(context) {}

  OrtKernelContext* context() const { return context_; }
  std::vector<Tensor> Inputs() const;
  int count() const override;
  void* Allocate(int index, DType dtype, const Shape& shape) override;

 private:
  OrtKernelContext* context_;
};

// Immutable, since one kernel serves concurrent runs.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void Compute(Call& call) const = 0;
};

struct KernelDefinition {
  const OpSpec* spec;
  const char* provider;
  std::unique_ptr<Kernel> (*create)(const AttrSource& attrs);
  // A device's kernel may ask for an input in host memory. The index is into `spec->inputs`.
  bool (*reads_on_host)(size_t input) = nullptr;
};

// An op for one leading type. The other inputs accept any type here, and are checked when the kernel runs,
// which gives a clearer message and spares an op for every combination.
class CustomOp final : public OrtCustomOp {
 public:
  CustomOp(const KernelDefinition& definition, DType leading_type);

 private:
  struct Formal {
    ONNXTensorElementDataType type;
    OrtCustomOpInputOutputCharacteristic characteristic;
    OrtMemType memory = OrtMemTypeDefault;
  };
  static const CustomOp& Self(const OrtCustomOp* op) { return *static_cast<const CustomOp*>(op); }
  void DeclareTensors(DType leading_type);

  KernelDefinition definition_;
  std::vector<Formal> inputs_, outputs_;
};

std::vector<KernelDefinition> CpuKernels();
std::vector<KernelDefinition> CudaKernels();

// Why the CUDA kernels can't run on the current device; null if they can.
const char* CudaProblem();

}  // namespace detops::ort
