// Gradients of activations. PyTorch has one kernel for each, so halves are computed in float32.
#include <numbers>

#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

Term input(B b) { return widen(b.saved(0)); }

Term silu(B b) {
  const Term x = input(b);
  const Term gate = x.op("sigmoid");
  return b.grad() * gate * (x * (1 - gate) + 1);
}

Term mish(B b) {
  const Term x = input(b);
  const Term gate = x.op("exp").op("log1p").op("tanh");
  return b.grad() * (gate + x * x.op("sigmoid") * (1 - gate * gate));
}

Term hardswish(B b) {
  const Term x = input(b);
  return drop(x <= -3, where(x < 3, b.grad() * (x / 3 + 0.5), b.grad()));
}

Term gelu(B b) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Term x = input(b);
  const Term square = x * x;
  if (b.attribute(1).text() == "none") {
    const Term density = (square * -0.5).op("exp") * (inv_sqrtpi / sqrt2);
    return b.grad() * (((x / sqrt2).op("erf") + 1) * 0.5 + x * density);
  }
  constexpr double kScale = sqrt2 * inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  const Term gate = ((x + square * x * kCubic) * kScale).op("tanh");
  const Term inner_slope = (square * (3 * kCubic) + 1) * kScale;
  return b.grad() * ((gate + 1) * 0.5 + x * 0.5 * (1 - gate * gate) * inner_slope);
}

Term softplus(B b) {
  const Term z = input(b) * b.attribute(1);
  return where(z > b.attribute(2), b.grad(), b.grad() * z.op("sigmoid"));
}

Term between(B b, const Arg& low, const Arg& high) {
  return drop((input(b) <= low) | (input(b) >= high), b.grad());
}

Term glu(B b) {
  const int dim = b.dim(1);
  const Term half = b.grad().size(dim);
  const Term x = input(b);
  const Term gate = x.op("narrow", {dim, half, half}).op("sigmoid");
  const Term of_gate = (1 - gate) * gate * x.op("narrow", {dim, 0, half}) * b.grad();
  return x.with(Args{b.grad() * gate, of_gate}).op("cat", {dim});
}

}  // namespace

void add_activations(Derivatives& t) {
  t.add("relu", [](B b) { return drop(b.result() <= 0, b.grad()); });
  t.add("silu", silu);
  t.add("mish", mish);
  t.add("hardswish", hardswish);
  t.add("hardsigmoid", [](B b) { return keep((input(b) > -3) & (input(b) < 3), b.grad() / 6); });
  t.add("logsigmoid", [](B b) { return b.grad() * (-input(b)).op("sigmoid"); });
  t.add("relu6", [](B b) { return between(b, 0, 6); });
  t.add("leaky_relu", [](B b) { return where(input(b) > 0, b.grad(), b.grad() * b.attribute(1)); });
  t.add("elu",
        [](B b) { return where(input(b) <= 0, b.grad() * (input(b).op("exp") * b.attribute(1)), b.grad()); });
  t.add("gelu", gelu);
  t.add("softplus", softplus);
  t.add("hardtanh", [](B b) { return between(b, b.attribute(1), b.attribute(2)); });
  t.add("softshrink", [](B b) { return drop(input(b).op("abs") <= b.attribute(1), b.grad()); });
  t.add("threshold", [](B b) { return drop(input(b) <= b.attribute(1), b.grad()); });
  t.add("glu", glu);
}

}  // namespace diverge::autograd
