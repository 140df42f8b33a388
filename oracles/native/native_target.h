// The embedded engine as a target.
#pragma once

#include <memory>

#include "oracles/target.h"

namespace diverge {

namespace compile {
class Backend;
}  // namespace compile
namespace eager {
class Processor;
}  // namespace eager

// Throws BadInput for an unknown backend or fault, and EnvironmentError for a device that is not usable.
std::unique_ptr<Target> make_native_target(const TargetOptions& options);
// The same, with parts that may be null: `backend` in place of the one that the options name, and `processor`
// for eager kernels and library calls, which otherwise run on the host.
std::unique_ptr<Target> make_native_target(const TargetOptions& options,
                                           std::unique_ptr<compile::Backend> backend,
                                           std::unique_ptr<eager::Processor> processor);

}  // namespace diverge
