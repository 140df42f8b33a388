// Runs programs on both sides in a worker, and has the judge decide. If the worker dies, that is charged to
// the program and the side that were running, and the other programs go to the next worker.
#pragma once

#include <span>

#include "oracles/torch/runtime.h"

namespace diverge {

struct Trial {
  const Program& program;
  nlohmann::json description;  // from Runtime::describe, perhaps changed since
};

// On Lane::Search or Lane::Fresh.
std::vector<Run> run_trials(Runtime& runtime, Lane lane, std::span<const Trial> trials);

}  // namespace diverge
