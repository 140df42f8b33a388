diverge_library(torch . RECURSE USES diverge_judge nlohmann_json::nlohmann_json PRIVATE diverge_native)

# The Python files of this folder travel inside the binary.
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS "*.py")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}" "-DOUTPUT=${embedded}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS ${python_files} embed.cmake
  VERBATIM)
target_sources(diverge_torch PRIVATE "${embedded}")
set_source_files_properties("${embedded}" PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
