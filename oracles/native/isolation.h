// Judges in a child process, so that a crash or a hang of the engine becomes a verdict, and so that a request
// to stop need not wait for the engine.
#pragma once

#include <functional>

#include "oracles/verdict.h"

namespace diverge::native {

// Throws Interrupted soon after `should_stop`, which may be empty, and what `work` throws.
Verdict in_child(const std::function<Verdict()>& work, const std::function<bool()>& should_stop);

}  // namespace diverge::native
