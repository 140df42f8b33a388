// The abstract op builder. Whatever is written against a Machine (the interpreter, gradient formulas,
// decompositions) runs unchanged on real tensors and on symbolic ones.
//
// A machine owns its values and hands out Refs to them. A scalar whose value is known is a literal Arg, so
// on the eager machine every Ref is a tensor; on a tracing machine a Ref may also be a symbolic scalar.
#pragma once

#include "engine/ir/op.h"

namespace diverge {

struct CustomOp;
struct Program;

class Machine {
 public:
  virtual ~Machine() = default;

  // Runs a catalog op. `args` has an entry for each parameter, and then the destination of an out= form.
  // The interpreter expands `getitem`, `setitem`, `is_none` and `constant`, so machines never see them.
  // Throws InvalidProgram where PyTorch would raise.
  virtual Args apply(const Op& op, Form form, const Args& args) = 0;

  // Runs a custom op of `program`, with one argument for each parameter of its schema. Results are flattened.
  virtual Args apply_custom(const Program& program, const CustomOp& op, const Args& args) = 0;

  // The tier is Scalar for a symbolic scalar.
  virtual OperandType type(Ref value) const = 0;
  virtual int rank(Ref tensor) const = 0;
  // For a dimension in [0, rank): an integer, or a Ref to a symbolic one.
  virtual Arg size(Ref tensor, int dim) = 0;

  // The truth of a condition. A tracing machine records a guard, or throws DataDependent.
  virtual bool decide(const Arg& condition) = 0;
  // As decide, but false where that would throw. For short cuts whose general path is right either way.
  virtual bool decide_or_false(const Arg& condition) { return decide(condition); }

  // Returns the previous mode. Only machines that record gradients care.
  virtual bool set_grad_enabled(bool /*enabled*/) { return false; }
};

// A machine that passes everything on to another one. Layers override what they add to.
class MachineLayer : public Machine {
 public:
  explicit MachineLayer(Machine& inner) : inner_(inner) {}

  Args apply(const Op& op, Form form, const Args& args) override { return inner_.apply(op, form, args); }
  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override {
    return inner_.apply_custom(program, op, args);
  }
  OperandType type(Ref value) const override { return inner_.type(value); }
  int rank(Ref tensor) const override { return inner_.rank(tensor); }
  Arg size(Ref tensor, int dim) override { return inner_.size(tensor, dim); }
  bool decide(const Arg& condition) override { return inner_.decide(condition); }
  bool decide_or_false(const Arg& condition) override { return inner_.decide_or_false(condition); }
  bool set_grad_enabled(bool enabled) override { return inner_.set_grad_enabled(enabled); }

 protected:
  Machine& inner() const { return inner_; }

 private:
  Machine& inner_;
};

// The type of a literal number or of a machine's value. Throws InvalidProgram for anything else.
OperandType type_of(const Machine& machine, const Arg& arg);
bool is_tensor(const Machine& machine, const Arg& arg);

// Runs the functional form of an op, with defaults for the trailing arguments that are left out.
Args emit_all(Machine& machine, std::string_view op, Args args);
// The same, for an op with one result.
Arg emit(Machine& machine, std::string_view op, Args args);

struct OpTypes {
  DType compute;  // what the operands are converted to
  DType result;
};

// Applies the row's dtype rule. Throws InvalidProgram for an operand whose dtype the row does not accept.
OpTypes infer_types(const Machine& machine, const Op& op, const Args& args);

// Maps a dimension in [-rank, rank) to [0, rank), where a 0-d tensor counts as having one dimension.
// Throws InvalidProgram outside that range.
int wrap_dim(int64_t dim, int rank);

}  // namespace diverge
