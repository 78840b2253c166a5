// Chooses among the builds of the hot loops.
#include <cstdlib>
#include <vector>

#include "core/error.h"
#include "cpu/simd/kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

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

#ifdef __x86_64__
// Asks the processor itself. On Windows, Clang does not link the library behind __builtin_cpu_supports.
struct X86Features {
  X86Features() {
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return;
    if (!HasAll(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return;
    if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return;
    // The system must also save the wider registers when it switches threads.
    constexpr unsigned kAvxRegisters = 0x06, kAvx512Registers = 0xe0;
    unsigned saved;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    avx2 = HasAll(ebx, bit_AVX2) && HasAll(saved, kAvxRegisters);
    avx512 = avx2 && HasAll(ebx, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW) &&
             HasAll(saved, kAvx512Registers);
  }

  static bool HasAll(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

  bool avx2 = false, avx512 = false;
};
#endif

const SimdKernels& Choose() {
  std::vector<std::pair<std::string, const SimdKernels*>> usable{{"baseline", &baseline::kKernels}};
#ifdef __x86_64__
  const X86Features features;
  if (features.avx2) usable.emplace_back("avx2", &avx2::kKernels);
  if (features.avx512) usable.emplace_back("avx512", &avx512::kKernels);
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
