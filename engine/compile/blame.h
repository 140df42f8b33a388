// Finds the pass that makes a program diverge, by experiment.
#pragma once

#include "engine/compile/pipeline.h"

namespace diverge::compile {

// The name of the guilty pass, given a test of whether the program still diverges under a pipeline. Empty if
// no single pass accounts for it.
std::string blame(const Pipeline& pipeline, const std::function<bool(const Pipeline&)>& diverges);

// `pipeline` with one pass as the stock pipeline has it; nothing if there is no such pass.
std::optional<Pipeline> with_stock_pass(Pipeline pipeline, std::string_view name);

}  // namespace diverge::compile
