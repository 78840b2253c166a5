# Adds the CUDA kernels to the target ort_detops, and with ORT_DETOPS_CUDA_TESTS the libraries that test them.
set(has_nvcc OFF)
# On Windows, nvcc needs MSVC, which can't build the rest.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND (ORT_DETOPS_CUDA OR NOT DEFINED ORT_DETOPS_CUDA))
  # This also tries nvcc with the C++ compiler, so that a toolkit that doesn't work can't stop a CPU build.
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE nvcc_banner)
    if(nvcc_banner MATCHES "release (1[23]\\.[0-9]+)")
      set(has_nvcc ON)
      set(nvcc_version ${CMAKE_MATCH_1})
    endif()
  endif()
endif()
option(ORT_DETOPS_CUDA "Build the CUDA kernels; needs nvcc 12 or 13" ${has_nvcc})
option(ORT_DETOPS_CUDA_TESTS "Build tests/cuda: for a GPU, or without ORT_DETOPS_CUDA for the emulation" OFF)

file(GLOB cuda_host_sources CONFIGURE_DEPENDS custom_ops_cpp/cuda/*.cpp)
file(GLOB cuda_device_sources CONFIGURE_DEPENDS custom_ops_cpp/cuda/*.cu)

# The kernels are compiled as one file: otherwise most of the time goes into parsing headers once more for each
# file and architecture.
list(TRANSFORM cuda_device_sources REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE cuda_includes)
string(JOIN "" cuda_includes ${cuda_includes})

if(ORT_DETOPS_CUDA)
  if(NOT has_nvcc)
    message(FATAL_ERROR "ORT_DETOPS_CUDA needs Linux, and an nvcc 12 or 13 that works with the C++ compiler. "
      "Put it on the PATH or name it in CUDACXX, and build in a fresh folder.")
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code also runs on the later devices of its generation, and the newest comes with PTX.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real)
    if(nvcc_version VERSION_LESS 13)
      list(PREPEND CMAKE_CUDA_ARCHITECTURES 70-real)
    endif()
    if(nvcc_version VERSION_LESS 12.8)
      list(APPEND CMAKE_CUDA_ARCHITECTURES 90)
    else()
      list(APPEND CMAKE_CUDA_ARCHITECTURES 90-real 100-real 120)
    endif()
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)  # So that the library loads where there is no CUDA.
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)

  set(cuda_unit "${PROJECT_BINARY_DIR}/cuda_kernels.cu")
  file(CONFIGURE OUTPUT "${cuda_unit}" CONTENT "${cuda_includes}")
  add_library(detops_cuda STATIC ${cuda_host_sources} "${cuda_unit}")
  target_link_libraries(detops_cuda PUBLIC detops_core CUDA::cudart_static)
  # Without contraction into FMA, the device keeps the same boxes as the CPU.
  set(nvcc_flags -fmad=false --extended-lambda --threads=0 -Xcompiler=-ffp-contract=off,-Wall,-Wextra)
  if(ORT_DETOPS_WERROR)
    list(APPEND nvcc_flags -Werror=all-warnings -Xcompiler=-Werror)
  endif()
  if(ORT_DETOPS_SANITIZE)
    list(APPEND nvcc_flags -Xcompiler=-fsanitize=address,-fsanitize=undefined)
  endif()
  if(ORT_DETOPS_SANITIZE OR ORT_DETOPS_CUDA_TESTS)
    list(APPEND nvcc_flags -lineinfo)  # For compute-sanitizer.
  endif()
  target_compile_options(detops_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

  target_sources(ort_detops PRIVATE custom_ops_cpp/ort/cuda_kernels.cpp)
  target_link_libraries(ort_detops PRIVATE detops_cuda)
  message(STATUS "ort-detops: CUDA kernels for ${CMAKE_CUDA_ARCHITECTURES}")
else()
  target_sources(ort_detops PRIVATE custom_ops_cpp/ort/no_cuda_kernels.cpp)
  message(STATUS "ort-detops: no CUDA kernels (ORT_DETOPS_CUDA is off, or no working nvcc 12 or 13 was found)")
endif()

if(ORT_DETOPS_CUDA_TESTS)
  add_subdirectory(tests/cuda)
endif()
