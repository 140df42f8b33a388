// Which of a Python scope's names need a variable, and which can be plain values.
#pragma once

#include <set>
#include <string>

#include "oracles/torch/reader/syntax_tree.h"

namespace diverge::python {

using NameSet = std::set<std::string>;

// The names that a statement assigns in its own scope.
NameSet assigned_in(const Syntax& statement);
// The names that it reads or assigns, in any scope.
NameSet mentioned_in(const Syntax& statement);

// Those whose assignments a use could not simply be wired to: they cross the edge of a block, or a closure
// sees them. `bound` have values before the suite, and `kept` are read after it.
NameSet variables_in(const Syntax& suite, const NameSet& bound, const NameSet& kept);

}  // namespace diverge::python
