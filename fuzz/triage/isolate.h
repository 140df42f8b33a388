// Cuts a program in two around a known bug's ops, without compiling anything. If the part that is like the
// bug's own program fails and the rest does not, two runs have shown what a minimization would.
#pragma once

#include <functional>
#include <optional>

#include "fuzz/triage/traits.h"

namespace diverge {

// The program without the top-level statements whose description is `unwanted`. Their results become
// arguments that hold the eager values, and their operands become outputs, so that a bug before or after them
// still shows.
Program take_out(const Program& program, const std::vector<CallValues>& values,
                 const std::function<bool(const std::string&)>& unwanted);

// What is left of the program, with its own operands, once it has just the traits `wanted`. Nothing if it
// cannot be brought to that. `verdict` says which call and output to keep.
std::optional<Program> strip_to(const Traits& wanted, Target& target, const Program& program,
                                const std::vector<CallValues>& values, const Verdict& verdict);

}  // namespace diverge
