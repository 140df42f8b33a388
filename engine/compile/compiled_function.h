// A program's function, compiled on demand: the one entry point to the compiled path.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/error.h"
#include "engine/ir/program.h"

namespace diverge::compile {

class Backend;   // engine/compile/backend.h
class Pipeline;  // the passes and rules to use; engine/compile/pipeline.h

// The compiler declines, for a reason that docs/architecture.md lists under "Limits". Not a bug.
struct Declined : Error {
  using Error::Error;
};

// The parts that a compiled function is made with. All must outlive it.
struct Context {
  const Pipeline* pipeline = nullptr;
  Backend* backend = nullptr;
  // Runs a library call eagerly: a catalog op that is not compiled (GEMM, sort), or a custom op. The nodes'
  // Refs index `operands`.
  std::function<std::vector<Value>(const Node& call, const std::vector<Value>& operands)> library;
  std::vector<uint64_t>* features = nullptr;  // if set, receives hashes of rules fired, guards and fusions
  std::string* explanation = nullptr;         // if set, receives the graph after each pass, guards, kernels
};

struct Argument {
  Value value;          // a tensor's `requires_grad` says whether gradients flow to it
  bool is_leaf = true;  // or a view of one; such a tensor may not be written while it requires grad
  // Which tensor objects the argument and its base are to autograd: equal numbers mean the same object, and
  // -1 means none of the others.
  int identity = -1;
  int base_identity = -1;
  bool base_requires_grad = false;
};

struct CallResult {
  // A tensor's `requires_grad` says whether it is differentiable. Outputs alias inputs as they do eagerly.
  std::vector<Value> outputs;
  // Takes a gradient or None for each output. Gives one or None for each argument, and then one or None for
  // each argument's base: what flows through aliased writes or through `base` goes there directly. Empty if
  // no output is differentiable.
  std::function<std::vector<Value>(const std::vector<Value>&)> backward;
};

class CompiledFunction {
 public:
  // `program` must outlive this. Throws BadInput if its setting native.disable names no optional pass.
  CompiledFunction(const Program& program, Context context);
  ~CompiledFunction();

  // Compiles unless a cached graph's guards accept the arguments, runs it, and writes back to the inputs.
  // Throws InvalidProgram where eager would, Declined, DataDependent or BranchOnData, and InternalError
  // with a message that starts with "PASS: ".
  CallResult call(const std::vector<Argument>& arguments);

  // Forgets every graph in memory and what has been learned about sizes. The disk cache stays.
  void restart();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace diverge::compile
