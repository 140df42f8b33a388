// What PyTorch asks of the tensor that an in-place or out= form writes to.
#pragma once

#include "engine/eager/kernel.h"

namespace diverge::eager {

// Throws InvalidProgram unless `result`, the functional result of `call`, may be written to `destination`.
// Throws Unsupported where PyTorch would resize the destination.
void check_destination(const Call& call, const Tensor& destination, const Tensor& result);

}  // namespace diverge::eager
