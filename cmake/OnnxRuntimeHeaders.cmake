# Defines the target onnxruntime_headers. Only the C header is needed: the runtime is never linked.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
  HINTS ENV ONNXRUNTIME_INCLUDE_DIR
  PATH_SUFFIXES onnxruntime onnxruntime/core/session
  DOC "The folder that holds onnxruntime_c_api.h, of ONNX Runtime 1.17 or later")

if(NOT ONNXRUNTIME_INCLUDE_DIR)
  # No wheel of the runtime ships its headers.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(fetched "${PROJECT_BINARY_DIR}/onnxruntime")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_LIST_DIR}/fetch_onnxruntime.py" "${fetched}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "ONNX Runtime's headers were not found, and fetching them from conda-forge failed. "
      "Set ONNXRUNTIME_INCLUDE_DIR, or install py-rattler for ${Python_EXECUTABLE}.")
  endif()
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h REQUIRED
    HINTS "${fetched}/include" PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endif()

add_library(onnxruntime_headers INTERFACE)
target_include_directories(onnxruntime_headers SYSTEM INTERFACE "${ONNXRUNTIME_INCLUDE_DIR}")
