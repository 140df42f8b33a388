// Changes to a finished program that the target's eager side has to approve, since the engine cannot run the
// result: it has host code, or tensors beyond the engine's limits.
#pragma once

#include "fuzz/grammar/host/weave.h"

namespace diverge::grammar {

// A neighbour of a program with host code. Nothing if no valid one came out.
std::optional<Program> mutate_host_code(const Program& program, Target& target, Rng& rng);

// The program with one dimension next to a size at which compilers change their strategy.
std::optional<Program> enlarge(const Program& program, Target& target, Rng& rng);

}  // namespace diverge::grammar
