// Runs a pipeline's passes. It verifies and explains the result of each, and puts the name of the pass in
// front of any internal error.
#pragma once

#include "engine/compile/loops/executable.h"
#include "engine/compile/pipeline.h"

namespace diverge::compile {

// From capture to partition.
Unit compile_unit(const Program& program, const CallInputs& inputs, Dynamism& dynamism,
                  const Context& context);

// Nothing if the cache is switched off.
std::optional<Unit> load_unit(std::string_view bytes, const Context& context);

// From lowering to the backend.
loops::Executable compile_kernels(const Unit& unit, Direction direction, const Context& context);

// Calls `work`, and turns whatever it throws that is a bug of ours into an InternalError that names `stage`.
void run_stage(std::string_view stage, const std::function<void()>& work);

}  // namespace diverge::compile
