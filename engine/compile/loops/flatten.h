// The flat form of a kernel, which is what backends get; backend.h describes it.
#pragma once

#include "engine/compile/loops/plan.h"

namespace diverge::compile::loops {

struct FlatKernel {
  Kernel kernel;
  std::vector<BufferId> arguments;
};

// Turns indices into addresses, drops loops of one iteration, and merges neighbouring loops that every
// address runs through as one. The order of the points stays.
FlatKernel flatten(const Plan& plan, Kernel kernel);

}  // namespace diverge::compile::loops
