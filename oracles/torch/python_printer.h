// Programs as Python. Everything that comes from a program is printed as data: strings are escaped, names
// are checked, and a setting or a foreign call outside the allow-lists throws BadInput.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracles/target.h"

namespace diverge {

struct ScriptOptions {
  // With a divergence, the script makes only the check that shows it. Without, it checks everything.
  std::optional<Verdict> verdict;
  // From Target::inspect. If not empty, comments give each value's size, stride and dtype.
  std::vector<CallValues> values;
  std::string device = "cpu";
  std::string backend;  // if not empty, replaces the program's
  std::vector<std::string> preload;
  // If not empty, the name of a contextlib.ExitStack that puts the program's settings back.
  std::string exit_stack;
  // Follows PyTorch's rules for fuzzers' reports even where they change nothing: floats are always held to a
  // float64 run, and both sides get the same random numbers.
  bool for_report = false;
};

// A script in three parts, each a whole number of lines without blank ones at either end.
struct Script {
  std::string imports;
  std::string definitions;  // custom ops, helpers and the function; they belong at module level
  // Settings, calls and checks, which raise while the bug is there. They may be indented into a function.
  std::string steps;
};

// Whether the script changes what other code in its process would see, and so has use for an `exit_stack`.
bool changes_settings(const Program& program);

Script script_parts(const Program& program, const ScriptOptions& options = {});

// A standalone script that imports only torch and the standard library. It exits non-zero while the bug is
// there, and 0 once it is fixed or torch.compile is replaced by the identity.
std::string python_script(const Program& program, const ScriptOptions& options = {});

// What the worker runs: the custom ops, `fn` and `run(f, step)` of a script that has no verdict.
// The custom ops are in the operator namespace `library`.
std::string python_module(const Program& program, const std::string& device, const std::string& library,
                          bool names_every_value = false);

}  // namespace diverge
