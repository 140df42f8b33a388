diverge_library(reports . RECURSE USES diverge_corpus diverge_torch)
