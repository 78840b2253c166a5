// The entry point that ONNX Runtime calls when it loads the library.
#include <atomic>
#include <cstdint>
#include <deque>
#include <string>

#include "ort/custom_op.h"

#ifdef _WIN32
#define DETOPS_EXPORT extern "C" __declspec(dllexport)
#else
#define DETOPS_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace detops::ort {
namespace {

std::atomic<const OrtApi*> api;

// Sessions point into this for as long as they live, and they keep the library loaded.
class Domain {
 public:
  Domain() {
    for (const KernelDefinition& kernel : CpuKernels()) Add(kernel);
    for (const KernelDefinition& kernel : CudaKernels()) Add(kernel);
    Check(Api().CreateCustomOpDomain("ai.detops", &domain_));
    for (const CustomOp& op : ops_) Check(Api().CustomOpDomain_Add(domain_, &op));
  }
  ~Domain() { Api().ReleaseCustomOpDomain(domain_); }

  OrtCustomOpDomain* get() const { return domain_; }

 private:
  void Add(const KernelDefinition& kernel) {
    for (const DType type : kernel.spec->inputs[kernel.spec->leading_input].types) {
      ops_.emplace_back(kernel, type);
    }
  }

  std::deque<CustomOp> ops_;
  OrtCustomOpDomain* domain_ = nullptr;
};

// The runtime refuses options that got the domain twice. The mark holds their address, because Python's
// `get_session_options` copies the marks and not the domains.
bool MarkAsRegistered(OrtSessionOptions* options) {
  const std::string mark = "ai.detops.registered." + std::to_string(reinterpret_cast<uintptr_t>(options));
  int is_marked = 0;
  Check(Api().HasSessionConfigEntry(options, mark.c_str(), &is_marked));
  if (!is_marked) Check(Api().AddSessionConfigEntry(options, mark.c_str(), "1"));
  return !is_marked;
}

}  // namespace

const OrtApi& Api() { return *api; }

}  // namespace detops::ort

DETOPS_EXPORT OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  using namespace detops::ort;
  const OrtApi* found = base->GetApi(kApiVersion);
  if (!found) return base->GetApi(1)->CreateStatus(ORT_FAIL, "ort-detops needs ONNX Runtime 1.17 or later");
  api = found;
  return Guarded("ort-detops", [&] {
    static const Domain domain;
    if (MarkAsRegistered(options)) Check(Api().AddCustomOpDomain(options, domain.get()));
  });
}

// For `open_session`, to fail early and clearly.
DETOPS_EXPORT const char* OrtDetopsCudaProblem() { return detops::ort::CudaProblem(); }
