// The machine that rules run on. It applies each op by its rule, and so appends primitives to a graph.
// A Ref is the id of a value of that graph. It knows nothing of memory; capture/tracer.h adds that.
#pragma once

#include "engine/compile/features.h"
#include "engine/compile/rules/rule.h"

namespace diverge::compile {

// A Python float whose value may change from call to call. It is computed in the graph like a tensor, and its
// value is looked at only by guarding on everything that it was computed from.
struct SymbolicFloat {
  ValueId tensor = -1;         // 0-d float64
  std::optional<double> hint;  // none if it was computed from data
  std::vector<int> arguments;  // the float arguments that it was computed from
  Exprs integers;              // likewise
};

class Builder final : public Machine {
 public:
  // All must outlive the builder.
  Builder(Graph& graph, ShapeEnv& env, const RuleTable& rules, Features features);

  // Functional forms only.
  Args apply(const Op& op, Form form, const Args& args) override;
  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;
  OperandType type(Ref value) const override;
  int rank(Ref tensor) const override { return graph_.type(tensor.id).rank(); }
  Arg size(Ref tensor, int dim) override;
  bool decide(const Arg& condition) override;
  bool decide_or_false(const Arg& condition) override;

  Graph& graph() { return graph_; }
  ShapeEnv& env() { return env_; }
  const Rule& rule(const Op& op) const;
  Term add(Primitive primitive, ValueIds operands, TensorType type);

  // An int, or a bool if `dtype` says so. A constant comes back as a literal.
  Arg integer(Expr value, DType dtype = DType::Int64);
  Arg real(SymbolicFloat value);
  // Null for any other kind of argument.
  const Expr* find_integer(const Arg& arg) const;
  const SymbolicFloat* find_real(const Arg& arg) const;

  Arg specialize(const Arg& scalar);
  // `args` with flags and dimensions specialized; nothing if they are all literals already.
  std::optional<Args> with_literals(const Op& op, const Args& args);
  // The float arguments whose present values the graph depends on.
  const std::vector<int>& specialized_arguments() const { return specialized_arguments_; }

 private:
  using Scalar = std::variant<std::monostate, Expr, SymbolicFloat>;

  Arg add_scalar(DType dtype, Scalar value);
  const Scalar* find_scalar(const Arg& arg) const;

  Graph& graph_;
  ShapeEnv& env_;
  const RuleTable& rules_;
  Features features_;
  std::vector<Scalar> scalars_;  // by value id; may stop short of the graph's values
  std::vector<int> specialized_arguments_;
};

// Rules run on a Builder only.
Builder& builder_of(Machine& machine);

// The graph's value for a tensor. Throws InvalidProgram for anything else.
ValueId value_of(const Term& tensor);

// Appends a Library instruction for `call`, whose Refs are the builder's. `written` are among its tensors,
// and each adds a result after `results`.
Terms call_library(Builder& builder, Node call, const ValueIds& written, std::vector<TensorType> results,
                   std::vector<symbolic::Symbol> binds);

// The value of a one-element tensor, as a Python scalar.
Term item(const Term& tensor);

}  // namespace diverge::compile
