diverge_library(corpus . LEVEL cold USES diverge_oracles PRIVATE SQLite::SQLite3)
