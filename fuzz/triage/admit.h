// Puts divergences that were found outside a campaign into a corpus.
#pragma once

#include "fuzz/triage/intake.h"

namespace diverge {

// Treats the candidates as a campaign would, in a run of their own. Gives the ID of each one's finding, or an
// empty one if it was dropped or there was no time for it. `backend` is as in ShrinkOptions.
std::vector<std::string> admit(Corpus& corpus, Target& target, std::vector<Candidate> candidates,
                               const std::string& command_line, const std::string& backend);

}  // namespace diverge
