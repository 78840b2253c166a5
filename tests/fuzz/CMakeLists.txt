add_executable(fuzz_kernels fuzz_kernels.cpp)
target_link_libraries(fuzz_kernels PRIVATE detops_cpu)
target_link_options(fuzz_kernels PRIVATE -fsanitize=fuzzer)
