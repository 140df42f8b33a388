// Rules for ops that make a tensor without reading another. What PyTorch leaves uninitialized is zero.
#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using C = const Call&;

Term filled(C c, const Arg& value, const Exprs& sizes) { return full(c.term(value), c.types.result, sizes); }

Term counter(C c, const Expr& length, DType dtype) {
  return as_tensor(iota(c.machine, index_symbol(0), {length}), dtype);
}

Term make_full(C c) {
  const DType inferred = is_float(c[1].dtype()) ? DType::Float32 : c[1].dtype();
  return full(c[1], c[2].is_none() ? inferred : c.types.result, c.integers(0));
}

Expr integer_range_length(C c) {
  const Expr span = c.integer(1) - c.integer(0);
  const Expr step = c.integer(2);
  require(c, (gt(step, 0) && ge(span, 0)) || (lt(step, 0) && le(span, 0)),
          "the step must lead from start to end");
  return ceil_div(span, step);
}

Expr float_range_length(C c) {
  const Term span = c[1] - c[0];
  require(c, span.op("sym_abs") < kInfinity, "the bounds must be finite");
  require(c, ((c[2] > 0) & (span >= 0)) | ((c[2] < 0) & (span <= 0)), "the step must lead from start to end");
  return to_expr((span / c[2]).op("sym_ceil"));
}

Term arange(C c) {
  const bool integral = !is_float(c[0].dtype()) && !is_float(c[1].dtype()) && !is_float(c[2].dtype());
  const DType dtype = !c[3].is_none() ? c.types.result : integral ? DType::Int64 : DType::Float32;
  const Expr length = integral ? integer_range_length(c) : float_range_length(c);
  require(c, ge(length, 0), "the length is negative");
  if (integral)
    return as_tensor(iota(c.machine, c.integer(0) + c.integer(2) * index_symbol(0), {length}), dtype);
  const DType exact = is_float(dtype) ? DType::Float64 : DType::Int64;
  return as_tensor(counter(c, length, exact) * as_tensor(c[2], exact) + as_tensor(c[0], exact), dtype);
}

// Each half is measured from its own end.
Term linspace(C c) {
  const Expr steps = c.integer(2);
  require(c, ge(steps, 0), "the number of steps is negative");
  const Term start = as_tensor(as_tensor(c[0], c.types.result), DType::Float64);
  const Term end = as_tensor(as_tensor(c[1], c.types.result), DType::Float64);
  const Term position = counter(c, steps, DType::Float64);
  const Term last = to_term(c.machine, steps - 1);
  const Term step = (end - start) / last;
  const Term value = select(position < to_term(c.machine, floor_div(steps, 2)), start + position * step,
                            end - (last - position) * step);
  return rounded(c, select(as_tensor(eq(last, 0), DType::Bool), start, value));
}

Term eye(C c) {
  const Exprs sizes{c.integer(0), c.integer(1)};
  require(c, ge(sizes[0], 0) && ge(sizes[1], 0), "a size is negative");
  return rounded(c, iota(c.machine, eq(index_symbol(0), index_symbol(1)).as_int(), sizes));
}

}  // namespace

void add_creation_rules(RuleTable& t) {
  using Filling = std::initializer_list<std::pair<std::string_view, int>>;
  for (const auto& [name, value] : Filling{{"zeros", 0}, {"empty", 0}, {"ones", 1}}) {
    t.add(name, [value = value](C c) { return filled(c, value, c.integers(0)); });
  }
  for (const auto& [name, value] : Filling{{"zeros_like", 0}, {"empty_like", 0}, {"ones_like", 1}}) {
    t.add(name, [value = value](C c) { return filled(c, value, sizes_of(c[0])); }, ResultLayout::Preserve);
  }
  for (const auto& [name, value] : Filling{{"new_zeros", 0}, {"new_ones", 1}}) {
    t.add(name, [value = value](C c) { return filled(c, value, c.integers(1)); });
  }
  t.add("full", make_full);
  t.add("full_like", [](C c) { return filled(c, c[1], sizes_of(c[0])); }, ResultLayout::Preserve);
  t.add("new_full", [](C c) { return filled(c, c[2], c.integers(1)); });
  t.add(
      "rand_like",
      [](C c) { return library(c.machine, "rand_like", c.args, {{c.types.result, sizes_of(c[0])}}); },
      ResultLayout::Preserve);
  t.add("arange", arange);
  t.add("linspace", linspace);
  t.add("eye", eye);
}

}  // namespace diverge::compile
