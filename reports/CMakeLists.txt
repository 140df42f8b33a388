diverge_library(reports . RECURSE LEVEL cold USES diverge_corpus diverge_torch)
