diverge_library(reports . RECURSE LEVEL cold USES diverge_corpus diverge_torch)
target_include_directories(diverge_reports SYSTEM PRIVATE "${UTFCPP_FOLDER}")
