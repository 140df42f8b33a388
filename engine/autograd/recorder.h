// Reverse-mode differentiation, as a layer over any machine. Over the eager machine it is eager autograd;
// over a tracing machine it writes the joint forward and backward graph.
//
// It follows PyTorch: views and in-place writes are differentiated through their base, a leaf that requires
// grad cannot be written while gradients are on, and backward fails if a tensor that it needs was written.
#pragma once

#include <functional>
#include <memory>

#include "engine/ir/machine.h"

namespace diverge::autograd {

// Maps a gradient (or None) for each output of an opaque computation to one (or None) for each input.
using Pullback = std::function<Args(const Args& gradients)>;

class Recorder final : public MachineLayer {
 public:
  // Values that `inner` already has count as separate tensors that do not require grad.
  explicit Recorder(Machine& inner);
  ~Recorder() override;

  Args apply(const Op& op, Form form, const Args& args) override;
  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;
  bool set_grad_enabled(bool enabled) override;

  // Makes `tensor` a source of gradients. Unlike a leaf, a non-leaf may be written in place; `gradients` then
  // gives the gradient of the value that it had when it was watched. The op `requires_grad` watches a leaf.
  void watch(Ref tensor, bool is_leaf);
  bool requires_grad(Ref tensor) const;
  // Whether the tensor, or the one that it is a view of, is a leaf that requires grad.
  bool is_leaf_or_view_of_leaf(Ref tensor) const;
  // Whether it is a view that nothing has read since its base came to require grad. Until something does, it
  // cannot be written.
  bool is_unread_view(Ref tensor) const;

  // Records a computation that ran elsewhere, such as a compiled graph. Each output is a new tensor, or one
  // of the inputs that it wrote to.
  void record_opaque(const std::vector<Ref>& inputs, const std::vector<Ref>& outputs, Pullback pullback);

  // The gradient for each of `sources`, or None where no output depends on it.
  Args gradients(const std::vector<Ref>& outputs, const Args& cotangents, const std::vector<Ref>& sources);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

bool has_formula(const Op& op);

}  // namespace diverge::autograd
