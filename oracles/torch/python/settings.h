// The settings of PyTorch that a program may make. A program is data, and many settings write files, start
// processes or name code to run, so whatever the table does not list is never made.
#pragma once

#include <string>
#include <vector>

#include "engine/ir/program.h"

namespace diverge::python {

struct Setting {
  std::string module;  // "torch._inductor.config"
  std::string name;    // "cpp.simdlen"
  std::string value;   // a Python literal
  bool in_every_release = false;
  std::string since;  // if set, releases before this one have the setting, but may not know the value
};

// Those that the table lists. Throws BadInput for a value that it does not allow.
std::vector<Setting> settings_of(const Options& options);

// The others, for the caller to refuse unless it knows that PyTorch lacks them.
std::vector<Setting> unlisted_settings(const Options& options);

// Throws BadInput.
[[noreturn]] void refuse(const Setting& setting);

}  // namespace diverge::python
