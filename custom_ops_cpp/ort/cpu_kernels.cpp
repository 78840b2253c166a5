// Binds the CPU kernels to the runtime and its thread pool.
#include "cpu/execute.h"
#include "ort/custom_op.h"

namespace detops::ort {
namespace {

class RuntimePool final : public cpu::ThreadPool {
 public:
  explicit RuntimePool(OrtKernelContext* context) : context_(context) {}

  void Run(size_t count, void (*task)(void*, size_t), void* state) const override {
    Check(Api().KernelContext_ParallelFor(context_, task, count, 0, state));
  }

 private:
  OrtKernelContext* context_;
};

template <class Op>
class CpuKernel final : public Kernel {
 public:
  explicit CpuKernel(const AttrSource& source) : attrs_(source), weights_(Op::Spec(), source) {}
  static std::unique_ptr<Kernel> Create(const AttrSource& source) {
    return std::make_unique<CpuKernel>(source);
  }

  void Compute(Call& call) const override {
    cpu::Execute<Op>(attrs_, call.Inputs(), call, RuntimePool(call.context()), weights_);
  }

 private:
  const typename Op::Attrs attrs_;
  const cpu::WeightCache weights_;
};

}  // namespace

std::vector<KernelDefinition> CpuKernels() {
  cpu::Simd();  // A bad ORT_DETOPS_ISA fails the loading, not a later run.
#define DETOPS_DEFINITION(Op) {&Op::Spec(), "CPUExecutionProvider", CpuKernel<Op>::Create},
  return {DETOPS_FOR_EACH_OP(DETOPS_DEFINITION)};
#undef DETOPS_DEFINITION
}

}  // namespace detops::ort
