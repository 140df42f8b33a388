// A verdict tells of a program's first fault alone. This looks behind it, by taking parts of the program
// away.
#pragma once

#include "fuzz/triage/candidate_queue.h"

namespace diverge {

// For a divergence that is no regression as it stands: a part of its program that is one. Failing that, if
// the baseline cannot run the program, a part that shows the same failure to be old. Otherwise nothing.
std::optional<Candidate> unmask(Target& target, const Program& program, const Verdict& verdict);

}  // namespace diverge
