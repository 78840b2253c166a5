// Registers the CUDA kernels as if they were the CPU's, with copies to the device and back around each.
//
// So any build of ONNX Runtime can run every test on a GPU, and a test can time a kernel or capture it.
#include <chrono>

#include "cuda/execute.h"
#include "ort/custom_op.h"

// Mirrored by `Controls` in tests/support/bridge.py.
struct BridgeControls {
  int32_t captures;  // Set to run each op as a CUDA graph.
  int32_t repeats;   // Set to run each op this many more times, and to get the time that one took.
  double seconds;
  int64_t scratch_allocations;
};
extern "C" {
__attribute__((visibility("default"))) BridgeControls bridge_controls;
}

namespace detops::ort {
namespace {

using DeviceMemory = std::unique_ptr<void, cudaError_t (*)(void*)>;

DeviceMemory Allocated(size_t bytes) {
  void* data = nullptr;
  if (bytes > 0) cuda::Check(cudaMalloc(&data, bytes));
  return {data, cudaFree};
}

class PlainAllocator final : public cuda::DeviceAllocator {
 public:
  void* Allocate(size_t bytes) override {
    ++bridge_controls.scratch_allocations;
    return Allocated(bytes).release();
  }
  void Free(void* data) override { cudaFree(data); }
};

// The device's side of one run.
class Mirror final : public OutputAllocator {
 public:
  Mirror(Call& call, cudaStream_t stream) : call_(call), stream_(stream) {}

  void MoveToDevice(Tensor& tensor) {
    const size_t bytes = tensor.size() * SizeOf(tensor.dtype);
    void* data = inputs_.emplace_back(Allocated(bytes)).get();
    if (data) cuda::Check(cudaMemcpyAsync(data, tensor.data, bytes, cudaMemcpyHostToDevice, stream_));
    tensor.data = data;
  }

  int count() const override { return call_.count(); }

  void* Allocate(int index, DType dtype, const Shape& shape) override {
    if (!outputs_.count(index)) {
      void* host = call_.Allocate(index, dtype, shape);
      const size_t bytes = host ? CheckedElementCount(shape, "") * SizeOf(dtype) : 0;
      outputs_.emplace(index, Output{host, Allocated(bytes), bytes});
    }
    return outputs_.at(index).device.get();
  }

  void CopyOutputsBack() const {
    for (const auto& [index, out] : outputs_) {
      if (out.device) {
        cuda::Check(cudaMemcpyAsync(out.host, out.device.get(), out.bytes, cudaMemcpyDeviceToHost, stream_));
      }
    }
    cuda::Check(cudaStreamSynchronize(stream_));
  }

 private:
  struct Output {
    void* host;
    DeviceMemory device;
    size_t bytes;
  };

  Call& call_;
  cudaStream_t stream_;
  std::vector<DeviceMemory> inputs_;
  std::map<int, Output> outputs_;
};

void RunAsGraph(cudaStream_t stream, const std::function<void()>& run) {
  cuda::Check(
      cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));  // Outputs are allocated meanwhile.
  std::exception_ptr failure;
  try {
    run();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t graph;
  cuda::Check(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable;
  cuda::Check(cudaGraphInstantiate(&executable, graph, 0));
  // The second launch starts from what the first left in scratch memory.
  for (int launch = 0; launch < 2 && !failure; ++launch) cuda::Check(cudaGraphLaunch(executable, stream));
  cuda::Check(cudaStreamSynchronize(stream));
  cuda::Check(cudaGraphExecDestroy(executable));
  cuda::Check(cudaGraphDestroy(graph));
  if (failure) std::rethrow_exception(failure);
}

double SecondsEach(cudaStream_t stream, int repeats, const std::function<void()>& run) {
  cuda::Check(cudaStreamSynchronize(stream));
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) run();
  cuda::Check(cudaStreamSynchronize(stream));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

class Bridge : public Kernel {
 public:
  Bridge(bool (*reads_on_host)(size_t), bool has_constant_weight)
      : reads_on_host_(reads_on_host), scratch_(std::make_unique<PlainAllocator>(), has_constant_weight) {
    cuda::Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  }
  ~Bridge() override { cudaStreamDestroy(stream_); }

  void Compute(Call& call) const override {
    Mirror mirror(call, stream_);
    std::vector<Tensor> inputs = call.Inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!reads_on_host_(i)) mirror.MoveToDevice(inputs[i]);
    }
    const auto run = [&] { Execute(inputs, mirror, stream_, scratch_); };
    if (bridge_controls.captures) {
      RunAsGraph(stream_, run);
    } else {
      run();
    }
    if (bridge_controls.repeats > 0) {
      bridge_controls.seconds = SecondsEach(stream_, bridge_controls.repeats, run);
    }
    mirror.CopyOutputsBack();
  }

 private:
  virtual void Execute(const std::vector<Tensor>& inputs, Mirror& mirror, cudaStream_t stream,
                       cuda::ScratchPool& scratch) const = 0;

  bool (*reads_on_host_)(size_t);
  cudaStream_t stream_ = nullptr;
  mutable cuda::ScratchPool scratch_;
};

template <class Op>
class BridgeFor final : public Bridge {
 public:
  explicit BridgeFor(const AttrSource& source)
      : Bridge(cuda::ReadsOnHost<Op>, HasConstantWeights(Op::Spec(), source)), attrs_(source) {}
  static std::unique_ptr<Kernel> Create(const AttrSource& source) {
    return std::make_unique<BridgeFor>(source);
  }

 private:
  void Execute(const std::vector<Tensor>& inputs, Mirror& mirror, cudaStream_t stream,
               cuda::ScratchPool& scratch) const override {
    cuda::Execute<Op>(attrs_, inputs, mirror, stream, scratch);
  }

  const typename Op::Attrs attrs_;
};

}  // namespace

std::vector<KernelDefinition> CpuKernels() {
  std::vector<KernelDefinition> kernels;
  cuda::ForEachOp([&](auto op) {
    kernels.push_back({&decltype(op)::Spec(), "CPUExecutionProvider", BridgeFor<decltype(op)>::Create});
  });
  return kernels;
}

}  // namespace detops::ort
