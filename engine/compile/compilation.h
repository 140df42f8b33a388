// The state that the passes hand on while one call is compiled.
#pragma once

#include "engine/compile/capture/dynamism.h"
#include "engine/compile/joint.h"
#include "engine/compile/rules/rule.h"
#include "engine/compile/unit.h"

namespace diverge::compile {

struct Compilation {
  const Program* program = nullptr;
  const RuleTable* rules = nullptr;
  const CallInputs* inputs = nullptr;
  Dynamism* dynamism = nullptr;

  // From capture on: the joint graph, the unit's interface, and what the trace assumed of the arguments.
  Joint joint;
  std::vector<Geometry> geometries;  // by slot
  std::vector<int> specialized;      // the scalar arguments whose values it took

  Unit unit;
};

// Traces the function, and its backward if an output requires grad, into one joint graph.
void capture(Compilation& compilation);

// Guards on every original argument. That a graph no longer reads one says nothing: its sizes may have become
// constants.
void build_guards(Compilation& compilation);

// Splits the joint graph into the unit's forward and backward, and leaves it empty. What the forward saves
// are its further outputs, and the backward's further inputs. They are copies, which later writes cannot
// reach.
void partition(Compilation& compilation);

}  // namespace diverge::compile
