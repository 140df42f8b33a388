// Tries work in a child process first, so that a crash or a hang of the engine becomes a verdict.
#pragma once

#include <functional>
#include <optional>

#include "oracles/trace.h"

namespace diverge::native {

// How the child died, or nothing if `work` returned or threw. Throws Interrupted once `should_stop` is true.
std::optional<Failure> try_in_child(const std::function<void()>& work,
                                    const std::function<bool()>& should_stop);

}  // namespace diverge::native
