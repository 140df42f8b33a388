diverge_library(corpus . USES diverge_oracles PRIVATE SQLite::SQLite3)
