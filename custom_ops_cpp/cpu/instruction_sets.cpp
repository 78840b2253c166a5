// Chooses among the builds of the hot loops.
#include <cstdlib>
#include <vector>

#include "core/error.h"
#include "cpu/simd/kernels.h"

namespace detops::cpu {

namespace baseline {
extern const SimdKernels kKernels;
}
namespace avx2 {
extern const SimdKernels kKernels;
}
namespace avx512 {
extern const SimdKernels kKernels;
}

namespace {

const SimdKernels& Choose() {
  std::vector<std::pair<std::string, const SimdKernels*>> usable{{"baseline", &baseline::kKernels}};
#ifdef __x86_64__
  // Every processor with these two also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    usable.emplace_back("avx2", &avx2::kKernels);
  }
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    usable.emplace_back("avx512", &avx512::kKernels);
  }
#endif
  const char* wanted = std::getenv("ORT_DETOPS_ISA");
  if (!wanted || !*wanted) return *usable.back().second;
  std::vector<std::string> names;
  for (const auto& [name, kernels] : usable) {
    if (name == wanted) return *kernels;
    names.push_back(name);
  }
  Refuse("ORT_DETOPS_ISA must be one of ", ListText(names), " on this processor, got '", wanted, "'");
}

}  // namespace

const SimdKernels& Simd() {
  static const SimdKernels& chosen = Choose();
  return chosen;
}

}  // namespace detops::cpu
