diverge_library(oracles . USES diverge_ir)
diverge_library(judge judge USES diverge_oracles)
diverge_library(minimize minimize LEVEL cold USES diverge_oracles)
diverge_library(native native RECURSE USES diverge_judge diverge_eager diverge_backends
                PRIVATE "$<BUILD_INTERFACE:nlohmann_json::nlohmann_json>")
target_compile_definitions(diverge_native PRIVATE DIVERGE_VERSION="${PROJECT_VERSION}")
add_subdirectory(torch)
diverge_library(conformance conformance LEVEL cold USES diverge_minimize PRIVATE diverge_native diverge_torch)
