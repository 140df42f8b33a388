// Gradients of pointwise functions of one tensor, and of copies.
#include <cmath>
#include <numbers>

#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using std::numbers::pi;
using B = const Backward&;

Term squared(const Term& x) { return x * x; }

// Reflection to positive arguments, the recurrence up to where the asymptotic series is accurate, the series.
Term digamma(const Term& argument) {
  constexpr int kShift = 10;
  const Term x = argument.to(DType::Float64);
  const Term negative = x < 0;
  const Term start = where(negative, 1 - x, x);
  const Term shifts = count_up(x.with(kShift));
  const Term recurrence = (start.op("unsqueeze", {-1}) + shifts).op("reciprocal").op("sum", {-1});
  const Term z = start + kShift;
  const Term w = squared(z).op("reciprocal");
  Term series = w * (1.0 / 12);
  for (double coefficient : {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12}) {
    series = (series + coefficient) * w;
  }
  const Term positive = z.op("log") - 0.5 / z - series - recurrence;
  const Term fraction = x.op("frac");
  const Term reflected = where(eq(fraction, 0), std::nan(""), positive - pi / (fraction * pi).op("tan"));
  return where(negative, reflected, where(eq(x, 0), -x.op("reciprocal"), positive)).to(argument.dtype());
}

Term erf(B b) { return (-squared(b.saved(0))).op("exp") * (2 * std::numbers::inv_sqrtpi) * b.grad(); }
Term asin(B b) { return b.grad() * (1 - squared(b.saved(0))).op("rsqrt"); }

Term sinc(B b) {
  const Term x = b.saved(0);
  const Term angle = x * pi;
  const Term denominator = x * x * pi;
  return drop(eq(denominator, 0), b.grad() * ((angle * angle.op("cos") - angle.op("sin")) / denominator));
}

Term logit(B b) {
  const Term x = widen(b.saved(0));
  return where((x < 0) | (x > 1), std::nan(""), b.grad() / (x * (1 - x)));
}

Term sgn(B b) {
  const Term x = b.saved(0);
  const Term direction = b.result();
  if (!is_complex(x.dtype())) return x.with(emit(b.machine(), "zero_tensor", {x.sizes(), x.dtype()}));
  const Term magnitude = x.op("abs");
  return drop(eq(magnitude, 0), (b.grad() - squared(direction) * conjugate(b.grad())) / (magnitude * 2));
}

void add_math(Derivatives& t) {
  using std::numbers::ln10, std::numbers::ln2;
  t.add("acos", [](B b) { return -asin(b); });
  t.add("acosh", [](B b) { return b.grad() * (squared(b.saved(0)) - 1).op("rsqrt"); });
  t.add("asin", asin);
  t.add("asinh", [](B b) { return b.grad() * (squared(b.saved(0)) + 1).op("rsqrt"); });
  t.add("atan", [](B b) { return b.grad() / (squared(b.saved(0)) + 1); });
  t.add("atanh", [](B b) { return b.grad() / (1 - squared(b.saved(0))); });
  t.add("cos", [](B b) { return b.grad() * -b.saved(0).op("sin"); });
  t.add("cosh", [](B b) { return b.grad() * b.saved(0).op("sinh"); });
  t.add("deg2rad", [](B b) { return b.grad().op("deg2rad"); });
  t.add("erf", erf);
  t.add("erfc", [](B b) { return -erf(b); });
  t.add("exp", [](B b) { return b.grad() * b.result(); });
  t.add("exp2", [](B b) { return b.grad() * b.result() * ln2; });
  t.add("expm1", [](B b) { return b.grad() * (b.result() + 1); });
  t.add("lgamma", [](B b) { return b.grad() * digamma(b.saved(0)); });
  t.add("log", [](B b) { return b.grad() / b.saved(0); });
  t.add("log10", [](B b) { return b.grad() / (b.saved(0) * ln10); });
  t.add("log1p", [](B b) { return b.grad() / (b.saved(0) + 1); });
  t.add("log2", [](B b) { return b.grad() / (b.saved(0) * ln2); });
  t.add("logit", logit);
  t.add("rad2deg", [](B b) { return b.grad().op("rad2deg"); });
  t.add("reciprocal", [](B b) { return -b.grad() * conjugate(squared(b.result())); });
  t.add("rsqrt", [](B b) { return -0.5 * b.grad() * b.result().op("pow", {3}); });
  t.add("sigmoid", [](B b) { return b.grad() * (1 - widen(b.result())) * b.result(); });
  t.add("sin", [](B b) { return b.grad() * b.saved(0).op("cos"); });
  t.add("sinc", sinc);
  t.add("sinh", [](B b) { return b.grad() * b.saved(0).op("cosh"); });
  t.add("sqrt", [](B b) { return b.grad() / (b.result() * 2); });
  t.add("tan", [](B b) { return b.grad() * (squared(b.result()) + 1); });
  t.add("tanh", [](B b) { return b.grad() * (1 - squared(widen(b.result()))); });
}

void add_exact(Derivatives& t) {
  t.add({"floor", "ceil", "round", "trunc", "sign"}, zero_gradient);
  t.add("frac", pass_through);
  t.add("neg", [](B b) { return -b.grad(); });
  t.add("abs", [](B b) { return b.grad() * b.saved(0).op("sgn"); });
  t.add("sgn", sgn);
  t.add("square", [](B b) { return b.grad() * conjugate(b.saved(0) * 2); });
  t.add("conj_physical", [](B b) { return conjugate(b.grad()); });
  t.add("nan_to_num", [](B b) { return b.grad() * b.saved(0).op("isfinite"); });
}

void add_copies(Derivatives& t) {
  t.add({"clone", "contiguous", "to"}, pass_through);
  t.add({"copy", "fill"}, [](B b) { return b.wrt() == 0 ? zero_gradient(b) : b.grad(); });
  t.add("zero", zero_gradient);
  t.add("fill_diagonal", [](B b) { return b.grad().op("fill_diagonal", {0}); });
}

}  // namespace

void add_unary(Derivatives& table) {
  add_math(table);
  add_exact(table);
  add_copies(table);
}

}  // namespace diverge::autograd
