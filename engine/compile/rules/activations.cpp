// Rules for the pointwise functions of torch.nn.functional.
#include <numbers>

#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using enum ScalarOp;
using C = const Call&;

Term relu6(const Term& x) { return x.op("clamp", {0, 6}); }

// log(1 + exp(x)), without overflow.
Term soft_ramp(const Term& x) { return x.op("relu") + map(Log1p, {map(Exp, {-map(Abs, {x})})}); }

// Both forms avoid adding 1 to a value near -1.
Term gelu(C c) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Term x = wide(c, 0);
  if (c.args[1].text() == "none") return x * 0.5 * map(Erfc, {x / -sqrt2});
  return x * ((x + x * x * x * 0.044715) * (2 * sqrt2 * inv_sqrtpi)).op("sigmoid");
}

Term softplus(C c) {
  const Term scaled = wide(c, 0) * attribute(c, 1);
  return select(scaled > attribute(c, 2), wide(c, 0), soft_ramp(scaled) / attribute(c, 1));
}

Term hardtanh(C c) {
  require(c, !(c[1] > c[2]), "min_val cannot be above max_val");
  return map(Min, {map(Max, {c[0], operand(c, 1)}), operand(c, 2)});
}

Term softshrink(C c) {
  require(c, c[1] >= 0, "lambd cannot be negative");
  const Term x = wide(c, 0);
  const Term width = attribute(c, 1);
  return select(map(Abs, {x}) <= width, x * 0, x - map(CopySign, {width, x}));
}

Term glu(C c) {
  require(c, c[0].rank() > 0, "the input cannot be 0-d");
  const int dim = dim_of(c, 1);
  require(c, eq(mod(size_of(c[0], dim), 2), 0), "the dimension must have an even size");
  Exprs sizes = sizes_of(c[0]);
  sizes[dim] = floor_div(sizes[dim], 2);
  Exprs second = identity_index(c[0].rank());
  second[dim] = second[dim] + sizes[dim];
  const Term x = wide(c, 0);
  return reindex(x, identity_index(x.rank()), sizes) * reindex(x, second, sizes).op("sigmoid");
}

}  // namespace

void add_activation_rules(RuleTable& t) {
  add_pointwise(t, "relu", [](C c) { return map(Max, {c[0], c.term(0)}); });
  add_pointwise(t, "relu6", [](C c) { return relu6(c[0]); });
  add_pointwise(t, "silu", [](C c) { return wide(c, 0) / (map(Exp, {-wide(c, 0)}) + 1); });
  add_pointwise(t, "mish", [](C c) { return wide(c, 0) * map(Tanh, {soft_ramp(wide(c, 0))}); });
  add_pointwise(t, "hardswish", [](C c) { return wide(c, 0) * (relu6(wide(c, 0) + 3) / 6); });
  add_pointwise(t, "hardsigmoid", [](C c) { return relu6(wide(c, 0) + 3) / 6; });
  t.add("logsigmoid", [](C c) { return rounded(c, -soft_ramp(-wide(c, 0))); });
  add_pointwise(t, "leaky_relu",
                [](C c) { return select(c[0] > 0, wide(c, 0), wide(c, 0) * attribute(c, 1)); });
  add_pointwise(t, "elu", [](C c) {
    return select(c[0] <= 0, map(Expm1, {wide(c, 0)}) * attribute(c, 1), wide(c, 0));
  });
  add_pointwise(t, "gelu", gelu);
  add_pointwise(t, "softplus", softplus);
  add_pointwise(t, "hardtanh", hardtanh);
  add_pointwise(t, "softshrink", softshrink);
  add_pointwise(t, "threshold",
                [](C c) { return select(wide(c, 0) <= attribute(c, 1), operand(c, 2), c[0]); });
  t.add("glu", [](C c) { return rounded(c, glu(c)); });
}

}  // namespace diverge::compile
