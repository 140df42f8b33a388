diverge_library(cmd . LEVEL cold PRIVATE diverge_conformance diverge_fuzz diverge_reports CLI11::CLI11
                nlohmann_json::nlohmann_json)

# The linker keeps the first copy of each inline function that it meets, so the optimized libraries go first.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(diverge "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
set(hot diverge_core diverge_ir diverge_symbolic diverge_eager diverge_autograd diverge_compile diverge_native diverge_grammar)
list(TRANSFORM hot REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
target_link_libraries(diverge PRIVATE ${hot} diverge_cmd)
set_target_properties(diverge PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_definitions(diverge_cmd PRIVATE DIVERGE_VERSION="${PROJECT_VERSION}")

# Programs are small, so much of the time goes to allocation. The sanitizers bring an allocator of their own.
find_library(MIMALLOC mimalloc)
if(MIMALLOC AND NOT DIVERGE_SANITIZE)
  target_link_libraries(diverge PRIVATE -Wl,--push-state,--no-as-needed "${MIMALLOC}" -Wl,--pop-state)
endif()
