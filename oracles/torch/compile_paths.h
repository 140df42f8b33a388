// The ways to turn a function into a compiled one. The worker, exported scripts and blame all read these
// rows.
#pragma once

#include <span>
#include <string>

#include "oracles/torch/python/statements.h"

namespace diverge {

struct CompilePath {
  std::string_view name;   // for --backend, and a program's `backend` option
  std::string_view stage;  // its last stage, as blame names it
  std::string_view after;  // the path that runs only the stages before that one, if there are any
  // Python, in which {} is the function with the program's options after it.
  std::string_view call;
  // Python that the call needs. Imports come first, each on a line.
  std::string_view definitions;
};

// The default first.
std::span<const CompilePath> compile_paths();
std::vector<std::string> compile_path_names();

// `forced` unless it is empty, else the program's backend if that is one of `known`, else the default.
std::string choose_path(const Options& options, const std::string& forced,
                        const std::vector<std::string>& known);

// Any other name is a backend of the user's, which is a stage of that name after PyTorch's decompositions.
// The result views `name`.
CompilePath path_named(std::string_view name);

// Writes the path's definitions, and returns the expression that compiles `fn`.
std::string write_compile(python::Source& source, const CompilePath& path, const Options& options);

}  // namespace diverge
