// The end of a script: `run(f)`, its calls with the function and its compiled form, and the comparison.
#pragma once

#include "oracles/torch/python/statements.h"
#include "oracles/torch/python_printer.h"

namespace diverge::python {

// Each of these writes definitions to `source`, and returns the statements that use them. `compiled` is the
// expression that compiles `fn`.

// Runs the steps up to the verdict's, and makes only the check that fails there.
std::string write_one_check(Source& source, const ScriptOptions& options, const std::string& compiled);

// Runs every step and compares all that it leaves, through python/compare_all.py.
std::string write_all_checks(Source& source, const ScriptOptions& options, const std::string& compiled);

}  // namespace diverge::python
