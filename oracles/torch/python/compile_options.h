// What a program's options mean to PyTorch, for the worker and for scripts alike.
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

struct Setting {
  std::string module;  // "torch._inductor.config"
  std::string name;    // "cpp.simdlen"
  std::string value;   // a Python literal
  bool in_every_release = false;
  std::string since;  // if set, releases before this one have the setting, but may not know the value
};

// The program's settings for PyTorch. Throws BadInput for one that could do more than steer compilation.
std::vector<Setting> settings_of(const Options& options);

}  // namespace diverge::python
