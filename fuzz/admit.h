// Puts divergences that were found outside a campaign into a corpus.
#pragma once

#include "fuzz/intake.h"

namespace diverge {

// Treats the candidates as a campaign would, in a run of their own, and returns the findings that they show.
// `backend` is as in ShrinkOptions.
std::vector<Finding> admit(Corpus& corpus, Target& target, std::vector<Candidate> candidates,
                           const std::string& command_line, const std::string& backend);

}  // namespace diverge
