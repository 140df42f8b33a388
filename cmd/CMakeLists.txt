file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(diverge ${sources})
set_target_properties(diverge PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
# Nothing here needs speed, but the linker gives the whole binary this folder's copy of each inline function.
target_compile_options(diverge PRIVATE -O1)
target_link_libraries(diverge PRIVATE diverge_conformance diverge_fuzz diverge_reports CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(main.cpp doctor.cpp PROPERTIES COMPILE_DEFINITIONS DIVERGE_VERSION="${PROJECT_VERSION}")

# Programs are small, so much of the time goes to allocation. The sanitizers bring an allocator of their own.
find_library(MIMALLOC mimalloc)
if(MIMALLOC AND NOT DIVERGE_SANITIZE)
  target_link_libraries(diverge PRIVATE -Wl,--push-state,--no-as-needed "${MIMALLOC}" -Wl,--pop-state)
endif()
