diverge_library(host_grammar grammar/host LEVEL cold USES diverge_torch)
diverge_embed(diverge_host_grammar embedded_rules "${CMAKE_CURRENT_SOURCE_DIR}/grammar/host" *.rules)
diverge_library(grammar grammar grammar/scenarios USES diverge_native)
diverge_library(fuzz . campaign triage LEVEL cold USES diverge_grammar diverge_minimize diverge_corpus diverge_torch PRIVATE diverge_host_grammar diverge_thrust)
diverge_embed(diverge_fuzz embedded_seeds "${PROJECT_SOURCE_DIR}/corpus" starter-seeds.txt)

add_executable(distill EXCLUDE_FROM_ALL distill/distill.cpp)
diverge_use_level(distill cold)
target_link_libraries(distill PRIVATE diverge_fuzz)

add_subdirectory(libfuzzer)
