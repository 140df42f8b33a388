#include "engine/compile/rules/notation.h"

#include <numeric>

#include "engine/core/error.h"

namespace diverge::compile {
namespace {

std::string prefixed(const Call& c, std::string_view message) {
  return fmt::format("{}: {}", c.op.name, message);
}

}  // namespace

Term operand(const Call& c, int position) { return as_tensor(c[position], c.types.compute); }
Term wide(const Call& c, int position) { return widen(operand(c, position)); }
Term widen(const Term& tensor) { return as_tensor(tensor, math_type(tensor.dtype())); }
Term attribute(const Call& c, int position) { return as_tensor(c[position], math_type(c.types.compute)); }
Term rounded(const Call& c, const Term& value) { return as_tensor(value, c.types.result); }

void add_pointwise(RuleTable& table, std::string_view op, std::function<Term(const Call&)> build) {
  table.add(
      op, [build = std::move(build)](const Call& c) { return rounded(c, build(c)); },
      ResultLayout::Pointwise);
}

void require(const Call& c, bool condition, std::string_view message) {
  if (!condition) throw InvalidProgram(prefixed(c, message));
}

void require(const Call& c, const Cond& condition, std::string_view message) {
  if (!condition.is_true()) require(c.machine, condition, prefixed(c, message));
}

void require(const Call& c, const Term& condition, std::string_view message) {
  if (!condition.arg().is<bool>()) return require(condition, prefixed(c, message));
  require(c, condition.arg().boolean(), message);
}

void require_sizes(const Call& c, const Exprs& actual, const Exprs& expected, std::string_view what) {
  if (actual == expected) return;
  const std::string message =
      fmt::format("{} must have the sizes {}, but has {}", what, to_string(expected), to_string(actual));
  require(c, actual.size() == expected.size(), message);
  for (size_t dim = 0; dim < actual.size(); ++dim) require(c, eq(actual[dim], expected[dim]), message);
}

int dim_of(const Call& c, int position) { return wrap_dim(c.args[position].integer(), c[0].rank()); }

Dims dim_range(int first, int last) {
  Dims dims(last - first);
  std::iota(dims.begin(), dims.end(), first);
  return dims;
}

Expr size_of(const Term& tensor, int dim) {
  const int wrapped = wrap_dim(dim, tensor.rank());
  return tensor.rank() == 0 ? Expr(1) : sizes_of(tensor)[wrapped];
}

Expr numel(const Term& tensor) { return product(sizes_of(tensor)); }
Term flat(const Term& tensor) { return tensor.rank() == 1 ? tensor : reshape(tensor, {numel(tensor)}); }
Term at_least_1d(const Term& tensor) { return tensor.rank() == 0 ? reindex(tensor, {}, {1}) : tensor; }

Term along(const Term& vector, int dim, const Exprs& sizes) {
  return reindex(vector, {index_symbol(dim)}, sizes);
}

Terms positions_with(const Term& index, int dim) {
  const Exprs sizes = sizes_of(index);
  Terms positions;
  for (int each = 0; each < index.rank(); ++each) {
    positions.push_back(each == dim ? index : iota(index.machine(), index_symbol(each), sizes));
  }
  return positions;
}

Term select(const Term& condition, const Arg& if_true, const Arg& if_false) {
  return map(ScalarOp::Select, {condition, condition.with(if_true), condition.with(if_false)});
}

Term is_nan(const Term& x) {
  return is_inexact(x.dtype()) ? map(ScalarOp::Ne, {x, x}) : full(x.with(false), DType::Bool, sizes_of(x));
}

Term mean_over(const Term& x, const Dims& dims) {
  Expr count = 1;
  for (int dim : dims) count = count * size_of(x, dim);
  return map(ScalarOp::Div, {reduce(Combiner::Sum, x, dims, true), to_term(x.machine(), count)});
}

Term pad_with(const Term& tensor, const Exprs& amounts, const Term& value) {
  Exprs kept = sizes_of(tensor);
  Exprs padded = kept;
  Exprs from = identity_index(tensor.rank());
  Exprs to = from;
  for (size_t pair = 0; 2 * pair < amounts.size(); ++pair) {
    const size_t dim = kept.size() - 1 - pair;
    const Expr& before = amounts[2 * pair];
    const Expr& after = amounts[2 * pair + 1];
    padded[dim] = padded[dim] + before + after;
    kept[dim] = kept[dim] + min(before, 0) + min(after, 0);
    require(tensor.machine(), ge(kept[dim], 0), "pad: more is cut off than there is");
    from[dim] = from[dim] - min(before, 0);
    to[dim] = to[dim] + max(before, 0);
  }
  const Term cropped = reindex(tensor, from, kept);
  return kept == padded ? cropped : update(full(value, tensor.dtype(), padded), cropped, to);
}

}  // namespace diverge::compile
