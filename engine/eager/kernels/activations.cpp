// The pointwise functions of torch.nn.functional.
#include <numbers>

#include "engine/eager/kernels/pointwise.h"

namespace diverge::eager {
namespace {

template <class T>
T relu(T x) {
  return larger(x, T{0});
}

template <class T>
T relu6(T x) {
  return smaller(relu(x), T{6});
}

// An attribute, in the precision that PyTorch computes the op in.
double attribute(const Call& call, int position) {
  return round_to(math_type(call.compute_type()), call[position].number());
}

Tensor leaky_relu(const Call& call) {
  const double slope = attribute(call, 1);
  return map<double>(call, [=](double x) { return x > 0 ? x : x * slope; });
}

Tensor elu(const Call& call) {
  const double alpha = attribute(call, 1);
  return map<double>(call, [=](double x) { return x <= 0 ? alpha * std::expm1(x) : x; });
}

double exact_gelu(double x) { return 0.5 * x * (1 + std::erf(x / std::numbers::sqrt2)); }

double tanh_gelu(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Tensor gelu(const Call& call) { return map<double>(call, call[1].text() == "tanh" ? tanh_gelu : exact_gelu); }

Tensor softplus(const Call& call) {
  const double beta = attribute(call, 1);
  const double threshold = attribute(call, 2);
  const DType math = math_type(call.compute_type());
  return map<double>(call, [=](double x) {
    return round_to(math, x * beta) > threshold ? x : std::log1p(std::exp(x * beta)) / beta;
  });
}

Tensor hardtanh(const Call& call) {
  const double low = call[1].number();
  const double high = call[2].number();
  call.require(!(low > high), "min_val cannot be above max_val");
  return map<double>(call, [=](double x) { return smaller(larger(x, low), high); });
}

Tensor softshrink(const Call& call) {
  const double width = attribute(call, 1);
  call.require(width >= 0, "lambd cannot be negative");
  return map<double>(call,
                     [=](double x) { return std::abs(x) <= width ? x * 0 : x - std::copysign(width, x); });
}

Tensor threshold(const Call& call) {
  return with_real_type(call.compute_type(), [&]<class T>(T) {
    const T limit = scalar_as<T>(call[1], math_type(call.compute_type()));
    const T replacement = scalar_as<T>(call[2], call.compute_type());
    return map<T>(call, [=](T x) { return x <= limit ? replacement : x; });
  });
}

}  // namespace

void add_activation_kernels(KernelTable& table) {
  table.add("relu", unary({relu, relu}));
  table.add("relu6", unary({relu6, relu6}));
  table.add("silu", unary({[](double x) { return x / (1 + std::exp(-x)); }}));
  table.add("mish", unary({[](double x) { return x * std::tanh(std::log1p(std::exp(x))); }}));
  table.add("hardswish", unary({[](double x) { return x * relu6(x + 3) / 6; }}));
  table.add("hardsigmoid", unary({[](double x) { return relu6(x + 3) / 6; }}));
  table.add("logsigmoid", [](const Call& call) { return snapshot(map<double>(call, log_sigmoid)); });
  table.add("leaky_relu", leaky_relu);
  table.add("elu", elu);
  table.add("gelu", gelu);
  table.add("softplus", softplus);
  table.add("hardtanh", hardtanh);
  table.add("softshrink", softshrink);
  table.add("threshold", threshold);
}

}  // namespace diverge::eager
