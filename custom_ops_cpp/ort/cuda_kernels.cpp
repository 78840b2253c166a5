// Binds the CUDA kernels to the runtime's stream and allocator.
#include "cuda/execute.h"
#include "ort/custom_op.h"

namespace detops::ort {
namespace {

class RuntimeAllocator final : public cuda::DeviceAllocator {
 public:
  explicit RuntimeAllocator(OrtKernelContext* context) {
    int device;
    cuda::Check(cudaGetDevice(&device));
    OrtMemoryInfo* memory;
    Check(Api().CreateMemoryInfo("Cuda", OrtArenaAllocator, device, OrtMemTypeDefault, &memory));
    OrtStatus* status = Api().KernelContext_GetAllocator(context, memory, &allocator_);
    Api().ReleaseMemoryInfo(memory);
    Check(status);
  }
  ~RuntimeAllocator() override { Api().ReleaseAllocator(allocator_); }

  void* Allocate(size_t bytes) override {
    void* data;
    Check(Api().AllocatorAlloc(allocator_, bytes, &data));
    if (!data) throw std::bad_alloc();
    return data;
  }
  void Free(void* data) override { Succeeded(Api().AllocatorFree(allocator_, data)); }

 private:
  OrtAllocator* allocator_ = nullptr;
};

template <class Op>
class CudaKernel final : public Kernel {
 public:
  explicit CudaKernel(const AttrSource& source)
      : attrs_(source), has_constant_weight_(HasConstantWeights(Op::Spec(), source)) {}
  static std::unique_ptr<Kernel> Create(const AttrSource& source) {
    return std::make_unique<CudaKernel>(source);
  }

  void Compute(Call& call) const override {
    void* stream;
    Check(Api().KernelContext_GetGPUComputeStream(call.context(), &stream));
    std::call_once(first_run_, [&] {
      scratch_.emplace(std::make_unique<RuntimeAllocator>(call.context()), has_constant_weight_);
    });
    cuda::Execute<Op>(attrs_, call.Inputs(), call, static_cast<cudaStream_t>(stream), *scratch_);
  }

 private:
  const typename Op::Attrs attrs_;
  const bool has_constant_weight_;
  mutable std::once_flag first_run_;  // Only a run can ask for the allocator.
  mutable std::optional<cuda::ScratchPool> scratch_;
};

// Without this, the runtime would quietly run every convolution on the CPU, between copies.
std::unique_ptr<Kernel> RefuseCpuTarget(const AttrSource&) {
  Refuse("the model was made with --target cpu, and runs only on the CPU; for CUDA, leave that out");
}

}  // namespace

std::vector<KernelDefinition> CudaKernels() {
  std::vector<KernelDefinition> kernels;
  cuda::ForEachOp([&](auto op) {
    using Op = decltype(op);
    kernels.push_back({&Op::Spec(), "CUDAExecutionProvider", CudaKernel<Op>::Create, cuda::ReadsOnHost<Op>});
  });
#define DETOPS_REFUSAL(Op) \
  if (cuda::kIsOfCpuTarget<Op>) kernels.push_back({&Op::Spec(), "CUDAExecutionProvider", RefuseCpuTarget});
  DETOPS_FOR_EACH_OP(DETOPS_REFUSAL)
#undef DETOPS_REFUSAL
  return kernels;
}

const char* CudaProblem() {
  const cudaError_t error = cuda::ProbeDevice();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace detops::ort
