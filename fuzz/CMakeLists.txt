diverge_library(grammar grammar RECURSE USES diverge_native)
diverge_library(fuzz . campaign triage LEVEL cold USES diverge_grammar diverge_minimize diverge_corpus diverge_torch PRIVATE diverge_thrust)
add_subdirectory(libfuzzer)
