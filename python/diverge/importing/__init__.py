"""Turns what a script compiles into programs, by tracing its calls as they run eagerly."""
