// Which backend a program's options mean to PyTorch, for the worker and for scripts alike.
#pragma once

#include <string>
#include <vector>

#include "engine/ir/program.h"

namespace diverge::python {

// The default first.
const std::vector<std::string>& builtin_backends();

// `forced` unless it is empty, else the program's backend if that is one of `known`, else the default.
std::string choose_backend(const Options& options, const std::string& forced,
                           const std::vector<std::string>& known);

}  // namespace diverge::python
