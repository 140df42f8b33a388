// The eager machine: runs each op at once, with a direct kernel, on real tensors. It records no gradients.
#pragma once

#include <deque>

#include "engine/core/tensor.h"
#include "engine/ir/machine.h"

namespace diverge::eager {

class Device;

class Evaluator final : public Machine {
 public:
  // `device`, if there is one, gets the calls that it has kernels for, and must outlive this.
  explicit Evaluator(Device* device = nullptr) : device_(device) {}

  // A tensor becomes a new Ref that aliases it; None and scalars become literals.
  Arg insert(const Value& value);
  // The inverse. Throws InvalidProgram for an argument that is not a Value, such as a list.
  Value value(const Arg& arg) const;
  // Stays valid for as long as the evaluator does.
  Tensor& tensor(Ref ref) { return tensors_.at(ref.id); }
  const Tensor& tensor(Ref ref) const { return tensors_.at(ref.id); }

  // An op that throws has written nothing. An op that returns its operand itself returns the same Ref.
  Args apply(const Op& op, Form form, const Args& args) override;
  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;
  OperandType type(Ref value) const override;
  int rank(Ref value) const override { return tensor(value).rank(); }
  Arg size(Ref value, int dim) override { return tensor(value).sizes.at(dim); }
  bool decide(const Arg& condition) override;

 private:
  Ref keep(Tensor tensor);

  Device* device_;
  std::deque<Tensor> tensors_;
};

bool has_kernel(const Op& op);

}  // namespace diverge::eager
