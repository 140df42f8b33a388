// Finds the part of PyTorch's compiler that a divergence comes from, by running variations of the program.
#pragma once

#include "oracles/torch/runtime.h"

namespace diverge {

Blame blame_in_torch(Runtime& runtime, const Program& program, const Verdict& verdict);

}  // namespace diverge
