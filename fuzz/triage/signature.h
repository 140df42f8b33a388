// The names under which bugs are stored. Each rests on one kind of evidence that divergences have one cause.
#pragma once

#include <string>

#include "fuzz/triage/traits.h"

namespace diverge {

// The same error, raised in the same place. Also for whatever is stored without being minimized.
std::string symptom_signature(const Build& build, const Verdict& verdict);

// Undoing one change of this build cures both.
std::string change_signature(const Build& build, const Blame& blame);

// Both fail in one manner and in one part of the compiler, and need the same of a program.
std::string traits_signature(const Build& build, const Verdict& verdict, const Blame& blame,
                             const Traits& traits);

// Those of a minimized program's traits that can matter to the stage that is blamed.
Traits traits_for(const Blame& blame, const Program& program, const std::vector<CallValues>& values);

// A regression is stored apart from an old bug that looks like it, also by shards that know only one each.
std::string with_standing(const std::string& signature, Standing standing);

// How a program fails. Which of the silent kinds it is does not matter: one cause shows in an output here,
// and in an input there.
std::string manner_of(const Verdict& verdict);

}  // namespace diverge
