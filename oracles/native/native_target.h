// The embedded engine as a target.
#pragma once

#include <memory>

#include "oracles/target.h"

namespace diverge {

namespace compile {
class Backend;
}  // namespace compile

// Throws BadInput for an unknown backend or fault, and EnvironmentError for a device that is not usable.
std::unique_ptr<Target> make_native_target(const TargetOptions& options);
// The same, with `backend` in place of the one that the options name.
std::unique_ptr<Target> make_native_target(const TargetOptions& options,
                                           std::unique_ptr<compile::Backend> backend);

}  // namespace diverge
