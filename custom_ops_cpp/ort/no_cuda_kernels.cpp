// Stands in for cuda_kernels.cpp in a build without CUDA.
#include "ort/custom_op.h"

namespace detops::ort {

std::vector<KernelDefinition> CudaKernels() { return {}; }

const char* CudaProblem() {
  return "it was built without them; install ort-detops again with nvcc 12 or 13 on the PATH";
}

}  // namespace detops::ort
