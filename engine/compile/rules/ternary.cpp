// Rules for pointwise functions of three operands.
#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using enum ScalarOp;
using C = const Call&;

Term masked_fill(C c) {
  require(c, c[2].rank() == 0, "the value must be 0-d");
  return select(c[1], operand(c, 2), c[0]);
}

Term clamp(C c) {
  require(c, !c[1].is_none() || !c[2].is_none(), "at least one bound must be given");
  const Term raised = c[1].is_none() ? operand(c, 0) : map(Max, {operand(c, 0), operand(c, 1)});
  return c[2].is_none() ? raised : map(Min, {raised, operand(c, 2)});
}

// Measured from the nearer end, which the weights 0 and 1 then give exactly.
Term lerp(C c) {
  const Term start = wide(c, 0);
  const Term end = wide(c, 1);
  const Term weight = attribute(c, 2);
  const Term near_start = map(Abs, {weight}) < 0.5;
  return select(near_start, start, end) + select(near_start, weight, weight - 1) * (end - start);
}

}  // namespace

void add_ternary_rules(RuleTable& t) {
  add_pointwise(t, "where", [](C c) { return select(c[0], operand(c, 1), operand(c, 2)); });
  t.add("masked_fill", masked_fill);
  add_pointwise(t, "clamp", clamp);
  add_pointwise(t, "clamp_min", [](C c) { return map(Max, {operand(c, 0), operand(c, 1)}); });
  add_pointwise(t, "clamp_max", [](C c) { return map(Min, {operand(c, 0), operand(c, 1)}); });
  add_pointwise(t, "lerp", lerp);
  add_pointwise(t, "addcmul", [](C c) { return wide(c, 0) + attribute(c, 3) * wide(c, 1) * wide(c, 2); });
  add_pointwise(t, "addcdiv", [](C c) { return wide(c, 0) + attribute(c, 3) * wide(c, 1) / wide(c, 2); });
}

}  // namespace diverge::compile
