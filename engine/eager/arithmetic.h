// Arithmetic that is defined for every value of the wide types: integers wrap, and NaN propagates.
#pragma once

#include <cmath>

#include "engine/eager/elements.h"

namespace diverge::eager {

inline int64_t plus(int64_t a, int64_t b) { return static_cast<int64_t>(uint64_t(a) + uint64_t(b)); }
inline int64_t minus(int64_t a, int64_t b) { return static_cast<int64_t>(uint64_t(a) - uint64_t(b)); }
inline int64_t times(int64_t a, int64_t b) { return static_cast<int64_t>(uint64_t(a) * uint64_t(b)); }

inline double plus(double a, double b) { return a + b; }
inline double minus(double a, double b) { return a - b; }
inline double times(double a, double b) { return a * b; }

inline Complex plus(Complex a, Complex b) { return a + b; }
inline Complex minus(Complex a, Complex b) { return a - b; }
// The schoolbook product, as in PyTorch. The standard one tries to turn NaNs back into infinities.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// Smith's algorithm, as in PyTorch and NumPy.
inline Complex quotient(Complex a, Complex b) {
  if (b == 0.0) return {a.real() / 0.0, a.imag() / 0.0};
  if (std::abs(b.real()) >= std::abs(b.imag())) {
    const double ratio = b.imag() / b.real();
    return Complex(a.real() + a.imag() * ratio, a.imag() - a.real() * ratio) / (b.real() + b.imag() * ratio);
  }
  const double ratio = b.real() / b.imag();
  return Complex(a.real() * ratio + a.imag(), a.imag() * ratio - a.real()) / (b.imag() + b.real() * ratio);
}

inline bool is_nan(int64_t /*value*/) { return false; }
inline bool is_nan(double value) { return std::isnan(value); }

template <class T>
T larger(T a, T b) {
  return is_nan(b) || a < b ? b : a;
}

template <class T>
T smaller(T a, T b) {
  return is_nan(b) || b < a ? b : a;
}

// The order of sorting, in which NaN is above everything.
template <class T>
bool sorts_before(T a, T b) {
  return !is_nan(a) && (is_nan(b) || a < b);
}

// For a divisor that is not zero.
inline int64_t truncating_quotient(int64_t a, int64_t b) { return b == -1 ? minus(0, a) : a / b; }
inline int64_t truncating_remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }
inline double truncating_remainder(double a, double b) { return std::fmod(a, b); }

// With the sign of the divisor, as in Python.
template <class T>
T floor_remainder(T a, T b) {
  const T remainder = truncating_remainder(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

inline int64_t floor_quotient(int64_t a, int64_t b) {
  const bool rounded_up = truncating_remainder(a, b) != 0 && (a < 0) != (b < 0);
  return truncating_quotient(a, b) - (rounded_up ? 1 : 0);
}

// Consistent with floor_remainder, which floor(a / b) is not: 1 // 0.1 is 9.
inline double floor_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double remainder = std::fmod(a, b);
  double whole = (a - remainder) / b;
  if (remainder != 0 && (remainder < 0) != (b < 0)) whole -= 1;
  return whole == 0 ? std::copysign(0.0, a / b) : std::round(whole);
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double log_sigmoid(double x) { return smaller(x, 0.0) - std::log1p(std::exp(-std::abs(x))); }

inline double log_add_exp(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return larger(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

}  // namespace diverge::eager
