diverge_library(corpus . USES diverge_core PRIVATE SQLite::SQLite3)
