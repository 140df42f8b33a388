// Structure-aware mutation: a program is built again, statement by statement, with a few changes on the way.
#pragma once

#include "engine/core/rng.h"
#include "fuzz/grammar/generator.h"

namespace diverge::grammar {

std::optional<Program> mutate(const GrammarOptions& options, const Program& program, const Program& donor,
                              Rng& rng);

}  // namespace diverge::grammar
