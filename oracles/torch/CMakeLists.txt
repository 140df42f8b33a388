diverge_library(torch . RECURSE LEVEL cold USES diverge_judge nlohmann_json::nlohmann_json PRIVATE diverge_native)

# The Python package travels inside the binary.
set(package "${PROJECT_SOURCE_DIR}/python/diverge")
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS "${package}/*.py")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${package}" "-DOUTPUT=${embedded}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS ${python_files} embed.cmake
  VERBATIM)
target_sources(diverge_torch PRIVATE "${embedded}")
set_source_files_properties("${embedded}" PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
