# The CUDA kernels behind the bridge and behind their own registrations, for a GPU or for the emulation.
set(adapter "${PROJECT_SOURCE_DIR}/custom_ops_cpp/ort")
add_library(cuda_bridge SHARED bridge.cpp "${adapter}/cuda_kernels.cpp" "${adapter}/custom_op.cpp" "${adapter}/library.cpp")
target_link_libraries(cuda_bridge PRIVATE detops_cuda onnxruntime_headers)
if(ORT_DETOPS_CUDA)
  return()
endif()

add_library(cuda_emulation SHARED emulation/blocks.cpp emulation/runtime.cpp)
target_include_directories(cuda_emulation PUBLIC emulation)
target_link_libraries(cuda_emulation PUBLIC detops_settings)
target_compile_options(cuda_emulation PRIVATE -fcf-protection=none)  # A shadow stack would refuse the fibers.

set(cuda_unit "${CMAKE_CURRENT_BINARY_DIR}/cuda_kernels.cpp")
file(CONFIGURE OUTPUT "${cuda_unit}" CONTENT "${cuda_includes}")
add_library(detops_cuda STATIC ${cuda_host_sources} "${cuda_unit}")
target_link_libraries(detops_cuda PUBLIC detops_core cuda_emulation)
target_compile_options(detops_cuda PRIVATE -Wno-unknown-pragmas -Wno-subobject-linkage -fno-strict-aliasing)

add_executable(cuda_mistakes emulation/mistakes.cpp)
target_link_libraries(cuda_mistakes PRIVATE cuda_emulation)
