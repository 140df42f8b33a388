// Pointwise ops of two operands, with the short cuts that PyTorch takes for zero tensors.
#include <limits>

#include "engine/eager/kernels/pointwise.h"

namespace diverge::eager {
namespace {

// In-place and out= forms take no short cut: they read a zero tensor as ordinary zeros.
bool is_shortcut_zero(const Call& call, int position) {
  return call.form() == Form::Functional && call.is_tensor(position) && call.tensor(position).is_zero();
}

Tensor filled_result(const Call& call, DType dtype, double value) {
  Tensor result = pointwise_result(call, dtype);
  fill(result, value);
  return result;
}

// For scaling a half tensor, a Python scalar or a 0-d tensor keeps the precision of float32.
template <class Function>
Tensor map_scaling(const Call& call, DType dtype, Function function) {
  const bool by_scalar = !call.is_tensor(1) || call.tensor(1).rank() == 0;
  Tensor result = pointwise_result(call, dtype);
  std::vector<double> x = load_operand<double>(call, 0, dtype, result.sizes);
  const std::vector<double> y =
      load_operand<double>(call, 1, by_scalar ? math_type(dtype) : dtype, result.sizes);
  for (size_t i = 0; i < x.size(); ++i) x[i] = function(x[i], y[i]);
  store(result, x);
  return result;
}

enum class Sum : uint8_t { Add, Subtract, SubtractFrom };

template <Sum kSum>
Tensor scaled_sum(const Call& call) {
  const DType dtype = call.compute_type();
  if (is_shortcut_zero(call, 0) && is_shortcut_zero(call, 1) && kSum != Sum::SubtractFrom) {
    return zero_tensor(dtype, pointwise_sizes(call));
  }
  return with_wide_type(dtype, [&]<class T>(T) {
    const T alpha = scalar_as<T>(call[2], dtype);
    const auto scaled = [&](T x) {
      if (alpha == T(1)) return x;
      if constexpr (std::is_same_v<T, double>) return round_to(math_type(dtype), alpha * x);
      return times(alpha, x);
    };
    return map<T>(call, [&](T x, T y) {
      if (kSum == Sum::SubtractFrom) return minus(y, scaled(x));
      return kSum == Sum::Add ? plus(x, scaled(y)) : minus(x, scaled(y));
    });
  });
}

Tensor mul(const Call& call) {
  const DType dtype = call.compute_type();
  if (is_shortcut_zero(call, 0) || is_shortcut_zero(call, 1))
    return zero_tensor(dtype, pointwise_sizes(call));
  if (is_float(dtype)) return map_scaling(call, dtype, std::multiplies());
  if (!is_complex(dtype)) return map<int64_t>(call, [](int64_t x, int64_t y) { return times(x, y); });
  // Each partial product may overflow in the op's own precision, and two infinities then cancel into NaN.
  const auto part = [real = real_type(dtype)](double a, double b) { return round_to(real, a * b); };
  return map<Complex>(call, [&](Complex x, Complex y) {
    return Complex(part(x.real(), y.real()) - part(x.imag(), y.imag()),
                   part(x.real(), y.imag()) + part(x.imag(), y.real()));
  });
}

Tensor divide_integers(const Call& call, BinaryFunction<int64_t> function) {
  call.require(call.compute_type() != DType::Bool, "not implemented for bool");
  return map<int64_t>(call, [&](int64_t x, int64_t y) {
    call.require(y != 0, "integer division by zero");
    return function(x, y);
  });
}

Tensor true_divide(const Call& call) {
  const DType dtype = is_inexact(call.compute_type()) ? call.compute_type() : DType::Float32;
  if (is_shortcut_zero(call, 1)) {
    using Limits = std::numeric_limits<double>;
    return filled_result(call, dtype, is_shortcut_zero(call, 0) ? Limits::quiet_NaN() : Limits::infinity());
  }
  if (is_shortcut_zero(call, 0)) return zero_tensor(dtype, pointwise_sizes(call));
  return is_complex(dtype) ? map<Complex>(call, quotient) : map_scaling(call, dtype, std::divides());
}

Tensor floor_divide(const Call& call) {
  if (!is_float(call.compute_type())) return divide_integers(call, floor_quotient);
  return map_scaling(call, call.compute_type(), [](double x, double y) { return floor_quotient(x, y); });
}

Tensor div(const Call& call) {
  if (!call.has(2)) return true_divide(call);
  const DType dtype = call.compute_type();
  call.require(!is_complex(dtype), "complex numbers have no rounding mode");
  if (call[2].text() == "floor") return floor_divide(call);
  if (!is_float(dtype)) return divide_integers(call, truncating_quotient);
  const DType precision = call.is_tensor(1) && call.tensor(1).rank() > 0 ? dtype : math_type(dtype);
  return map_scaling(call, dtype, [=](double x, double y) { return std::trunc(round_to(precision, x / y)); });
}

Kernel modulo(Functions<BinaryFunction> functions) {
  return [functions](const Call& call) {
    return is_float(call.compute_type()) ? map<double>(call, functions.real)
                                         : divide_integers(call, functions.integer);
  };
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t power = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) power = times(power, base);
    base = times(base, base);
  }
  return power;
}

// The C library makes these exceptions only for a NaN that is quiet.
double real_power(double x, double y) { return y == 0 || x == 1 ? 1 : std::pow(x, y); }

Tensor pow(const Call& call) {
  call.require(call.is_tensor(0) || call.is_tensor(1), "one operand must be a tensor");
  const DType dtype = call.compute_type();
  if (call.is_tensor(1)) {
    if (!is_float(dtype)) return map<int64_t>(call, integer_power);
    return map<double>(call, real_power);
  }
  const double exponent = call[1].number();
  if (!is_float(dtype)) {
    call.require(exponent >= 0, "integers have no negative powers");
    return map<int64_t>(call, integer_power);
  }
  // PyTorch takes roots for these, which differ from powers at -0.0 and at minus infinity.
  if (std::abs(exponent) == 0.5 && dtype != DType::Float16) {
    return map<double>(call, [=](double x) { return exponent > 0 ? std::sqrt(x) : 1 / std::sqrt(x); });
  }
  return map<double>(call, real_power);
}

// A count outside [0, bits) shifts everything out.
template <bool kLeft>
Tensor shift(const Call& call) {
  const int bits = 8 * element_size(call.compute_type());
  return map<int64_t>(call, [=](int64_t x, int64_t count) -> int64_t {
    if (count < 0 || count >= bits) return !kLeft && x < 0 ? -1 : 0;
    return kLeft ? x << count : x >> count;
  });
}

Tensor make_complex(const Call& call) {
  const DType part = call.tensor(0).dtype;
  call.require(call.tensor(1).dtype == part, "both parts must have one dtype");
  const DType dtype = part == DType::Float32 ? DType::Complex64 : DType::Complex128;
  return map_as<Complex>(call, {part, dtype},
                         [](Complex x, Complex y) { return Complex(x.real(), y.real()); });
}

// Unlike std::fmax and std::fmin, this skips a signalling NaN too.
template <double (*kChoose)(double, double)>
double skipping_nan(double x, double y) {
  return is_nan(x) ? y : is_nan(y) ? x : kChoose(x, y);
}

double xlogy(double x, double y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); }

template <class T>
T heaviside(T x, T at_zero) {
  return x == 0 ? at_zero : T(x > 0);
}

template <class T, class Predicate>
T holds(T x, T y) {
  return Predicate()(x, y) ? 1 : 0;
}

template <class Predicate>
Kernel real_predicate() {
  return binary({holds<double, Predicate>, holds<int64_t, Predicate>});
}

template <class Predicate>
Kernel any_predicate() {
  return binary({holds<double, Predicate>, holds<int64_t, Predicate>, holds<Complex, Predicate>});
}

struct LogicalXor {
  bool operator()(bool x, bool y) const { return x != y; }
};

}  // namespace

void add_binary_kernels(KernelTable& table) {
  table.add("add", scaled_sum<Sum::Add>);
  table.add("sub", scaled_sum<Sum::Subtract>);
  table.add("rsub", scaled_sum<Sum::SubtractFrom>);
  table.add("mul", mul);
  table.add("div", div);
  table.add("floor_divide", floor_divide);
  table.add("remainder", modulo({floor_remainder, floor_remainder}));
  table.add("fmod", modulo({truncating_remainder, truncating_remainder}));
  table.add("pow", pow);
  table.add("complex", make_complex);

  table.add("atan2", binary({[](double x, double y) { return std::atan2(x, y); }}));
  table.add("hypot", binary({[](double x, double y) {
              return std::isinf(x) || std::isinf(y) ? INFINITY : std::hypot(x, y);
            }}));
  table.add("copysign", binary({[](double x, double y) { return std::copysign(x, y); }}));
  table.add("logaddexp", binary({log_add_exp}));
  table.add("xlogy", binary({xlogy}));
  table.add("heaviside", binary({heaviside, heaviside}));
  table.add("maximum", binary({larger, larger}));
  table.add("minimum", binary({smaller, smaller}));
  table.add("fmax", binary({skipping_nan<larger<double>>, larger}));
  table.add("fmin", binary({skipping_nan<smaller<double>>, smaller}));

  table.add("eq", any_predicate<std::equal_to<>>());
  table.add("ne", any_predicate<std::not_equal_to<>>());
  table.add("lt", real_predicate<std::less<>>());
  table.add("le", real_predicate<std::less_equal<>>());
  table.add("gt", real_predicate<std::greater<>>());
  table.add("ge", real_predicate<std::greater_equal<>>());
  table.add("logical_and", real_predicate<std::logical_and<>>());
  table.add("logical_or", real_predicate<std::logical_or<>>());
  table.add("logical_xor", real_predicate<LogicalXor>());

  table.add("bitwise_and", binary({.integer = [](int64_t x, int64_t y) { return x & y; }}));
  table.add("bitwise_or", binary({.integer = [](int64_t x, int64_t y) { return x | y; }}));
  table.add("bitwise_xor", binary({.integer = [](int64_t x, int64_t y) { return x ^ y; }}));
  table.add("bitwise_left_shift", shift<true>);
  table.add("bitwise_right_shift", shift<false>);
}

}  // namespace diverge::eager
