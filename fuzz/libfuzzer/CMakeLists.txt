# libFuzzer entry points, one program for each source file. scripts/libfuzzer builds and runs them.
#
# Without libFuzzer they are only compiled, which keeps them from rotting and lets the lint see them.
function(diverge_fuzzer name)
  if(DIVERGE_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
endfunction()

diverge_fuzzer(differential diverge_grammar)
diverge_fuzzer(dvg diverge_ir)
diverge_fuzzer(schema diverge_ir)
diverge_fuzzer(symbolic diverge_symbolic)
