// The page of `check --html`: how far eager and compiled are from float64 after each layer of a model.
#pragma once

#include "oracles/torch/scripts/report.h"

namespace diverge::reports {

// One file that loads nothing. `summary` is the verdict as it is printed.
std::string layers_page(const std::string& script, const std::string& summary, const ScriptReport& report);

}  // namespace diverge::reports
