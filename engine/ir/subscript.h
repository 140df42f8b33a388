// Python's subscripts, expanded into views, `index` and in-place writes as PyTorch expands them.
#pragma once

#include "engine/ir/machine.h"

namespace diverge {

// `subject[subscript]`, for a tensor or a list.
Arg get_item(Machine& machine, const Arg& subject, const Args& subscript);

// `tensor[subscript] = value`
void set_item(Machine& machine, const Arg& tensor, const Args& subscript, const Arg& value);

}  // namespace diverge
