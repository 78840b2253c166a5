cmake_minimum_required(VERSION 3.20)
project(detect LANGUAGES CXX)

find_package(ort_detops 0.1 REQUIRED)
# Not every build of ONNX Runtime has a CMake package.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(detect detect.cpp)
target_compile_features(detect PRIVATE cxx_std_17)
target_include_directories(detect SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(detect PRIVATE "${ONNXRUNTIME_LIBRARY}")
# The runtime loads the op library by its path; nothing links to it.
target_compile_definitions(detect PRIVATE ORT_DETOPS_LIBRARY="$<TARGET_FILE:ort_detops::ort_detops>")
