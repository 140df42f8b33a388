// The gradient of a custom op, from the backward function that its program gives.
#pragma once

#include "engine/autograd/formula.h"
#include "engine/ir/program.h"

namespace diverge::autograd {

// A gradient or None for each Ref in `call.args`, in order. Throws InvalidProgram if the op has no backward,
// if that reads an argument in `overwritten`, or if it does not return one fitting slot for each parameter.
Args custom_backward(Machine& machine, const Program& program, const CustomOp& op, const Call& call,
                     const Args& gradients, const std::vector<Ref>& overwritten);

}  // namespace diverge::autograd
