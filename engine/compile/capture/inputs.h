// Turns the arguments of a call into symbolic values. Sizes of 0 and 1 are specialized, equal dynamic sizes
// share a symbol, and a stride is a product of sizes wherever it can be.
#pragma once

#include "engine/autograd/recorder.h"
#include "engine/compile/capture/pair_layer.h"
#include "engine/compile/compilation.h"

namespace diverge::compile {

// The layers of one trace, innermost first.
struct Machines {
  explicit Machines(Compilation& compilation);

  Builder builder;
  Tracer tracer;
  PairLayer pairs;
  autograd::Recorder recorder;
};

struct TracedInputs {
  Args arguments;
  std::vector<int> sources;  // the slots that gradients are taken for
  ValueIds values;           // by slot
};

// Adds the graph's inputs and their feeds, and fills in the compilation's geometries and specialized
// arguments.
TracedInputs trace_inputs(Compilation& compilation, Machines& machines);

}  // namespace diverge::compile
