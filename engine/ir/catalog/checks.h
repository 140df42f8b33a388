// What PyTorch rejects by looking at dtypes and literal arguments alone, beyond what a row's columns can say.
// infer_types applies these, so that every machine rejects the same calls.
#pragma once

#include "engine/ir/machine.h"

namespace diverge::rows {

// Throws InvalidProgram. A symbolic scalar has a type but no value, so it never overflows.
void check_arguments(const Machine& machine, const Op& op, const Args& args, OpTypes types);

}  // namespace diverge::rows
