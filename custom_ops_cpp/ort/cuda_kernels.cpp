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

// Concurrent runs of a session have a stream each.
class ScratchByStream {
 public:
  cuda::ScratchPool& Of(cudaStream_t stream, OrtKernelContext* context) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<cuda::ScratchPool>& pool = pools_[stream];
    if (!pool) pool = std::make_unique<cuda::ScratchPool>(std::make_unique<RuntimeAllocator>(context));
    return *pool;
  }

 private:
  std::mutex mutex_;
  std::map<cudaStream_t, std::unique_ptr<cuda::ScratchPool>> pools_;
};

template <class Op>
class CudaKernel final : public Kernel {
 public:
  explicit CudaKernel(const AttrSource& source) : attrs_(source) {}
  static std::unique_ptr<Kernel> Create(const AttrSource& source) {
    return std::make_unique<CudaKernel>(source);
  }

  void Compute(Call& call) const override {
    void* handle;
    Check(Api().KernelContext_GetGPUComputeStream(call.context(), &handle));
    const auto stream = static_cast<cudaStream_t>(handle);
    cuda::Execute<Op>(attrs_, call.Inputs(), call, stream, scratch_.Of(stream, call.context()));
  }

 private:
  const typename Op::Attrs attrs_;
  mutable ScratchByStream scratch_;
};

}  // namespace

std::vector<KernelDefinition> CudaKernels() {
  std::vector<KernelDefinition> kernels;
  cuda::ForEachOp([&](auto op) {
    using Op = decltype(op);
    kernels.push_back({&Op::Spec(), "CUDAExecutionProvider", CudaKernel<Op>::Create, cuda::ReadsOnHost<Op>});
  });
  return kernels;
}

const char* CudaProblem() {
  const cudaError_t error = cuda::ProbeDevice();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace detops::ort
