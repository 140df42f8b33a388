// Adds host code to a program. The engine cannot run it, so the target's eager side says what is valid.
#pragma once

#include <optional>
#include <set>

#include "engine/core/rng.h"
#include "oracles/target.h"

namespace diverge::grammar {

using Focuses = std::set<std::string>;

// The program with so many more scenes of these focuses, each applied to one of its tensors or wrapped around
// some of its ops. Fewer if no more were valid, and nothing if none was. Each has the `cue`, if there is one.
std::optional<Program> weave(Program program, const Focuses& focuses, int scenes, Target& target, Rng& rng,
                             const std::string& cue = "");

// The cheapest backend that mostly reaches what the focuses are about. Empty for the default.
std::string draw_backend(const Focuses& focuses, Rng& rng);

}  // namespace diverge::grammar
