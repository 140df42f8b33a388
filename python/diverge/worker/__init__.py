"""The processes that run programs: their life, their caches, and the shortcuts of a search."""
