// The record of how differentiable values depend on each other, and the backward sweep over it.
// A variable is one state of one tensor: a write in place gives the tensor a new variable.
#pragma once

#include <vector>

#include "engine/autograd/recorder.h"

namespace diverge::autograd {

using Variable = int;
// Stands for a value that takes no gradient.
inline constexpr Variable kConstant = -1;

class Tape {
 public:
  explicit Tape(Machine& machine) : machine_(machine) {}

  bool empty() const { return tensors_.empty(); }

  // A new variable whose gradient has the sizes and dtype of `tensor`; kConstant if that dtype has none.
  Variable add_variable(Ref tensor);

  // `pullback` may return gradients that are still broadcast, or of a promoted dtype.
  void add_node(std::vector<Variable> inputs, std::vector<Variable> outputs, Pullback pullback);

  // The gradient, or None, for each of `sources`. Runs only the nodes between them and the outputs.
  Args backward(const std::vector<Variable>& outputs, const Args& cotangents,
                const std::vector<Variable>& sources) const;

 private:
  struct Node {
    std::vector<Variable> inputs;
    std::vector<Variable> outputs;
    Pullback pullback;
  };

  std::vector<bool> reachable_from(const std::vector<Variable>& sources) const;

  Machine& machine_;
  std::vector<Ref> tensors_;  // by variable
  std::vector<Node> nodes_;   // in the order that they ran
};

}  // namespace diverge::autograd
