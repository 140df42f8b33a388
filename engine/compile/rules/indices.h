// Checks on tensors of indices, for the rules that read or write through them. The results are int64.
#pragma once

#include "engine/compile/rules/notation.h"

namespace diverge::compile {

// Requires every index to be in [0, size).
Term checked_index(const Call& c, const Term& index, const Expr& size);
// Requires every index to be in [-size, size), and counts the negative ones from the end.
Term wrapped_index(const Call& c, const Term& index, const Expr& size);

// For gather and scatter: unless `index` is empty, requires it to have the rank of `tensor`, and to be no
// larger in any dimension but `except`. A 0-d tensor counts as a vector.
void require_index_within(const Call& c, const Term& index, const Term& tensor, int except);

// A new unbacked size of at most `limit`.
Expr unbacked_size(Machine& machine, const Expr& limit);

}  // namespace diverge::compile
