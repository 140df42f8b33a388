// Faults in decompositions. Each rule here is right but for one case.
#include "engine/compile/faults/planting.h"
#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

// Gets the call and the proper rule.
using Mistake = Results (*)(const Call&, const Rule&);

Fault wrong_rule(std::string_view name, std::string_view description, std::vector<std::string_view> ops,
                 Mistake mistake) {
  return {name, "decompose", description, [ops = std::move(ops), mistake](Pipeline& pipeline) {
            for (std::string_view op : ops) {
              const Rule proper = *pipeline.rules.find(op_named(op));
              pipeline.rules.add(
                  op, [proper, mistake](const Call& c) { return mistake(c, proper); }, proper.layout);
            }
          }};
}

Results with_argument(const Call& c, const Rule& proper, std::string_view param, Arg value) {
  Args args = c.args;
  args[c.op.find_param(param)] = std::move(value);
  return proper.build({c.machine, c.op, args, c.types});
}

// The short cut for an inner size of 1 is taken whenever that cannot be ruled out.
Results outer_product_for_unbacked(const Call& c, const Rule& proper) {
  const Term product = c.term(proper.build(c).values[0]);
  if (!size_of(c[0], -1).contains(symbolic::SymbolKind::Unbacked)) return product;
  const Exprs sizes = sizes_of(product);
  const Term column = gather(c[0], {iota(c.machine, index_symbol(0), sizes), c.term(0)});
  const Term row = gather(c[1], {c.term(0), iota(c.machine, index_symbol(1), sizes)});
  return map(ScalarOp::Mul, {column, row});
}

Results truncating_floor_divide(const Call& c, const Rule& proper) {
  if (!is_integer(c.types.compute)) return proper.build(c);
  return c[0].op("div", {c[1], "trunc"});
}

Results maximum_by_comparison(const Call& c, const Rule& /*proper*/) {
  const Term a = operand(c, 0);
  const Term b = operand(c, 1);
  return select(c.op.name == "maximum" ? a > b : a < b, a, b);
}

Results alpha_lost_on_scalars(const Call& c, const Rule& proper) {
  return c[1].is_tensor() ? proper.build(c) : with_argument(c, proper, "alpha", 1);
}

Results default_correction(const Call& c, const Rule& proper) {
  return with_argument(c, proper, "correction", 1);
}

Results sum_in_own_dtype(const Call& c, const Rule& proper) {
  const Term total = c.term(proper.build(c).values[0]);
  if (!c[3].is_none() || !is_integer(total.dtype())) return total;
  return as_tensor(as_tensor(total, c[0].dtype()), total.dtype());
}

}  // namespace

std::vector<Fault> rule_faults() {
  return {
      wrong_rule("mm-unbacked-broadcast", "mm broadcasts its operands as if an unbacked inner size were 1",
                 {"mm"}, outer_product_for_unbacked),
      wrong_rule("floor-divide-truncates", "floor_divide of integers rounds towards zero", {"floor_divide"},
                 truncating_floor_divide),
      wrong_rule("maximum-drops-nan", "maximum and minimum lose a NaN in their first operand",
                 {"maximum", "minimum"}, maximum_by_comparison),
      wrong_rule("alpha-lost-on-scalars",
                 "add and sub ignore alpha when the other operand is a Python scalar", {"add", "sub"},
                 alpha_lost_on_scalars),
      wrong_rule("variance-correction-ignored", "var, std and var_mean always apply Bessel's correction",
                 {"var", "std", "var_mean"}, default_correction),
      wrong_rule("narrow-sum-overflows", "sum accumulates bools and narrow integers in their own dtype",
                 {"sum"}, sum_in_own_dtype),
  };
}

}  // namespace diverge::compile
