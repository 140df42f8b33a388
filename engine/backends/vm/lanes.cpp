#include "engine/backends/vm/lanes.h"

#include <cmath>

#include "engine/core/error.h"
#include "engine/core/half.h"

namespace diverge::backends::vm {
namespace {

using compile::ScalarOp;

[[noreturn]] void reject(ScalarOp op, DType dtype) {
  throw InternalError("vm: {} does not take {}", name(op), name(dtype));
}

template <class T>
T float_function(ScalarOp op, T x, T y) {
  switch (op) {
    case ScalarOp::Floor: return std::floor(x);
    case ScalarOp::Ceil: return std::ceil(x);
    case ScalarOp::Round: return std::nearbyint(x);
    case ScalarOp::Trunc: return std::trunc(x);
    case ScalarOp::Sqrt: return std::sqrt(x);
    case ScalarOp::Exp: return std::exp(x);
    case ScalarOp::Exp2: return std::exp2(x);
    case ScalarOp::Expm1: return std::expm1(x);
    case ScalarOp::Log: return std::log(x);
    case ScalarOp::Log2: return std::log2(x);
    case ScalarOp::Log10: return std::log10(x);
    case ScalarOp::Log1p: return std::log1p(x);
    case ScalarOp::Sin: return std::sin(x);
    case ScalarOp::Cos: return std::cos(x);
    case ScalarOp::Tan: return std::tan(x);
    case ScalarOp::Asin: return std::asin(x);
    case ScalarOp::Acos: return std::acos(x);
    case ScalarOp::Atan: return std::atan(x);
    case ScalarOp::Sinh: return std::sinh(x);
    case ScalarOp::Cosh: return std::cosh(x);
    case ScalarOp::Tanh: return std::tanh(x);
    case ScalarOp::Asinh: return std::asinh(x);
    case ScalarOp::Acosh: return std::acosh(x);
    case ScalarOp::Atanh: return std::atanh(x);
    case ScalarOp::Erf: return std::erf(x);
    case ScalarOp::Erfc: return std::erfc(x);
    case ScalarOp::Lgamma: return std::lgamma(x);
    case ScalarOp::Neg: return -x;
    case ScalarOp::Abs: return std::abs(x);
    case ScalarOp::Atan2: return std::atan2(x, y);
    // The C library makes these two exceptions only for a NaN that is quiet.
    case ScalarOp::Hypot: return std::isinf(x) || std::isinf(y) ? T(INFINITY) : std::hypot(x, y);
    case ScalarOp::Pow: return y == 0 || x == 1 ? T(1) : std::pow(x, y);
    case ScalarOp::CopySign: return std::copysign(x, y);
    case ScalarOp::Rem: return std::fmod(x, y);
    case ScalarOp::Min: return std::isnan(y) || y < x ? y : x;
    case ScalarOp::Max: return std::isnan(y) || y > x ? y : x;
    default: reject(op, sizeof(T) == 4 ? DType::Float32 : DType::Float64);
  }
}

// The commonest operations get a loop each, so that nothing is decided again for every lane.
template <class T>
void map_floats(ScalarOp op, const Lane* a, const Lane* b, Lanes result) {
  const auto each = [&](auto function) {
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = to_lane(function(from_lane<T>(a[i]), from_lane<T>(b[i])));
  };
  switch (op) {
    case ScalarOp::Add: return each(std::plus<T>());
    case ScalarOp::Sub: return each(std::minus<T>());
    case ScalarOp::Mul: return each(std::multiplies<T>());
    case ScalarOp::Div: return each(std::divides<T>());
    case ScalarOp::Eq: return each(std::equal_to<T>());
    case ScalarOp::Ne: return each(std::not_equal_to<T>());
    case ScalarOp::Lt: return each(std::less<T>());
    case ScalarOp::Le: return each(std::less_equal<T>());
    case ScalarOp::SignBit: return each([](T x, T /*y*/) { return std::signbit(x); });
    default: return each([op](T x, T y) { return float_function(op, x, y); });
  }
}

// Unsigned arithmetic wraps.
uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }

uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  for (uint64_t square = bits(base), rest = bits(exponent); rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1U) != 0) power *= square;
  }
  return power;
}

void map_integers(ScalarOp op, DType dtype, const Lane* a, const Lane* b, Lanes result) {
  const auto each = [&](auto function) {
    for (size_t i = 0; i < result.size(); ++i) result[i] = static_cast<Lane>(function(a[i], b[i]));
  };
  const uint64_t width = uint64_t{8} * element_size(dtype);
  switch (op) {
    case ScalarOp::Neg: return each([](Lane x, Lane /*y*/) { return -bits(x); });
    case ScalarOp::Abs: return each([](Lane x, Lane /*y*/) { return x < 0 ? -bits(x) : bits(x); });
    case ScalarOp::Not: return each([&](Lane x, Lane /*y*/) { return dtype == DType::Bool ? 1 - x : ~x; });
    case ScalarOp::Add: return each([](Lane x, Lane y) { return bits(x) + bits(y); });
    case ScalarOp::Sub: return each([](Lane x, Lane y) { return bits(x) - bits(y); });
    case ScalarOp::Mul: return each([](Lane x, Lane y) { return bits(x) * bits(y); });
    case ScalarOp::Div:
      return each([](Lane x, Lane y) { return y == 0 ? 0 : y == -1 ? -bits(x) : bits(x / y); });
    case ScalarOp::Rem: return each([](Lane x, Lane y) { return y == 0 || y == -1 ? 0 : x % y; });
    case ScalarOp::Pow: return each(integer_power);
    case ScalarOp::Min: return each([](Lane x, Lane y) { return std::min(x, y); });
    case ScalarOp::Max: return each([](Lane x, Lane y) { return std::max(x, y); });
    case ScalarOp::And: return each(std::bit_and<>());
    case ScalarOp::Or: return each(std::bit_or<>());
    case ScalarOp::Xor: return each(std::bit_xor<>());
    case ScalarOp::Shl: return each([&](Lane x, Lane y) { return bits(y) < width ? bits(x) << y : 0; });
    case ScalarOp::Shr: return each([&](Lane x, Lane y) { return x >> (bits(y) < width ? y : 63); });
    case ScalarOp::Eq: return each(std::equal_to<>());
    case ScalarOp::Ne: return each(std::not_equal_to<>());
    case ScalarOp::Lt: return each(std::less<>());
    case ScalarOp::Le: return each(std::less_equal<>());
    default: reject(op, dtype);
  }
}

template <class T>
Lane convert_number(T value, DType to) {
  switch (to) {
    case DType::Bool: return to_lane(value != 0);
    case DType::Float16: return to_float16(static_cast<float>(value));
    case DType::BFloat16: return to_bfloat16(static_cast<float>(value));
    case DType::Float32: return to_lane(static_cast<float>(value));
    case DType::Float64: return to_lane(static_cast<double>(value));
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return wrap(std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN, to);
  } else {
    return wrap(value, to);
  }
}

}  // namespace

Lane wrap(Lane value, DType dtype) {
  switch (dtype) {
    case DType::UInt8: return static_cast<uint8_t>(value);
    case DType::Int8: return static_cast<int8_t>(value);
    case DType::Int16: return static_cast<int16_t>(value);
    case DType::Int32: return static_cast<int32_t>(value);
    default: return value;
  }
}

void map(ScalarOp op, DType dtype, const Lane* a, const Lane* b, Lanes result) {
  if (dtype == DType::Float32) return map_floats<float>(op, a, b, result);
  if (dtype == DType::Float64) return map_floats<double>(op, a, b, result);
  if (is_inexact(dtype)) reject(op, dtype);
  map_integers(op, dtype, a, b, result);
  if (dtype == DType::Int64) return;
  for (Lane& lane : result) lane = wrap(lane, dtype);
}

void convert(DType from, DType to, const Lane* a, Lanes result) {
  const auto each = [&](auto read) {
    for (size_t i = 0; i < result.size(); ++i) result[i] = convert_number(read(a[i]), to);
  };
  switch (from) {
    case DType::Float16: return each([](Lane x) { return from_float16(static_cast<uint16_t>(x)); });
    case DType::BFloat16: return each([](Lane x) { return from_bfloat16(static_cast<uint16_t>(x)); });
    case DType::Float32: return each(from_lane<float>);
    case DType::Float64: return each(from_lane<double>);
    default: return each([](Lane x) { return x; });
  }
}

}  // namespace diverge::backends::vm
