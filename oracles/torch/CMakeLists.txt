diverge_library(torch . RECURSE USES diverge_judge PRIVATE nlohmann_json::nlohmann_json)
