// What the graph passes work on: the joint forward and backward graph of one trace.
#pragma once

#include "engine/compile/capture/memory.h"
#include "engine/compile/features.h"

namespace diverge::compile {

// What is known about a graph; each level includes those before it.
enum class Level : uint8_t {
  Captured,
  Decomposed,  // no Composite
  Functional,  // no Write
  Real,        // complex values only where graph.h allows them in a lowered graph
};

struct Joint {
  // The forward's inputs, instructions and outputs come first; the backward's inputs are the cotangents.
  Graph graph;
  size_t forward_inputs = 0;
  size_t forward_instructions = 0;
  size_t forward_outputs = 0;

  ShapeEnv env;
  Memory memory;  // meaningless from Level::Functional on
  Level level = Level::Captured;
  Features features;
};

// Throws InternalError, naming the instruction, unless the graph is in SSA form, is well typed and keeps to
// `level`. Sizes are compared by their hints.
void verify(const Graph& graph, const ShapeEnv& env, Level level);

}  // namespace diverge::compile
