diverge_library(backends . RECURSE USES diverge_compile PRIVATE ${CMAKE_DL_LIBS})

# Only the toolkit's headers are used: its libraries are loaded at run time, if they are asked for.
if(CUDAToolkit_FOUND)
  target_include_directories(diverge_backends SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_source_files_properties(cuda/toolkit/libraries.cpp PROPERTIES
                              COMPILE_DEFINITIONS "DIVERGE_CUDA_LIBRARIES=\"${CUDAToolkit_LIBRARY_DIR}\"")
  set(left_out "/cuda/no_toolkit\\.cpp$")
else()
  set(left_out "/cuda/toolkit/")
endif()
get_target_property(sources diverge_backends SOURCES)
list(FILTER sources EXCLUDE REGEX "${left_out}")
set_target_properties(diverge_backends PROPERTIES SOURCES "${sources}")

# The files of prelude/ travel inside the binary, as text.
foreach(part IN ITEMS cpp cuda scalars reducers blocks)
  file(READ "prelude/${part}.inc" ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "prelude/${part}.inc")
endforeach()
configure_file(prelude/prelude.cpp.in prelude.cpp @ONLY)
target_sources(diverge_backends PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp")
