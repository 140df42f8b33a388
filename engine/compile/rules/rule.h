// What the compiler knows about a catalog op: one function, which rejects what PyTorch rejects and builds the
// results from other catalog ops and from the primitives below. It is also the op's shape rule, because the
// results that it builds have symbolic sizes.
//
//   table.add("relu6", [](const Call& c) { return c[0].op("clamp", {0, 6}); }, ResultLayout::Pointwise);
//
// A rule sees values, not memory. It never writes and never asks for strides, so it uses `reshape` and not
// `as_strided`; it may return an operand, a view of one or a broadcast, and the result still gets storage of
// its own. In-place and out= forms, zero tensors and wrapper subclasses are dealt with before it is called.
#pragma once

#include <functional>
#include <initializer_list>

#include "engine/compile/graph.h"
#include "engine/ir/term.h"

namespace diverge::compile {

using Terms = std::vector<Term>;

// One call of an op. A scalar argument is a literal, or a Ref if it is symbolic; flags, dimensions, dtypes
// and choices are always literals.
struct Call {
  Machine& machine;
  const Op& op;
  const Args& args;
  OpTypes types;  // from infer_types, which has accepted the operands; not set outside the tensor ops

  Term operator[](int position) const { return {machine, args[position]}; }
  Term term(Arg arg) const { return {machine, std::move(arg)}; }
  // The items of a list argument; anything else counts as a list of one.
  Terms list(int position) const;
  // An Int argument, and an Ints argument.
  Expr integer(int position) const;
  Exprs integers(int position) const;
};

// What a rule returns: a Term, several, or none.
struct Results {
  Results() = default;
  Results(const Term& one) : values{one.arg()} {}
  Results(const Terms& all) : values(all.begin(), all.end()) {}
  Results(std::initializer_list<Term> all) : values(all.begin(), all.end()) {}

  Args values;
};

// The strides that eager mode gives to an op's new tensors. Later views succeed, fail or copy because of
// them.
enum class ResultLayout : uint8_t {
  Contiguous,
  Pointwise,  // dense, in the order of dimensions that TensorIterator picks from the tensor operands
  Preserve,   // those of the first operand if it is dense, else dense in its order of dimensions
};

struct Rule {
  std::function<Results(const Call&)> build;
  ResultLayout layout = ResultLayout::Contiguous;
};

class RuleTable {
 public:
  // Replaces any rule that the op has.
  void add(std::string_view op, std::function<Results(const Call&)> build,
           ResultLayout layout = ResultLayout::Contiguous);
  // Null if the op has no rule.
  const Rule* find(const Op& op) const;

 private:
  std::vector<Rule> rules_;  // by Op::index
};

// A rule for every op of a function that Tracer::apply_language does not answer.
RuleTable stock_rules();

// ---- Sizes ----
// Work on sizes as Exprs, which is much cheaper than Terms, and convert to pass them to a catalog op.

ShapeEnv& env(Machine& machine);
Exprs sizes_of(const Term& tensor);  // none for a scalar
// Of an int or bool scalar. Throws InvalidProgram for anything else.
Expr to_expr(const Term& scalar);
Term to_term(Machine& machine, const Expr& value);
Args to_args(Machine& machine, const Exprs& values);
// The literal that a scalar is, under a guard if it is symbolic. For what shapes the graph itself, such as a
// number of results. Throws Declined if it was computed from data.
Arg specialize(const Term& scalar);
int64_t constant(Machine& machine, const Expr& value);

// Throws InvalidProgram(message) now, or at run time if the condition is on unbacked sizes.
void require(Machine& machine, const Cond& condition, const std::string& message);
// The same for a scalar condition; for a bool tensor, at run time unless every element is true.
void require(const Term& condition, const std::string& message);

// An unbacked size that is not known to be 1 is presumed to equal its counterpart. Where it does not, the
// compiled function declines at run time.
Exprs broadcast_sizes(Machine& machine, const Exprs& a, const Exprs& b);
// Throws InvalidProgram unless the tensor broadcasts to `sizes`.
Term broadcast_to(const Term& tensor, const Exprs& sizes);

// ---- Primitives; graph.h has their meaning ----

// A tensor in `dtype`. A Python scalar becomes a 0-d tensor, converted straight from int64 or double.
Term as_tensor(const Term& operand, DType dtype);
// Broadcasts the operands. Scalars take the dtype of the tensors, which must agree. Half types are computed
// in float32 and rounded back. On bools, Add and Max are Or, and Mul and Min are And.
Term map(ScalarOp op, const Terms& operands);
// `value` is a scalar, literal or symbolic. Requires that no size is negative.
Term full(const Term& value, DType dtype, const Exprs& sizes);
Term iota(Machine& machine, const Expr& value, const Exprs& sizes);
Term reindex(const Term& tensor, Exprs index, Exprs sizes);
Term reshape(const Term& tensor, Exprs sizes);
Term bitcast(const Term& tensor, DType dtype, Exprs sizes);
Term update(const Term& base, const Term& source, Exprs index);
Term cat(const Terms& tensors, int dim);
// These four take half types, and compute in float32; for Sum and Prod, bools give "any" and "all".
// `dims` are in [0, rank), in any order. Indices are broadcast, in `scatter` to the source's sizes.
Term reduce(Combiner combiner, const Term& tensor, std::vector<int> dims, bool keepdim = false);
Term scan(Combiner combiner, const Term& tensor, int dim);
Term gather(const Term& source, const Terms& indices);
Term scatter(Combiner combiner, const Term& base, const Term& source, const Terms& indices);

// Calls the eager kernel of a catalog op at run time, with defaults for the arguments left out. The call is
// dropped if nothing uses it, so the rule validates the arguments. `binds` are sizes of the results that are
// fresh from env().new_unbacked(range), and that the call gives their values.
Terms library(Machine& machine, std::string_view op, Args args, const std::vector<TensorType>& results,
              const Exprs& binds = {});

}  // namespace diverge::compile
