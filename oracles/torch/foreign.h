// Calls of PyTorch functions outside the catalog: which ones a program may make, and valid examples of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "oracles/target.h"

namespace diverge {

class Runtime;

// Whether the callee is a tensor op. A program is data: it cannot reach files, processes or Python itself.
bool is_allowed_foreign(std::string_view callee);

// "library::name" if the callee is a custom operator, else empty.
std::string custom_operator(std::string_view callee);

// Throws BadInput if the program calls a custom operator that is not among those given.
void require_preloaded(const Program& program, const std::vector<std::string>& operators);

// Calls from the OpInfo samples of the installed PyTorch, cached for each build, and calls of the custom ops
// that the preloaded modules define. A call without results writes to its operands. Sets `note` if
// OpInfo cannot be imported.
std::vector<ForeignCall> learn_foreign_calls(Runtime& runtime, std::string& note);

}  // namespace diverge
