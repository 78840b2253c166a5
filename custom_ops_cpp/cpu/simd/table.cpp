#include "cpu/simd/vector.h"

namespace detops::cpu::DETOPS_ISA {

#define DETOPS_ENTRY(Name) Name,
extern const SimdKernels kKernels{kLanes, kPanel, DETOPS_FOR_EACH_SIMD_KERNEL(DETOPS_ENTRY)};
#undef DETOPS_ENTRY

}  // namespace detops::cpu::DETOPS_ISA
