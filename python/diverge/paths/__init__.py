"""The Python of the compile paths in oracles/torch/compile_paths.cpp.

A worker imports these modules, and an exported script has a path's modules pasted into it, one after another.
So each import is on one line, none is from `__future__`, and no two modules of a path define the same name.
"""
