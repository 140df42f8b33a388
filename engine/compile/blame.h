// Finds the pass that makes a program diverge, by experiment.
#pragma once

#include "engine/compile/pipeline.h"

namespace diverge::compile {

// The name of the guilty pass, given a test of whether the program still diverges under a pipeline. Empty if
// no single pass accounts for it.
std::string blame(const Pipeline& pipeline, const std::function<bool(const Pipeline&)>& diverges);

}  // namespace diverge::compile
