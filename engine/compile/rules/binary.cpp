// Rules for pointwise functions of two operands.
#include <cmath>

#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using enum ScalarOp;
using C = const Call&;
using Named = std::initializer_list<std::pair<std::string_view, ScalarOp>>;

Term both(C c, ScalarOp op) { return map(op, {operand(c, 0), operand(c, 1)}); }

// `plain` op alpha * `scaled`, for the positions of the two operands.
Term with_alpha(C c, ScalarOp op, int plain, int scaled) {
  if (c.args[2] == Arg(1)) return map(op, {operand(c, plain), operand(c, scaled)});
  Term product = map(Mul, {wide(c, scaled), wide(c, 2)});
  // A complex product with one is not the other factor if a part of that is infinite.
  if (is_complex(product.dtype())) product = select(eq(wide(c, 2), 1), wide(c, scaled), product);
  return map(op, {wide(c, plain), product});
}

// The second operand of a product or a quotient. A scalar or a 0-d tensor is not rounded to a half type.
Term factor(C c, DType dtype) { return widen(as_tensor(c[1], c[1].rank() == 0 ? math_type(dtype) : dtype)); }

// Only the divisors that meet an element count.
void require_nonzero_divisor(C c) {
  require(c, c.types.compute != DType::Bool, "not implemented for bool");
  if (is_float(c.types.compute)) return;
  const Exprs sizes = broadcast_sizes(c.machine, sizes_of(c[0]), sizes_of(c[1]));
  require(c, broadcast_to(ne(operand(c, 1), 0), sizes), "integer division by zero");
}

// Whether truncating left a remainder whose sign differs from the divisor's, so that flooring goes one lower.
Term floors_lower(const Term& remainder, const Term& divisor) {
  return ne(remainder, 0) & map(Xor, {remainder < 0, divisor < 0});
}

Term floor_divide(C c) {
  require_nonzero_divisor(c);
  if (!is_float(c.types.compute)) return both(c, Div) - rounded(c, floors_lower(both(c, Rem), operand(c, 1)));
  // Flooring the rounded quotient would give 1 // 0.1 == 10, where the remainder says 9.
  const Term x = as_tensor(operand(c, 0), DType::Float64);
  const Term y = as_tensor(factor(c, c.types.compute), DType::Float64);
  const Term remainder = map(Rem, {x, y});
  const Term whole =
      map(Round, {(x - remainder) / y}) - as_tensor(floors_lower(remainder, y), DType::Float64);
  const Term quotient = x / y;
  return select(eq(y, 0), quotient, select(eq(whole, 0), map(CopySign, {c.term(0.0), quotient}), whole));
}

Term divide(C c) {
  const DType dtype = c.types.compute;
  if (c[2].is_none()) {
    const DType inexact = is_inexact(dtype) ? dtype : DType::Float32;
    // A complex quotient takes several steps, whose rounding would make x / x less than one.
    const DType steps = is_complex(inexact) ? DType::Complex128 : math_type(inexact);
    return as_tensor(
        map(Div, {as_tensor(as_tensor(c[0], inexact), steps), as_tensor(factor(c, inexact), steps)}),
        inexact);
  }
  require(c, !is_complex(dtype), "complex numbers have no rounding mode");
  if (c.args[2].text() == "floor") return rounded(c, floor_divide(c));
  require_nonzero_divisor(c);
  if (!is_float(dtype)) return both(c, Div);
  const Term quotient = map(Div, {wide(c, 0), factor(c, dtype)});
  return rounded(c, map(Trunc, {c[1].rank() == 0 ? quotient : rounded(c, quotient)}));
}

Term remainder(C c) {
  require_nonzero_divisor(c);
  const Term truncated = both(c, Rem);
  return select(floors_lower(truncated, operand(c, 1)), map(Add, {truncated, operand(c, 1)}), truncated);
}

Term power(C c) {
  require(c, c[0].is_tensor() || c[1].is_tensor(), "one operand must be a tensor");
  if (c[1].is_tensor()) return both(c, Pow);
  if (!is_float(c.types.compute)) {
    require(c, c[1] >= 0, "integers have no negative powers");
    return both(c, Pow);
  }
  if (c.args[1] == Arg(2) || c.args[1] == Arg(2.0)) return operand(c, 0).op("square");
  if (c.types.compute == DType::Float16 || !is_float(c[1].dtype())) return both(c, Pow);
  // PyTorch takes roots for these exponents, which differ from powers at -0.0 and at minus infinity.
  const auto root = [&](bool inverse) { return operand(c, 0).op(inverse ? "rsqrt" : "sqrt"); };
  if (const double* exponent = c.args[1].get_if<double>()) {
    return std::abs(*exponent) == 0.5 ? root(*exponent < 0) : both(c, Pow);
  }
  const Term exponent = as_tensor(c[1], DType::Float64);
  return select(eq(exponent, 0.5), root(false), select(eq(exponent, -0.5), root(true), both(c, Pow)));
}

Term logaddexp(C c) {
  const Term x = wide(c, 0);
  const Term y = wide(c, 1);
  const Term distance = select(eq(x, y), 0, map(Abs, {x - y}));
  return map(Max, {x, y}) + map(Log1p, {map(Exp, {-distance})});
}

Term xlogy(C c) {
  const Term x = wide(c, 0);
  const Term y = wide(c, 1);
  return select(eq(x, 0) & !is_nan(y), 0, x * map(Log, {y}));
}

// Takes the number if only one operand is NaN.
Term ignoring_nan(C c, ScalarOp op) {
  const Term x = operand(c, 0);
  const Term y = operand(c, 1);
  return is_float(x.dtype()) ? select(is_nan(x), y, select(is_nan(y), x, both(c, op))) : both(c, op);
}

Term make_complex(C c) {
  require(c, c[0].dtype() == c[1].dtype(), "both parts must have one dtype");
  return map(Complex, {c[0], c[1]});
}

void add_arithmetic(RuleTable& t) {
  add_pointwise(t, "add", [](C c) { return with_alpha(c, Add, 0, 1); });
  add_pointwise(t, "sub", [](C c) { return with_alpha(c, Sub, 0, 1); });
  add_pointwise(t, "rsub", [](C c) { return with_alpha(c, Sub, 1, 0); });
  add_pointwise(t, "mul", [](C c) { return map(Mul, {wide(c, 0), factor(c, c.types.compute)}); });
  t.add("div", divide, ResultLayout::Pointwise);
  add_pointwise(t, "floor_divide", floor_divide);
  add_pointwise(t, "remainder", remainder);
  add_pointwise(t, "fmod", [](C c) {
    require_nonzero_divisor(c);
    return both(c, Rem);
  });
  add_pointwise(t, "pow", power);
  add_pointwise(t, "logaddexp", logaddexp);
  add_pointwise(t, "xlogy", xlogy);
  add_pointwise(t, "heaviside", [](C c) { return select(eq(c[0], 0), c[1], rounded(c, c[0] > 0)); });
  add_pointwise(t, "fmax", [](C c) { return ignoring_nan(c, Max); });
  add_pointwise(t, "fmin", [](C c) { return ignoring_nan(c, Min); });
  t.add("complex", make_complex, ResultLayout::Pointwise);
}

void add_primitives(RuleTable& t) {
  for (const auto& [name, op] : Named{{"atan2", Atan2},
                                      {"hypot", Hypot},
                                      {"copysign", CopySign},
                                      {"maximum", Max},
                                      {"minimum", Min},
                                      {"eq", Eq},
                                      {"ne", Ne},
                                      {"lt", Lt},
                                      {"le", Le},
                                      {"bitwise_and", And},
                                      {"bitwise_or", Or},
                                      {"bitwise_xor", Xor},
                                      {"bitwise_left_shift", Shl},
                                      {"bitwise_right_shift", Shr}}) {
    add_pointwise(t, name, [op = op](C c) { return both(c, op); });
  }
  for (const auto& [name, op] : Named{{"gt", Lt}, {"ge", Le}}) {
    add_pointwise(t, name, [op = op](C c) { return map(op, {operand(c, 1), operand(c, 0)}); });
  }
  for (const auto& [name, op] : Named{{"logical_and", And}, {"logical_or", Or}, {"logical_xor", Xor}}) {
    add_pointwise(t, name, [op = op](C c) {
      return map(op, {as_tensor(operand(c, 0), DType::Bool), as_tensor(operand(c, 1), DType::Bool)});
    });
  }
}

}  // namespace

void add_binary_rules(RuleTable& table) {
  add_arithmetic(table);
  add_primitives(table);
}

}  // namespace diverge::compile
