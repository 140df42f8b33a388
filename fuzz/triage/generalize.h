// The last op of a minimized program may be no more than the first to touch a bad value, or to draw random
// numbers, and then each op has a symptom of its own. If a multiplication in its place fails too, that
// program stands for them all.
#pragma once

#include <optional>

#include "oracles/target.h"

namespace diverge {

struct Generalization {
  Program program;
  Verdict verdict;
  Blame blame;
};

std::optional<Generalization> generalize(Target& target, const Program& program, const Verdict& verdict,
                                         const Blame& blame);

}  // namespace diverge
