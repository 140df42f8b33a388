// Finds the part of PyTorch's compiler that a divergence comes from, by running variations of the program.
#pragma once

#include <span>

#include "oracles/torch/runtime.h"

namespace diverge {

// A part of Inductor, and what switches it off: a setting, or for a value of "..." a function that is
// skipped.
struct Switch {
  const char* culprit;
  const char* name;
  const char* value = "False";
  const char* module = "torch._inductor.config";
};

// In the order in which they are tried.
std::span<const Switch> inductor_switches();

Blame blame_in_torch(Runtime& runtime, const Program& program, const Verdict& verdict);

}  // namespace diverge
