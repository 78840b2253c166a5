# A toolchain file that builds for another platform with Zig's Clang, which brings each platform's headers and links
# the C++ runtime in. It needs ZIG, the program, and ZIG_TARGET, such as aarch64-linux-gnu.2.28.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)

# CMake would link programs to get to know the compiler, and for those Zig spends minutes on a second C++ runtime.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CXX_COMPILER_ID_RUN ON)
set(CMAKE_CXX_COMPILER_ID Clang)
set(CMAKE_CXX_COMPILER_VERSION 22)
set(CMAKE_CXX_COMPILER_FRONTEND_VARIANT GNU)
set(CMAKE_CXX_STANDARD_COMPUTED_DEFAULT 17)
set(CMAKE_CXX_EXTENSIONS_COMPUTED_DEFAULT ON)

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${ZIG_TARGET}")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-O3 -s")  # Zig also builds its runtime with these.
if(ZIG_TARGET MATCHES "-windows")
  set(CMAKE_SYSTEM_NAME Windows)
elseif(ZIG_TARGET MATCHES "-macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
  set(CMAKE_INSTALL_NAME_TOOL unused)  # CMake insists on one, though the line above leaves it no work.
else()
  set(CMAKE_SYSTEM_NAME Linux)
  # Zig registers static destructors with the process, which would crash at exit if the library had been unloaded.
  string(APPEND CMAKE_SHARED_LINKER_FLAGS_INIT " -Wl,-z,nodelete")
  string(APPEND CMAKE_SHARED_LINKER_FLAGS_INIT " \"-Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map\"")
endif()

set(CMAKE_CXX_COMPILER "${ZIG}" c++ -target ${ZIG_TARGET})
# Left to itself, Zig lowers -O3 to -O2, keeps the frame pointer and writes debug information.
set(CMAKE_CXX_FLAGS_INIT "-Xclang -O3 -fomit-frame-pointer -g0")
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "\"${ZIG}\" ar rcs <TARGET> <OBJECTS>")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_SKIP_RPATH ON)
