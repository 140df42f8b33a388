// Rebuilds the joint graph one instruction at a time. It keeps the forward and backward parts apart, and
// redirects the uses of values that have been replaced.
#pragma once

#include <functional>

#include "engine/compile/joint.h"

namespace diverge::compile {

class Rewriter {
 public:
  explicit Rewriter(Joint& joint) : joint_(joint) {}

  // Empties the graph, and calls `visit` with each of its instructions, whose operands have been redirected.
  // Only what `visit` keeps or adds is in the graph afterwards.
  void run(const std::function<void(Instruction&)>& visit);

  void keep(Instruction instruction) { graph().instructions.push_back(std::move(instruction)); }
  ValueId add(Primitive primitive, ValueIds operands, TensorType type) {
    return graph().add(std::move(primitive), std::move(operands), std::move(type));
  }
  void replace(ValueId old_value, ValueId new_value);

  // The instruction that now defines a value; null for an input. Good until the next one is kept or added.
  const Instruction* definition(ValueId value);
  template <class T>
  const T* defined_by(ValueId value) {
    const Instruction* instruction = definition(value);
    return instruction == nullptr ? nullptr : instruction->as<T>();
  }

  Graph& graph() { return joint_.graph; }
  const TensorType& type(ValueId value) const { return joint_.graph.type(value); }

 private:
  void redirect(ValueIds& values) const;

  Joint& joint_;
  ValueIds replacements_;         // by value; -1 for none
  std::vector<int> definitions_;  // by value, for the first `indexed_` instructions; -1 for none
  size_t indexed_ = 0;
};

}  // namespace diverge::compile
