// What a gradient formula is, and the table of them. The formulas are in formulas/, a file for each family.
#pragma once

#include <initializer_list>
#include <vector>

#include "engine/ir/term.h"

namespace diverge::autograd {

// An op that ran. For an in-place form, the first argument is a copy of the old value, and the result is the
// tensor that was written.
struct Call {
  const Op* op = nullptr;
  Args args;
  Args results;
};

// The arguments and results of a call that have been written since it ran.
struct Overwritten {
  std::vector<Ref> args;
  std::vector<Ref> results;
};

// A tensor among a call's arguments: `item` counts within a list.
struct Position {
  int param = 0;
  int item = 0;
};

// One question to a formula: given the gradients of a call's results, what is that of one operand?
class Backward {
 public:
  Backward(Machine& machine, const Call& call, const Args& gradients, const Overwritten& overwritten,
           Position operand)
      : machine_(machine), call_(call), gradients_(gradients), overwritten_(overwritten), operand_(operand) {}

  std::string_view op() const { return call_.op->name; }
  int wrt() const { return operand_.param; }
  int item() const { return operand_.item; }
  int result_count() const { return static_cast<int>(call_.results.size()); }

  bool has_grad(int result) const { return !gradients_.at(result).is_none(); }
  // Zeros for a result that received no gradient.
  Term grad(int result = 0) const;

  // For reading elements. These throw InvalidProgram if the tensor was written, so a formula uses them for
  // exactly the tensors that PyTorch saves.
  Term saved(int param) const;
  Term result(int index = 0) const;

  // For attributes, and for the sizes and dtype of a tensor.
  Term meta(int param) const { return {machine_, call_.args.at(param)}; }
  const Arg& attribute(int param) const { return call_.args.at(param); }
  // A dimension attribute, wrapped by the rank of the first argument.
  int dim(int param) const;

  Machine& machine() const { return machine_; }

 private:
  Term unwritten(const Arg& value, const std::vector<Ref>& overwritten) const;

  Machine& machine_;
  const Call& call_;
  const Args& gradients_;
  const Overwritten& overwritten_;
  Position operand_;
};

// The result may be None, still broadcast, or of a promoted dtype. Complex gradients are conjugated, as in
// PyTorch.
using Formula = Term (*)(const Backward&);

// Computes an op's result again from other ops, whose formulas then give its gradient. For the ops that
// PyTorch differentiates in the same way, so that the same tensors are saved.
using Expansion = Term (*)(const std::vector<Term>& args);

struct Derivative {
  Formula formula = nullptr;
  Expansion expansion = nullptr;
  std::vector<int> ignored;   // parameters whose elements the result does not depend on
  std::vector<int> rejected;  // parameters that may not require grad
  DTypeSet refused;           // result dtypes for which the op raises if an operand requires grad

  bool exists() const { return formula != nullptr || expansion != nullptr; }
};

class Derivatives {
 public:
  Derivatives() : by_op_(catalog().size()) {}

  Derivative& add(std::string_view op, Formula formula);
  void add(std::initializer_list<std::string_view> ops, Formula formula);
  Derivative& expand(std::string_view op, Expansion expansion);

  const Derivative& of(const Op& op) const { return by_op_[op.index]; }

 private:
  std::vector<Derivative> by_op_;
};

const Derivative& derivative_of(const Op& op);

void add_unary(Derivatives& table);
void add_arithmetic(Derivatives& table);
void add_activations(Derivatives& table);
void add_views(Derivatives& table);
void add_movement(Derivatives& table);
void add_indexing(Derivatives& table);
void add_reductions(Derivatives& table);
void add_products(Derivatives& table);
void add_layers(Derivatives& table);
void add_windows(Derivatives& table);

}  // namespace diverge::autograd
