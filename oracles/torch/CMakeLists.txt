diverge_library(torch . RECURSE LEVEL cold USES diverge_judge nlohmann_json::nlohmann_json PRIVATE diverge_native)

# The Python package travels inside the binary.
diverge_embed(diverge_torch embedded_files "${PROJECT_SOURCE_DIR}/python/diverge" *.py)
