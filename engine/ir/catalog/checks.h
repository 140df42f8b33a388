// What PyTorch rejects by looking at dtypes and literal arguments alone, beyond what a row's columns can say.
// infer_types applies these, so that every machine rejects the same calls.
#pragma once

#include "engine/ir/machine.h"

namespace diverge::rows {

// For an operand whose dtype the row does not list. Throws Unsupported if PyTorch may have the op for that
// dtype, and InvalidProgram if it does not.
[[noreturn]] void reject_dtype(const Op& op, DType dtype, const std::string& message);

// Throws InvalidProgram. A symbolic scalar has a type but no value, so it never overflows.
void check_arguments(const Machine& machine, const Op& op, const Args& args, OpTypes types);

// Throws InvalidProgram unless an in-place or out= form may write a result of one type to a tensor of
// another.
void check_written_type(const Machine& machine, const Op& op, const Args& args, DType result,
                        DType destination);

}  // namespace diverge::rows
