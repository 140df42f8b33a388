// Runs a program's steps on the engine, for one side.
#pragma once

#include "engine/autograd/recorder.h"
#include "engine/compile/compiled_function.h"
#include "engine/eager/evaluator.h"
#include "oracles/trace.h"

namespace diverge::native {

// The machines of one run, from the bottom up. Statements go to `top`, which is `recorder` or a layer on it.
struct Stack {
  eager::Evaluator& evaluator;
  autograd::Recorder& recorder;
  Machine& top;
};

// Calls go to `compiled`, or are interpreted if it is null. Set-ups always run eagerly.
Trace run_steps(const Program& program, const Stack& stack, compile::CompiledFunction* compiled = nullptr);

// A plain eager run. Custom ops are checked against their schemas.
Trace run_eagerly(const Program& program, eager::Device* device = nullptr);

// Runs one library call of a compiled graph.
std::vector<Value> run_library_call(const Program& program, const Node& call,
                                    const std::vector<Value>& operands, eager::Device* device);

}  // namespace diverge::native
