// Runs a function of a program on any Machine: eagerly, or to capture it.
#pragma once

#include "engine/core/error.h"
#include "engine/ir/machine.h"
#include "engine/ir/program.h"

namespace diverge {

// The machine's value for each value of a function, by id.
using Environment = std::vector<Arg>;

// Thrown in place of DataDependent when it is the program's own branch that needs the value.
struct BranchOnData : DataDependent {
  using DataDependent::DataDependent;
};

// Runs `function` and returns its results. Throws Unsupported at a foreign call.
Args interpret(const Program& program, const Function& function, const Args& args, Machine& machine);

// Runs one node, and enters its results in `environment`, which must have room for them.
void interpret_node(const Program& program, const Node& node, Environment& environment, Machine& machine);

// Runs a node whose arguments are already the machine's values, and returns its results. Not for branches.
Args apply_node(const Program& program, const Node& node, const Args& args, Machine& machine);

// `args` with each Ref replaced by its value in `environment`.
Args resolve(Args args, const Environment& environment);

// `args` with nested lists spliced in.
Args flatten(const Args& args);

}  // namespace diverge
