// Python's arithmetic, questions about a tensor's metadata, and checks.
#include "engine/eager/arithmetic.h"
#include "engine/eager/kernel.h"

namespace diverge::eager {
namespace {

using ScalarKernel = Arg (*)(const Call&);

[[noreturn]] void overflow(const Call& call) {
  throw Unsupported("{}: the engine has no integers beyond 64 bits", call.op().name);
}

bool on_floats(const Call& call) { return call[0].is<double>() || call[1].is<double>(); }

// Holds every int64_t and every double, so that comparisons between the two are exact, as in Python.
long double exactly(const Arg& number) {
  return number.is<double>() ? static_cast<long double>(number.number())
                             : static_cast<long double>(number.integer());
}

int64_t checked_product(const Call& call, int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow(call);
  return result;
}

Arg add(const Call& call) {
  if (on_floats(call)) return call[0].number() + call[1].number();
  int64_t result = 0;
  if (__builtin_add_overflow(call[0].integer(), call[1].integer(), &result)) overflow(call);
  return result;
}

Arg subtract(const Call& call) {
  if (on_floats(call)) return call[0].number() - call[1].number();
  int64_t result = 0;
  if (__builtin_sub_overflow(call[0].integer(), call[1].integer(), &result)) overflow(call);
  return result;
}

Arg scalar_multiply(const Call& call) {
  if (on_floats(call)) return call[0].number() * call[1].number();
  return checked_product(call, call[0].integer(), call[1].integer());
}

void require_divisor(const Call& call) { call.require(call[1].number() != 0, "division by zero"); }

Arg scalar_true_divide(const Call& call) {
  require_divisor(call);
  return call[0].number() / call[1].number();
}

Arg scalar_floor_divide(const Call& call) {
  require_divisor(call);
  if (on_floats(call)) return floor_quotient(call[0].number(), call[1].number());
  if (call[1].integer() == -1) return checked_product(call, call[0].integer(), -1);
  return floor_quotient(call[0].integer(), call[1].integer());
}

Arg scalar_modulo(const Call& call) {
  require_divisor(call);
  if (!on_floats(call)) return floor_remainder(call[0].integer(), call[1].integer());
  const double remainder = floor_remainder(call[0].number(), call[1].number());
  return remainder == 0 ? std::copysign(0.0, call[1].number()) : remainder;
}

Arg float_power(const Call& call, double base, double exponent) {
  const double result = std::pow(base, exponent);
  if (!std::isfinite(base) || !std::isfinite(exponent)) return result;
  if (std::isnan(result)) throw Unsupported("the engine has no complex Python scalars");
  call.require(!std::isinf(result), "the result is infinite");
  return result;
}

Arg power(const Call& call) {
  if (on_floats(call) || call[1].integer() < 0) return float_power(call, call[0].number(), call[1].number());
  int64_t result = 1;
  int64_t base = call[0].integer();
  for (int64_t bits = call[1].integer(); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = checked_product(call, result, base);
    if (bits > 1) base = checked_product(call, base, base);
  }
  return result;
}

template <class Compare>
Arg compare(const Call& call) {
  return Compare()(exactly(call[0]), exactly(call[1]));
}

// Returns one of the two as it is; the first, unless the second beats it.
template <class Beats>
Arg extreme(const Call& call) {
  return call[Beats()(exactly(call[1]), exactly(call[0])) ? 1 : 0];
}

template <class Combine>
Arg bitwise(const Call& call) {
  const int64_t bits = Combine()(call[0].integer(), call[1].integer());
  return call[0].is<bool>() && call[1].is<bool>() ? Arg(bits != 0) : Arg(bits);
}

Arg negate(const Call& call) {
  return call[0].is<double>() ? Arg(-call[0].number()) : Arg(checked_product(call, call[0].integer(), -1));
}

Arg absolute(const Call& call) {
  if (call[0].is<double>()) return std::abs(call[0].number());
  return call[0].integer() < 0 ? negate(call) : Arg(call[0].integer());
}

Arg to_integer(const Call& call, double (*round)(double)) {
  if (!call[0].is<double>()) return call[0].integer();
  const double whole = round(call[0].number());
  call.require(std::isfinite(whole), "only a finite number converts to an integer");
  if (whole < -0x1p63 || whole >= 0x1p63) overflow(call);
  return static_cast<int64_t>(whole);
}

Arg square_root(const Call& call) {
  call.require(!(call[0].number() < 0), "the argument is negative");
  return std::sqrt(call[0].number());
}

Arg entry_for_dim(const Call& call, const Sizes& entries) {
  call.require(!entries.empty(), "a 0-d tensor has no dimensions");
  return entries[call.dim(1)];
}

Arg item(const Call& call) {
  const Tensor& input = call.tensor(0);
  call.require(input.numel() == 1, "the tensor must have exactly one element");
  if (is_complex(input.dtype)) throw Unsupported("the engine has no complex Python scalars");
  if (is_float(input.dtype)) return load<double>(input).front();
  const int64_t value = load<int64_t>(input).front();
  return input.dtype == DType::Bool ? Arg(value != 0) : Arg(value);
}

Tensors check(const Call& call) {
  call.require(call[0].boolean(), "the condition does not hold");
  return {};
}

}  // namespace

void add_scalar_kernels(KernelTable& table) {
  const auto scalar = [&](std::string_view op, ScalarKernel kernel) { table.add(op, kernel); };
  scalar("size", [](const Call& call) { return entry_for_dim(call, call.tensor(0).sizes); });
  scalar("stride", [](const Call& call) { return entry_for_dim(call, call.tensor(0).strides); });
  scalar("numel", [](const Call& call) { return Arg(call.tensor(0).numel()); });
  scalar("storage_offset", [](const Call& call) { return Arg(call.tensor(0).offset); });
  scalar("item", item);

  scalar("sym_add", add);
  scalar("sym_sub", subtract);
  scalar("sym_mul", scalar_multiply);
  scalar("sym_truediv", scalar_true_divide);
  scalar("sym_floordiv", scalar_floor_divide);
  scalar("sym_mod", scalar_modulo);
  scalar("sym_pow", power);
  scalar("sym_min", extreme<std::less<>>);
  scalar("sym_max", extreme<std::greater<>>);
  scalar("sym_eq", compare<std::equal_to<>>);
  scalar("sym_ne", compare<std::not_equal_to<>>);
  scalar("sym_lt", compare<std::less<>>);
  scalar("sym_le", compare<std::less_equal<>>);
  scalar("sym_gt", compare<std::greater<>>);
  scalar("sym_ge", compare<std::greater_equal<>>);
  scalar("sym_and", bitwise<std::bit_and<>>);
  scalar("sym_or", bitwise<std::bit_or<>>);
  scalar("sym_neg", negate);
  scalar("sym_abs", absolute);
  scalar("sym_sqrt", square_root);
  scalar("sym_not", [](const Call& call) { return Arg(call[0].number() == 0); });
  scalar("sym_float", [](const Call& call) { return Arg(call[0].number()); });
  scalar("sym_int",
         [](const Call& call) { return to_integer(call, [](double x) { return std::trunc(x); }); });
  scalar("sym_floor",
         [](const Call& call) { return to_integer(call, [](double x) { return std::floor(x); }); });
  scalar("sym_ceil",
         [](const Call& call) { return to_integer(call, [](double x) { return std::ceil(x); }); });
  scalar("sym_round",
         [](const Call& call) { return to_integer(call, [](double x) { return std::nearbyint(x); }); });

  table.add("check", check);
  table.add("graph_break", [](const Call&) { return Tensors{}; });
}

}  // namespace diverge::eager
