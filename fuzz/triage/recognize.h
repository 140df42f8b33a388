// Tells, for a run or two, that a divergence is a known bug, so that it need not be minimized.
#pragma once

#include "fuzz/triage/candidate_queue.h"
#include "fuzz/triage/known_bugs.h"

namespace diverge {

// The known bug that explains all that is wrong with the candidate, or null. If a known bug's ops are in it
// and it diverges without them too, the candidate goes on without them, so that the minimizer cannot slide
// into that bug.
KnownBug* recognize(Candidate& candidate, KnownBugs& known, Target& target);

}  // namespace diverge
