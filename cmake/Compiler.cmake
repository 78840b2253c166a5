# Refuses a compiler that can't build the kernels, and defines `compiler_flags` and `targets_x86_64`.
if(WIN32 AND NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "On Windows, ort-detops needs Clang, and the compiler is ${CMAKE_CXX_COMPILER_ID}. "
    "MSVC lacks the vector extensions that the kernels use, and GCC does not align the stack for AVX. "
    "Install a wheel, or add Visual Studio's component \"C++ Clang tools for Windows\" and set the environment "
    "variable CMAKE_ARGS to \"-T ClangCL\". Then build in a fresh folder.")
elseif(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang|GNU|IntelLLVM")
  message(FATAL_ERROR "ort-detops needs GCC or Clang for their vector extensions, and the compiler is "
    "${CMAKE_CXX_COMPILER_ID}. Install a wheel, or name one of them in CXX and build in a fresh folder.")
endif()

list(LENGTH CMAKE_OSX_ARCHITECTURES architectures)
if(architectures GREATER 1)
  message(FATAL_ERROR "ort-detops builds for one architecture at a time, and was asked for "
    "${CMAKE_OSX_ARCHITECTURES}. Name one in ARCHFLAGS or CMAKE_OSX_ARCHITECTURES.")
endif()

# CMAKE_SYSTEM_PROCESSOR is the host's when macOS or Visual Studio builds for another processor.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" targets_x86_64)

# Sets `result` to GCC's flags as this compiler takes them.
function(compiler_flags result)
  set(flags ${ARGN})
  if(MSVC)  # That is, clang-cl.
    list(TRANSFORM flags PREPEND /clang:)
  endif()
  set(${result} ${flags} PARENT_SCOPE)
endfunction()
