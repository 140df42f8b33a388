// The statements of host code that are not constructs, as Python: phrases, builtins, members and names.
#pragma once

#include <optional>

#include "oracles/torch/python/statements.h"

namespace diverge::python {

// Nothing unless the callee starts with `py.`, `method.`, `attr.` or the like. Throws BadInput if it is not
// in the vocabulary.
std::optional<std::string> host_call(Source& source, const Node& node, const Names& names);

// The global's usual spelling, whose import joins the file's.
std::string imported(Source& source, std::string_view path);

// Whether the statement has no line of its own: it only stands for a name, or tells the steps something.
bool is_unwritten(const Node& node);
// Gives each value that only stands for a name that name.
void name_aliases(Source& source, const Block& block, Names& names);

}  // namespace diverge::python
