// A program's custom ops as Python: their definitions through each of PyTorch's three APIs, and their calls.
#pragma once

#include "oracles/torch/python/calls.h"

namespace diverge::python {

// Each definition is followed by a blank line. Throws BadInput for a name that Python cannot take.
void write_custom_ops(Source& source);

Call custom_call(const Source& source, const Node& node, const Names& names);

}  // namespace diverge::python
