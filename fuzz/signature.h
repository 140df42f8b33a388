// Decides which divergences are one bug: those with the same signature.
#pragma once

#include <string>
#include <vector>

#include "corpus/records.h"

namespace diverge {

// Whether the symptom alone identifies the bug, as an error's message and frame do. A wrong value, or
// PyTorch dying of a signal, says nothing about its cause.
bool symptom_identifies(const Build& build, const Verdict& verdict);

// For such a divergence, and for any that is stored without being minimized.
std::string symptom_signature(const Build& build, const Verdict& verdict);

// For the others. On the engine it is the guilty pass. On PyTorch, whose stages are too large for that, it
// is the stage and the minimized program's essence. Which of the silent kinds it is does not matter: one
// cause shows in an output here, and in a gradient or an input there.
std::string blame_signature(const Build& build, const Verdict& verdict, const Blame& blame,
                            const Program& program);

// The nodes of a minimized program that its bug is likely to be about, the most telling one first. Ops that
// merely carry a value to an output are left out, unless there is nothing else.
std::vector<const Node*> essential_nodes(const Program& program);

// Those nodes' names, sorted, with all ordinary views called "view" and all pointwise writes "write". Where
// any pointwise op would have done, it names the kind of program instead.
std::string essence(const Program& program, const Verdict& verdict);

}  // namespace diverge
