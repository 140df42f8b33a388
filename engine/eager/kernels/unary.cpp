// Pointwise ops of one operand.
#include <limits>
#include <numbers>

#include "engine/eager/kernels/pointwise.h"

namespace diverge::eager {
namespace {

constexpr double kPi = std::numbers::pi;

double sinc(double x) { return x == 0 ? 1 : std::sin(kPi * x) / (kPi * x); }

template <class T>
T identity(T x) {
  return x;
}

template <class T>
T sign(T x) {
  return (0 < x) - (x < 0);
}

template <class T>
T square(T x) {
  return times(x, x);
}

template <class T>
T is_zero(T x) {
  return x == T{} ? 1 : 0;
}

int64_t never(int64_t /*x*/) { return 0; }

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::Float16: return 65504;
    case DType::BFloat16: return 0x1.fep127;
    case DType::Float32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

Tensor nan_to_num(const Call& call) {
  const double largest = largest_finite(call.compute_type());
  const double for_nan = call.has(1) ? call[1].number() : 0;
  const double for_positive = call.has(2) ? call[2].number() : largest;
  const double for_negative = call.has(3) ? call[3].number() : -largest;
  if (!is_float(call.compute_type())) return map<int64_t>(call, identity<int64_t>);
  return map<double>(call, [=](double x) {
    if (std::isinf(x)) return x > 0 ? for_positive : for_negative;
    return std::isnan(x) ? for_nan : x;
  });
}

Tensor bitwise_not(const Call& call) {
  const int64_t ones = call.compute_type() == DType::Bool ? 1 : -1;
  return map<int64_t>(call, [=](int64_t x) { return x ^ ones; });
}

void add_math(KernelTable& table) {
  const auto math = [&](std::string_view op, UnaryFunction<double> function) {
    table.add(op, unary({function}));
  };
  math("acos", [](double x) { return std::acos(x); });
  math("acosh", [](double x) { return std::acosh(x); });
  math("asin", [](double x) { return std::asin(x); });
  math("asinh", [](double x) { return std::asinh(x); });
  math("atan", [](double x) { return std::atan(x); });
  math("atanh", [](double x) { return std::atanh(x); });
  math("cos", [](double x) { return std::cos(x); });
  math("cosh", [](double x) { return std::cosh(x); });
  math("deg2rad", [](double x) { return x * (kPi / 180); });
  math("erf", [](double x) { return std::erf(x); });
  math("erfc", [](double x) { return std::erfc(x); });
  math("exp", [](double x) { return std::exp(x); });
  math("exp2", [](double x) { return std::exp2(x); });
  math("expm1", [](double x) { return std::expm1(x); });
  math("frac", [](double x) { return x - std::trunc(x); });
  math("lgamma", [](double x) { return std::lgamma(x); });
  math("log", [](double x) { return std::log(x); });
  math("log10", [](double x) { return std::log10(x); });
  math("log1p", [](double x) { return std::log1p(x); });
  math("log2", [](double x) { return std::log2(x); });
  math("logit", [](double x) { return std::log(x / (1 - x)); });
  math("rad2deg", [](double x) { return x * (180 / kPi); });
  math("rsqrt", [](double x) { return 1 / std::sqrt(x); });
  math("sigmoid", sigmoid);
  math("sin", [](double x) { return std::sin(x); });
  math("sinc", sinc);
  math("sinh", [](double x) { return std::sinh(x); });
  math("sqrt", [](double x) { return std::sqrt(x); });
  math("tan", [](double x) { return std::tan(x); });
  math("tanh", [](double x) { return std::tanh(x); });
}

void add_arithmetic(KernelTable& table) {
  table.add("floor", unary({[](double x) { return std::floor(x); }, identity}));
  table.add("ceil", unary({[](double x) { return std::ceil(x); }, identity}));
  table.add("round", unary({[](double x) { return std::nearbyint(x); }, identity}));
  table.add("trunc", unary({[](double x) { return std::trunc(x); }, identity}));
  table.add("neg", unary({[](double x) { return -x; }, [](int64_t x) { return minus(0, x); },
                          [](Complex z) { return -z; }}));
  table.add("abs",
            unary({[](double x) { return std::abs(x); }, [](int64_t x) { return x < 0 ? minus(0, x) : x; },
                   [](Complex z) { return Complex(std::abs(z)); }}));
  table.add("reciprocal", unary({.real = [](double x) { return 1 / x; },
                                 .complex = [](Complex z) { return quotient(1, z); }}));
  table.add("sign", unary({sign, sign}));
  table.add("sgn", unary({sign, sign, [](Complex z) { return z == 0.0 ? Complex() : z / std::abs(z); }}));
  table.add("square", unary({square, square, square}));

  table.add("bitwise_not", bitwise_not);
  table.add("nan_to_num", nan_to_num);
}

void add_predicates(KernelTable& table) {
  table.add("logical_not", unary({is_zero, is_zero, is_zero}));
  table.add("isnan", unary({[](double x) -> double { return std::isnan(x); }, never}));
  table.add("isinf", unary({[](double x) -> double { return std::isinf(x); }, never}));
  table.add("isposinf", unary({[](double x) -> double { return std::isinf(x) && x > 0; }, never}));
  table.add("isneginf", unary({[](double x) -> double { return std::isinf(x) && x < 0; }, never}));
  table.add("isfinite",
            unary({[](double x) -> double { return std::isfinite(x); }, [](int64_t) { return int64_t{1}; }}));
  table.add("signbit", unary({[](double x) -> double { return std::signbit(x); },
                              [](int64_t x) -> int64_t { return x < 0; }}));
}

}  // namespace

void add_unary_kernels(KernelTable& table) {
  add_math(table);
  add_arithmetic(table);
  add_predicates(table);
}

}  // namespace diverge::eager
