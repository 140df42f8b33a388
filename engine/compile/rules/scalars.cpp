// Python's arithmetic. Integers stay expressions of the symbols. Floats are computed in the graph, except
// where a result is an integer or a bool: that takes a guard on the operands, or a new unbacked symbol.
#include <cmath>

#include "engine/compile/rules/builder.h"
#include "engine/compile/rules/families.h"
#include "engine/core/error.h"

namespace diverge::compile {
namespace {

// clang-format off
enum class Arithmetic : uint8_t {
  Add, Sub, Mul, TrueDiv, FloorDiv, Mod, Pow, Min, Max, Eq, Ne, Lt, Le, Gt, Ge, And, Or,
  Neg, Abs, Not, Int, Float, Floor, Ceil, Round, Sqrt,
};
// clang-format on
using enum Arithmetic;

constexpr std::array kOpNames = {"sym_add",   "sym_sub", "sym_mul", "sym_truediv", "sym_floordiv", "sym_mod",
                                 "sym_pow",   "sym_min", "sym_max", "sym_eq",      "sym_ne",       "sym_lt",
                                 "sym_le",    "sym_gt",  "sym_ge",  "sym_and",     "sym_or",       "sym_neg",
                                 "sym_abs",   "sym_not", "sym_int", "sym_float",   "sym_floor",    "sym_ceil",
                                 "sym_round", "sym_sqrt"};

int64_t whole(double value) {
  if (!std::isfinite(value)) throw InvalidProgram("cannot convert {} to an integer", value);
  if (std::abs(value) >= 0x1p63) throw Unsupported("{} is beyond 64 bits", value);
  return static_cast<int64_t>(value);
}

double nonzero(double divisor) {
  if (divisor == 0) throw InvalidProgram("division by zero");
  return divisor;
}

double float_mod(double a, double b) {
  const double rest = std::fmod(a, nonzero(b));
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

double float_floor_div(double a, double b) {
  const double rest = std::fmod(a, nonzero(b));
  const double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return quotient - std::floor(quotient) > 0.5 ? std::ceil(quotient) : std::floor(quotient);
}

double float_pow(double a, double b) {
  if (a == 0 && b < 0 && std::isfinite(b)) throw InvalidProgram("zero cannot be raised to a negative power");
  const double power = std::pow(a, b);
  if (!std::isfinite(a) || !std::isfinite(b)) return power;
  if (std::isnan(power)) throw Unsupported("the engine has no complex scalars");
  if (std::isinf(power)) throw InvalidProgram("the power is out of range");
  return power;
}

// For literals, of which one is a float or the result is.
Arg fold(Arithmetic op, const Arg& left, const Arg& right) {
  const double a = left.number();
  const double b = right.number();
  switch (op) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case TrueDiv: return a / nonzero(b);
    case FloorDiv: return float_floor_div(a, b);
    case Mod: return float_mod(a, b);
    case Pow: return float_pow(a, b);
    case Min: return b < a ? right : left;
    case Max: return b > a ? right : left;
    case Eq: return a == b;
    case Ne: return a != b;
    case Lt: return a < b;
    case Le: return a <= b;
    case Gt: return a > b;
    case Ge: return a >= b;
    case Neg: return -a;
    case Abs: return std::abs(a);
    case Not: return a == 0;
    case Int: return whole(a);
    case Float: return a;
    case Floor: return whole(std::floor(a));
    case Ceil: return whole(std::ceil(a));
    case Round: return whole(std::nearbyint(a));
    case Sqrt:
      if (a < 0) throw InvalidProgram("sqrt of a negative number");
      return std::sqrt(a);
    default: throw InvalidProgram("& and | do not take floats");
  }
}

Expr integer_power(Expr base, int64_t exponent) {
  Expr power = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) power = power * base;
    if (exponent > 1) base = base * base;
  }
  return power;
}

// Nothing if the result is a float.
std::optional<Arg> on_integers(Arithmetic op, const Term& left, const Term& right) {
  Builder& builder = builder_of(left.machine());
  const Expr a = to_expr(left);
  const Expr b = to_expr(right);
  const bool bools = left.dtype() == DType::Bool && right.dtype() == DType::Bool;
  const auto truth = [&](const Cond& condition) { return builder.integer(condition.as_int(), DType::Bool); };
  if (op == FloorDiv || op == Mod || op == TrueDiv) require(builder, ne(b, 0), "division by zero");
  switch (op) {
    case Add: return builder.integer(a + b);
    case Sub: return builder.integer(a - b);
    case Mul: return builder.integer(a * b);
    case FloorDiv: return builder.integer(floor_div(a, b));
    case Mod: return builder.integer(mod(a, b));
    case Pow: {
      constexpr int64_t kMaxDegree = 4;
      const int64_t exponent = constant(builder, b);
      if (exponent < 0) return std::nullopt;
      return builder.integer(integer_power(exponent <= kMaxDegree ? a : constant(builder, a), exponent));
    }
    case Min:
    case Max:
      // The result is one of the operands, and has its type.
      if (left.dtype() != right.dtype())
        return constant(builder, (op == Min ? lt(b, a) : gt(b, a)).as_int()) != 0 ? right : left;
      return builder.integer(op == Min ? min(a, b) : max(a, b), left.dtype());
    case Eq: return truth(eq(a, b));
    case Ne: return truth(ne(a, b));
    case Lt: return truth(lt(a, b));
    case Le: return truth(le(a, b));
    case Gt: return truth(gt(a, b));
    case Ge: return truth(ge(a, b));
    case And:
      return bools ? truth(Cond(a) && Cond(b)) : specialize(left).integer() & specialize(right).integer();
    case Or:
      return bools ? truth(Cond(a) || Cond(b)) : specialize(left).integer() | specialize(right).integer();
    case Neg: return builder.integer(-a);
    case Abs: return builder.integer(max(a, -a));
    case Not: return truth(eq(a, 0));
    case Int:
    case Floor:
    case Ceil:
    case Round: return builder.integer(a);
    default: return std::nullopt;
  }
}

// Adds what `operand` was computed from to `result`, and gives its value in this call if it has one.
std::optional<double> take_in(SymbolicFloat& result, const Term& operand) {
  Builder& builder = builder_of(operand.machine());
  if (const SymbolicFloat* real = builder.find_real(operand.arg())) {
    result.arguments.insert(result.arguments.end(), real->arguments.begin(), real->arguments.end());
    result.integers.insert(result.integers.end(), real->integers.begin(), real->integers.end());
    return real->hint;
  }
  const Expr* value = builder.find_integer(operand.arg());
  if (value == nullptr) return operand.arg().number();
  result.integers.push_back(*value);
  const std::optional<int64_t> hint = builder.env().hint(*value);
  return hint ? std::optional(static_cast<double>(*hint)) : std::nullopt;
}

// The result as a 0-d tensor, or nothing if the graph cannot compute it.
std::optional<Term> in_graph(Arithmetic op, const Term& left, const Term& right) {
  const Term a = as_tensor(left, DType::Float64);
  const Term b = op < Neg ? as_tensor(right, DType::Float64) : a;
  const auto rounded = [&](ScalarOp rounding) {
    require(map(ScalarOp::Lt, {map(ScalarOp::Abs, {a}), a.with(0x1p63)}),
            "the float is not an integer's size");
    return as_tensor(map(rounding, {a}), DType::Int64);
  };
  switch (op) {
    case Add: return map(ScalarOp::Add, {a, b});
    case Sub: return map(ScalarOp::Sub, {a, b});
    case Mul: return map(ScalarOp::Mul, {a, b});
    case TrueDiv: require(b, "division by zero"); return map(ScalarOp::Div, {a, b});
    case Eq: return map(ScalarOp::Eq, {a, b});
    case Ne: return map(ScalarOp::Ne, {a, b});
    case Lt: return map(ScalarOp::Lt, {a, b});
    case Le: return map(ScalarOp::Le, {a, b});
    case Gt: return map(ScalarOp::Lt, {b, a});
    case Ge: return map(ScalarOp::Le, {b, a});
    case Neg: return map(ScalarOp::Neg, {a});
    case Abs: return map(ScalarOp::Abs, {a});
    case Not: return map(ScalarOp::Eq, {a, a.with(0)});
    case Int: return rounded(ScalarOp::Trunc);
    case Float: return a;
    case Floor: return rounded(ScalarOp::Floor);
    case Ceil: return rounded(ScalarOp::Ceil);
    case Round: return rounded(ScalarOp::Round);
    case Sqrt:
      require(map(ScalarOp::Not, {map(ScalarOp::Lt, {a, a.with(0)})}), "sqrt of a negative number");
      return map(ScalarOp::Sqrt, {a});
    case Min:
    case Max:
      if (left.dtype() != right.dtype()) return std::nullopt;
      return map(ScalarOp::Select, {op == Min ? map(ScalarOp::Lt, {b, a}) : map(ScalarOp::Lt, {a, b}), b, a});
    default: return std::nullopt;
  }
}

Arg on_floats(Arithmetic op, const Term& left, const Term& right) {
  if (left.arg().is_number() && right.arg().is_number()) return fold(op, left, right);
  SymbolicFloat result;
  const std::optional<double> a = take_in(result, left);
  const std::optional<double> b = take_in(result, right);
  const std::optional<Arg> hint = a && b ? std::optional(fold(op, *a, *b)) : std::nullopt;
  const std::optional<Term> tensor = !hint || hint->is<double>() ? in_graph(op, left, right) : std::nullopt;
  if (!tensor) return fold(op, specialize(left), specialize(right));
  if (!hint) return item(*tensor);
  result.tensor = value_of(*tensor);
  result.hint = hint->number();
  return builder_of(left.machine()).real(std::move(result));
}

Results arithmetic_rule(Arithmetic op, const Call& c) {
  const Term left = c[0];
  const Term right = c[op < Neg ? 1 : 0];
  if (left.is_tensor() || right.is_tensor()) throw InvalidProgram("{} takes Python scalars", c.op.name);
  if (!is_float(left.dtype()) && !is_float(right.dtype())) {
    if (std::optional<Arg> result = on_integers(op, left, right)) return c.term(std::move(*result));
  }
  return c.term(on_floats(op, left, right));
}

Results size_rule(const Call& c) {
  if (c[0].rank() == 0) throw InvalidProgram("size: the tensor has no dimensions");
  return c[0].size(c.args[1].integer());
}

Results check_rule(const Call& c) {
  if (c[0].is_tensor() || c[0].dtype() != DType::Bool) throw InvalidProgram("check takes a bool");
  require(c[0], "a check failed");
  return {};
}

}  // namespace

void add_language_rules(RuleTable& table) {
  for (size_t i = 0; i < kOpNames.size(); ++i) {
    table.add(kOpNames[i],
              [op = static_cast<Arithmetic>(i)](const Call& c) { return arithmetic_rule(op, c); });
  }
  table.add("size", size_rule);
  table.add("numel", [](const Call& c) {
    return to_term(c.machine, product(builder_of(c.machine).graph().type(value_of(c[0])).sizes));
  });
  table.add("item", [](const Call& c) { return item(c[0]); });
  table.add("check", check_rule);
  table.add("zero_tensor", [](const Call& c) { return full(c.term(0), c.args[1].dtype(), c.integers(0)); });
  table.add("tensor", [](const Call& c) {
    const Exprs sizes = c.integers(0);
    for (const Expr& size : sizes) require(c.machine, ge(size, 0), "tensor: a size is negative");
    require(c.machine, eq(product(sizes), static_cast<int64_t>(c.args[2].list().size())),
            "tensor: the sizes do not match the number of values");
    return library(c.machine, "tensor", c.args, {{c.args[1].dtype(), sizes}});
  });
}

}  // namespace diverge::compile
