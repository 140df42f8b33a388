// The target that runs programs on the user's PyTorch: eager mode against torch.compile.
// docs/torch-target.md describes its processes and the shortcuts that it takes while searching.
#pragma once

#include <memory>

#include "oracles/target.h"

namespace diverge {

class Runtime;

// Starts `options.python`, which may be a command, an interpreter or an environment's folder. Throws
// EnvironmentError if that cannot import torch or lacks the device, and BadInput for a backend or a
// preloaded module that it does not have.
std::unique_ptr<Target> make_torch_target(TargetOptions options);

// On processes that the caller uses too.
std::unique_ptr<Target> make_torch_target(std::shared_ptr<Runtime> runtime);

}  // namespace diverge
