// A call of a catalog op or of a foreign function as a Python expression, spelled as a person would.
#pragma once

#include "oracles/torch/python/statements.h"

namespace diverge::python {

struct Call {
  std::string text;
  bool gives_sequence = false;  // even when there is one result
};

Call op_call(Source& source, const Node& node, const Names& names);

// Whether the foreign function's results are unpacked from a sequence, even if there is only one.
bool always_gives_sequence(std::string_view callee);

// Throws BadInput unless the callee is on the allow-list.
Call foreign_call(Source& source, const Node& node, const Names& names);

// The arguments of a custom or foreign call, the last of them by keyword.
std::vector<std::string> spelled_arguments(const Node& node, const Names& names);

}  // namespace diverge::python
