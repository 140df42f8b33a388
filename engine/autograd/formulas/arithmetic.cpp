// Gradients of pointwise functions of two and three operands.
#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

// Of a binary op, the operand that is being differentiated and the one that is not.
Term own(B b) { return b.saved(b.wrt()); }
Term other(B b) { return b.saved(1 - b.wrt()); }

Term divide(B b) {
  const Term divisor = b.saved(1);
  if (!b.attribute(2).is_none()) {
    if (b.wrt() == 1) b.saved(0);
    return zero_gradient(b);
  }
  if (b.wrt() == 0) return b.grad() / conjugate(divisor);
  return -b.grad() * conjugate(b.saved(0) / divisor / divisor);
}

Term modulus(B b, const char* rounding) {
  return b.wrt() == 0 ? b.grad() : -b.grad() * b.saved(0).op("div", {b.saved(1), rounding});
}

Term power(B b) {
  const Term base = b.saved(0);
  const Term exponent = b.saved(1);
  if (b.wrt() == 1) {
    const Term wide_base = as_tensor(base, b.result()).to(b.result().dtype());
    return b.grad() * drop(eq(wide_base, 0) & (exponent >= 0), b.result() * wide_base.op("log"));
  }
  if (!exponent.is_tensor()) {
    const Term power = exponent.op("sym_float");
    const Term gradient = b.grad() * (base.op("pow", {power - 1}) * power);
    return drop(as_tensor(eq(power, 0), base).to(DType::Bool), gradient);
  }
  // A bool tensor cannot be subtracted from.
  const Term power = exponent.to(b.grad().dtype());
  return drop(eq(power, 0), b.grad() * (power * base.op("pow", {power - 1})));
}

Term atan2(B b) {
  const Term y = b.saved(0).to(b.grad().dtype());
  const Term x = b.saved(1).to(b.grad().dtype());
  const Term norm = y * y + x * x;
  return b.grad() * (b.wrt() == 0 ? x : -y) * drop(eq(norm, 0), norm.op("reciprocal"));
}

Term xlogy(B b) {
  const Term y = b.saved(1);
  if (b.wrt() == 1) return b.grad() * b.saved(0) / y;
  return drop(eq(b.saved(0), 0) & (as_tensor(y, b.grad()) <= 0), b.grad().op("xlogy", {y}));
}

Term copysign(B b) {
  if (b.wrt() == 1) return b.saved(1).op("zeros_like");
  return b.grad() * drop(eq(b.saved(0), 0), b.result() / b.saved(0));
}

// Equal operands share the gradient.
Term shared_on_ties(B b, const Term& loses) {
  return drop(loses, where(eq(b.saved(0), b.saved(1)), b.grad() / 2, b.grad()));
}
Term maximum(B b) { return shared_on_ties(b, own(b) < other(b)); }
Term minimum(B b) { return shared_on_ties(b, own(b) > other(b)); }

Term clamp(B b) {
  const Term x = b.saved(0);
  const Term low = b.saved(1);
  const Term high = b.saved(2);
  const Term grad = b.grad();
  if (!low.is_tensor() && !high.is_tensor()) {
    return keep(low.is_none() ? x < high : high.is_none() ? x > low : (x > low) & (x < high), grad);
  }
  const auto share = [&](const Term& tie, const Term& loses) {
    return drop(loses, where(tie, grad / 2, grad));
  };
  if (high.is_none()) return share(eq(x, low), b.wrt() == 0 ? x < low : x > low);
  if (low.is_none()) return share(eq(x, high), b.wrt() == 0 ? x > high : x < high);
  // A bound shares a tie only if it differs from the other. Crossed bounds give the upper one.
  const Term is_open = low < high;
  if (b.wrt() == 0) return share((eq(x, low) | eq(x, high)) & is_open, (x < low) | (x > high));
  const Term beyond = (b.wrt() == 1 ? x < low : x > high) & (low <= high);
  const Term of_bound = where(eq(x, b.saved(b.wrt())), keep(is_open, grad / 2), keep(beyond, grad));
  return b.wrt() == 1 ? of_bound : where(high < low, grad, of_bound);
}

Term lerp(B b) {
  if (b.wrt() == 2) return b.grad() * (b.saved(1) - b.saved(0));
  return b.grad() * (b.wrt() == 0 ? 1 - b.saved(2) : b.saved(2));
}

Term addcdiv(B b) {
  if (b.wrt() == 0) return b.grad();
  const Term divisor = b.saved(2);
  if (b.wrt() == 1) return b.grad() * (b.meta(3) / divisor);
  return -b.grad() * (b.saved(1) * b.attribute(3) / (divisor * divisor));
}

void add_binary(Derivatives& t) {
  t.add("add", [](B b) { return b.wrt() == 0 ? b.grad() : scaled(b.grad(), b.attribute(2)); });
  t.add("sub", [](B b) { return b.wrt() == 0 ? b.grad() : scaled(-b.grad(), b.attribute(2)); });
  t.add("rsub", [](B b) { return b.wrt() == 1 ? b.grad() : scaled(-b.grad(), b.attribute(2)); });
  t.add("mul", [](B b) { return b.grad() * conjugate(other(b)); });
  t.add("div", divide);
  t.add("remainder", [](B b) { return modulus(b, "floor"); });
  t.add("fmod", [](B b) { return modulus(b, "trunc"); });
  t.add("pow", power);
  t.add("atan2", atan2);
  t.add("hypot", [](B b) { return b.grad() * own(b) / b.result(); });
  t.add("logaddexp", [](B b) { return b.grad() / ((other(b) - own(b)).op("exp") + 1); });
  t.add("xlogy", xlogy);
  t.add("copysign", copysign);
  t.add({"maximum", "fmax"}, maximum);
  t.add({"minimum", "fmin"}, minimum);
  t.add("complex", [](B b) { return b.grad().op(b.wrt() == 0 ? "real" : "imag"); });
  // Their results require grad in PyTorch, and backward then raises.
  t.add({"floor_divide", "heaviside"}, not_implemented);
  // Only their in-place forms have an inexact result.
  t.add({"eq", "ne", "lt", "le", "gt", "ge"}, zero_gradient);
}

void add_ternary(Derivatives& t) {
  t.add("where", [](B b) { return (b.wrt() == 1 ? keep : drop)(b.saved(0), grad_of_same_kind(b)); });
  t.add("masked_fill", [](B b) {
     return (b.wrt() == 0 ? drop : keep)(b.saved(1), grad_of_same_kind(b));
   }).refused = kBool | kInts;
  t.add("clamp", clamp);
  t.add("clamp_min",
        [](B b) { return b.meta(1).is_tensor() ? maximum(b) : keep(own(b) > other(b), b.grad()); });
  t.add("clamp_max",
        [](B b) { return b.meta(1).is_tensor() ? minimum(b) : keep(own(b) < other(b), b.grad()); });
  t.add("lerp", lerp);
  t.add("addcmul", [](B b) {
    return b.wrt() == 0 ? b.grad()
                        : b.grad() * scaled(b.saved(3 - b.wrt()).to(b.grad().dtype()), b.attribute(3));
  });
  t.add("addcdiv", addcdiv);
}

}  // namespace

void add_arithmetic(Derivatives& table) {
  add_binary(table);
  add_ternary(table);
}

}  // namespace diverge::autograd
