// The embedded engine as a target.
#pragma once

#include <memory>

#include "oracles/target.h"

namespace diverge {

// Throws BadInput for an unknown backend or fault, and EnvironmentError for a device that is not usable.
std::unique_ptr<Target> make_native_target(const TargetOptions& options);

}  // namespace diverge
