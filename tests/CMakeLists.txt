find_package(GTest REQUIRED)
include(GoogleTest)

# Tests take far longer to optimize than to run.
diverge_level(test -O0 <filesystem> <gmock/gmock.h>)
target_link_libraries(diverge_level_test PRIVATE GTest::gmock)

diverge_test(core diverge_core)
diverge_test(ir diverge_ir)
diverge_test(eager diverge_eager)
diverge_test(autograd diverge_autograd diverge_eager)
diverge_test(symbolic diverge_symbolic)
diverge_test(backends diverge_native diverge_grammar diverge_thrust PkgConfig::OpenBLAS)
if(CUDAToolkit_FOUND)
  # CUDA 13 has Thrust in a folder of its own.
  set_source_files_properties(backends/thrust_on_host.cpp PROPERTIES COMPILE_DEFINITIONS DIVERGE_HAS_THRUST
                              COMPILE_OPTIONS "-isystem${CUDAToolkit_TARGET_DIR}/include;-isystem${CUDAToolkit_TARGET_DIR}/include/cccl")
endif()
diverge_test(compile diverge_backends diverge_eager)
diverge_test(judge diverge_judge)
diverge_test(native diverge_native)
diverge_test(minimize diverge_minimize diverge_native)
diverge_test(torch diverge_torch)
diverge_test(corpus diverge_corpus)
diverge_test(fuzz diverge_fuzz diverge_host_grammar)
diverge_test(reports diverge_reports)

# The tests that need a GPU, as one group: ctest -L gpu. They skip where there is none.
add_test(NAME gpu COMMAND backends_test --gtest_filter=Gpu/*)
set_tests_properties(gpu PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests")

add_executable(kernels_benchmark EXCLUDE_FROM_ALL benchmarks/kernels.cpp)
target_link_libraries(kernels_benchmark PRIVATE diverge_backends diverge_eager)

add_executable(grouping_benchmark EXCLUDE_FROM_ALL benchmarks/grouping.cpp)
diverge_use_level(grouping_benchmark cold)
target_link_libraries(grouping_benchmark PRIVATE diverge_fuzz)
