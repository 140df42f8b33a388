// Index arithmetic for reshapes.
#pragma once

#include "engine/compile/graph.h"

namespace diverge::compile::loops {

// Where element [i0, i1, ...] of a tensor of sizes `to` lies in one of sizes `from`, in row-major order. The
// two must have the same number of elements, and no size may be the constant zero.
Exprs reshape_index(const Exprs& from, const Exprs& to);

}  // namespace diverge::compile::loops
