// Proves that programs are really compiled and compared, before a run relies on it.
#pragma once

#include "oracles/torch/runtime.h"

namespace diverge {

struct CanaryResult {
  SelfTest test;
  bool search_works = true;  // if not, even without any shortcut, every program has to run alone
};

// As Target::self_test.
CanaryResult run_canaries(Runtime& runtime, Route route, const std::string& backend);

// Whether `check` can still intercept a script's compiled calls and backward passes.
std::vector<PatchStatus> probe_script_patches(Runtime& runtime);

}  // namespace diverge
