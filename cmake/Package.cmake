# What `cmake --install` gives: the op library, and a package for `find_package(ort_detops)`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ort_detops")
set(version_file "${PROJECT_BINARY_DIR}/ort_detops-config-version.cmake")

install(TARGETS ort_detops EXPORT ort_detops
  LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT sdk
  ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT sdk
  RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}" COMPONENT sdk)
install(EXPORT ort_detops NAMESPACE ort_detops:: FILE ort_detops-config.cmake
  DESTINATION "${package_dir}" COMPONENT sdk)

# An op never loses an input, output or attribute, so any newer release will do.
write_basic_package_version_file("${version_file}" COMPATIBILITY AnyNewerVersion)
install(FILES "${version_file}" DESTINATION "${package_dir}" COMPONENT sdk)
