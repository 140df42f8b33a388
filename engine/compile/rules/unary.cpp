// Rules for pointwise functions of one tensor.
#include <numbers>

#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using enum ScalarOp;
using C = const Call&;
using Named = std::initializer_list<std::pair<std::string_view, ScalarOp>>;
using std::numbers::pi;

Term magnitude(const Term& x) {
  return is_complex(x.dtype()) ? map(Hypot, {map(Real, {x}), map(Imag, {x})}) : map(Abs, {x});
}

// Zero for NaN.
Term sign(C c) {
  if (c.types.compute == DType::Bool) return c[0];
  return map(Sub, {rounded(c, c[0] > 0), rounded(c, c[0] < 0)});
}

Term sgn(C c) {
  if (!is_complex(c.types.compute)) return sign(c);
  const Term length = magnitude(c[0]);
  return select(eq(length, 0), 0, map(Complex, {map(Real, {c[0]}) / length, map(Imag, {c[0]}) / length}));
}

Term conjugate(C c) {
  return is_complex(c.types.compute) ? map(Complex, {map(Real, {c[0]}), -map(Imag, {c[0]})}) : c[0];
}

// exp(-x) would overflow, and give 0, while the result is still a subnormal number.
Term sigmoid(C c) {
  const Term x = wide(c, 0);
  const Term decay = map(Exp, {-map(Abs, {x})});
  return select(x < 0, decay, 1) / (decay + 1);
}

Term sinc(C c) {
  // The sine of a large multiple of pi needs every bit of its argument.
  const Term angle = as_tensor(operand(c, 0), DType::Float64) * pi;
  return select(eq(angle, 0), 1, map(Sin, {angle}) / angle);
}

Term logit(C c) {
  const Term x = wide(c, 0);
  // Near one half the odds are near 1, where their logarithm would cancel.
  const Term central = map(Log1p, {(x * 2 - 1) / (1 - x)});
  return select((x > 0.25) & (x < 0.75), central, map(Log, {x / (1 - x)}));
}

double largest_finite(DType dtype) {
  if (dtype == DType::Float16) return 0x1.ffcp15;
  if (dtype == DType::BFloat16) return 0x1.fep127;
  return dtype == DType::Float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Term nan_to_num(C c) {
  const Term x = c[0];
  if (!is_float(x.dtype())) return x;
  const auto given_or = [&](int position, double fallback) {
    return c[position].is_none() ? fallback : c.args[position];
  };
  const double largest = largest_finite(x.dtype());
  const Term finite =
      select(eq(x, kInfinity), given_or(2, largest), select(eq(x, -kInfinity), given_or(3, -largest), x));
  return select(is_nan(x), given_or(1, 0), finite);
}

void add_math(RuleTable& t) {
  for (const auto& [name, op] :
       Named{{"acos", Acos},   {"acosh", Acosh}, {"asin", Asin},   {"asinh", Asinh},   {"atan", Atan},
             {"atanh", Atanh}, {"cos", Cos},     {"cosh", Cosh},   {"erf", Erf},       {"erfc", Erfc},
             {"exp", Exp},     {"exp2", Exp2},   {"expm1", Expm1}, {"lgamma", Lgamma}, {"log", Log},
             {"log10", Log10}, {"log1p", Log1p}, {"log2", Log2},   {"sin", Sin},       {"sinh", Sinh},
             {"sqrt", Sqrt},   {"tan", Tan},     {"tanh", Tanh}}) {
    add_pointwise(t, name, [op = op](C c) { return map(op, {operand(c, 0)}); });
  }
  add_pointwise(t, "deg2rad", [](C c) { return wide(c, 0) * (pi / 180); });
  add_pointwise(t, "rad2deg", [](C c) { return wide(c, 0) * (180 / pi); });
  add_pointwise(t, "logit", logit);
  add_pointwise(t, "reciprocal", [](C c) { return map(Div, {c.term(1), operand(c, 0)}); });
  add_pointwise(t, "rsqrt", [](C c) { return map(Div, {c.term(1), map(Sqrt, {wide(c, 0)})}); });
  add_pointwise(t, "sigmoid", sigmoid);
  add_pointwise(t, "sinc", sinc);
}

void add_exact(RuleTable& t) {
  for (const auto& [name, op] : Named{{"floor", Floor}, {"ceil", Ceil}, {"round", Round}, {"trunc", Trunc}}) {
    add_pointwise(t, name, [op = op](C c) { return is_float(c.types.compute) ? map(op, {c[0]}) : c[0]; });
  }
  add_pointwise(t, "frac", [](C c) { return map(Sub, {c[0], map(Trunc, {c[0]})}); });
  add_pointwise(t, "neg", [](C c) { return map(Neg, {c[0]}); });
  add_pointwise(t, "abs", [](C c) { return magnitude(c[0]); });
  add_pointwise(t, "sign", sign);
  add_pointwise(t, "sgn", sgn);
  add_pointwise(t, "square", [](C c) { return map(Mul, {operand(c, 0), operand(c, 0)}); });
  t.add("conj", conjugate, ResultLayout::Preserve);
  t.add("conj_physical", conjugate, ResultLayout::Preserve);
  add_pointwise(t, "bitwise_not", [](C c) { return map(Not, {c[0]}); });
  add_pointwise(t, "nan_to_num", nan_to_num);
}

void add_predicates(RuleTable& t) {
  add_pointwise(t, "logical_not", [](C c) { return map(Not, {as_tensor(c[0], DType::Bool)}); });
  add_pointwise(t, "isnan", [](C c) { return is_nan(c[0]); });
  // An integer promotes to a finite float.
  add_pointwise(t, "isposinf", [](C c) { return eq(c[0], kInfinity); });
  add_pointwise(t, "isneginf", [](C c) { return eq(c[0], -kInfinity); });
  add_pointwise(t, "isinf", [](C c) { return eq(c[0], kInfinity) | eq(c[0], -kInfinity); });
  add_pointwise(t, "isfinite", [](C c) { return (c[0] < kInfinity) & (c[0] > -kInfinity); });
  add_pointwise(t, "signbit",
                [](C c) { return is_float(c.types.compute) ? map(SignBit, {c[0]}) : c[0] < 0; });
}

}  // namespace

void add_unary_rules(RuleTable& table) {
  add_math(table);
  add_exact(table);
  add_predicates(table);
}

}  // namespace diverge::compile
