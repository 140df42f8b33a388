// One bug can show through many ops, and then each has a symptom of its own. If a plainer program fails in
// the same way, that one stands for them all.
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
