// Two builds as one target. Each divergence of the build under test is tried on the baseline, and its verdict
// has the outcome as its standing. So searching, shrinking, confirming and replaying need know no more.
#pragma once

#include <memory>

#include "oracles/target.h"

namespace diverge {

// "stock" is the same compiler without the user's backend, modules and planted fault. An interpreter keeps
// them.
TargetOptions baseline_options(TargetOptions options);

// `backend` is what `build` compiles every program with, if anything.
std::unique_ptr<Target> against_baseline(std::shared_ptr<Target> build, std::shared_ptr<Target> baseline,
                                         std::string backend);

// Gives a divergence its standing, from the baseline's verdict on the same program or script.
void set_standing(Verdict& here, const Verdict& there);

}  // namespace diverge
