# nvcc is called directly, because CMake's CUDA language would give it the flags meant for the C++ compiler.
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cudart_static AND NOT DIVERGE_SANITIZE)
  # Machine code for Ampere, and PTX that the driver compiles for anything later.
  set(DIVERGE_CUDA_ARCHITECTURES "" CACHE STRING "More GPUs to build machine code for, such as 90;100")
  list(TRANSFORM DIVERGE_CUDA_ARCHITECTURES REPLACE "^([0-9]+)$" "-gencode=arch=compute_\\1,code=sm_\\1" OUTPUT_VARIABLE more)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/gpu.o")
  add_custom_command(OUTPUT "${object}"
                     COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -arch=sm_80 ${more}
                             --fmad=false -Xcompiler=-fPIC "-I${PROJECT_SOURCE_DIR}"
                             -c "${CMAKE_CURRENT_SOURCE_DIR}/gpu.cu" -o "${object}"
                     DEPENDS gpu.cu gpu.h functors.h thrust_processor.h ../eager/device/processor.h
                             ../eager/device/functions.h
                     VERBATIM)
  add_library(diverge_thrust STATIC "${object}")
  set_target_properties(diverge_thrust PROPERTIES LINKER_LANGUAGE CXX)
  # The static runtime looks for the driver only when it is first used.
  target_link_libraries(diverge_thrust PRIVATE CUDA::cudart_static)
else()
  diverge_library(thrust .)
endif()
