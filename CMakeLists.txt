cmake_minimum_required(VERSION 3.22)
project(ort_detops VERSION 0.1.0 LANGUAGES CXX)

option(ORT_DETOPS_WERROR "Treat warnings as errors" OFF)
option(ORT_DETOPS_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(ORT_DETOPS_FUZZ "Build the libFuzzer target; needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Compiler.cmake)
include(cmake/OnnxRuntimeHeaders.cmake)

# What every part is compiled with. Contraction into FMA would change which boxes survive.
add_library(detops_settings INTERFACE)
target_include_directories(detops_settings INTERFACE custom_ops_cpp)
set(flags -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  list(APPEND flags -Wcomma)  # One statement a line.
endif()
if(ORT_DETOPS_WERROR)
  list(APPEND flags -Werror)
endif()
if(ORT_DETOPS_SANITIZE OR ORT_DETOPS_FUZZ)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  list(APPEND flags ${sanitizers} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS -DDETOPS_SANITIZED)
  target_link_options(detops_settings INTERFACE ${sanitizers})
endif()
if(ORT_DETOPS_FUZZ)
  list(APPEND flags -fsanitize=fuzzer-no-link)
endif()
compiler_flags(flags ${flags})
target_compile_options(detops_settings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
if(WIN32)
  target_compile_definitions(detops_settings INTERFACE _CRT_SECURE_NO_WARNINGS NOMINMAX)
endif()

# Sources are compiled in batches, since most of each one's time would go into the same headers.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

file(GLOB core_sources CONFIGURE_DEPENDS custom_ops_cpp/core/*.cpp)
add_library(detops_core STATIC ${core_sources})
target_link_libraries(detops_core PUBLIC detops_settings)

file(GLOB image_sources CONFIGURE_DEPENDS custom_ops_cpp/images/*.cpp)
add_library(detops_images STATIC ${image_sources})
target_link_libraries(detops_images PUBLIC detops_core)

file(GLOB cpu_sources CONFIGURE_DEPENDS custom_ops_cpp/cpu/*.cpp)
add_library(detops_cpu STATIC ${cpu_sources})
target_link_libraries(detops_cpu PUBLIC detops_core PRIVATE detops_images)

file(GLOB simd_sources CONFIGURE_DEPENDS custom_ops_cpp/cpu/simd/*.cpp)
function(add_instruction_set name)
  add_library(detops_${name} OBJECT ${simd_sources})
  target_link_libraries(detops_${name} PRIVATE detops_settings)
  target_compile_definitions(detops_${name} PRIVATE DETOPS_ISA=${name})
  compiler_flags(set_flags ${ARGN})
  target_compile_options(detops_${name} PRIVATE ${set_flags})
  target_sources(detops_cpu PRIVATE $<TARGET_OBJECTS:detops_${name}>)
endfunction()
add_instruction_set(baseline)
if(targets_x86_64)
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma -mf16c)
endif()

set(CMAKE_UNITY_BUILD OFF)

add_library(ort_detops SHARED
  custom_ops_cpp/ort/cpu_kernels.cpp custom_ops_cpp/ort/custom_op.cpp custom_ops_cpp/ort/library.cpp)
target_link_libraries(ort_detops PRIVATE detops_cpu onnxruntime_headers)
if(WIN32)
  set_target_properties(ort_detops PROPERTIES PREFIX "")  # The same name from every toolchain.
endif()

include(cmake/Cuda.cmake)

if(ORT_DETOPS_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

install(TARGETS ort_detops
  LIBRARY DESTINATION ort_detops/lib COMPONENT wheel EXCLUDE_FROM_ALL
  RUNTIME DESTINATION ort_detops/lib COMPONENT wheel EXCLUDE_FROM_ALL)
install(DIRECTORY models/demo DESTINATION ort_detops COMPONENT wheel EXCLUDE_FROM_ALL)
include(cmake/Package.cmake)
