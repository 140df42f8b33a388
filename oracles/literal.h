// Spells a value as statements of a call's set-up.
#pragma once

#include "engine/ir/program.h"

namespace diverge {

// Appends what makes a value with the same dtype, sizes and elements, and the same order of strides. A scalar
// or None needs no statement, and is returned as a literal.
Arg append_literal(Function& setup, const Value& value);

// Makes `value` the last argument of a call. If gradients flow in that call, they flow to it too.
void append_argument(Program& program, int call, const Value& value);

// Appends a functional statement, with defaults for the arguments left out, and returns its result if any.
Arg append_op(Function& function, std::string_view op, Args args);

}  // namespace diverge
