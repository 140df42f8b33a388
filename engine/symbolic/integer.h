// Python's integer arithmetic on int64_t. Overflow throws Unsupported, and a zero divisor InvalidProgram.
#pragma once

#include <cstdint>

#include "engine/core/error.h"

namespace diverge::symbolic::integer {

[[noreturn]] inline void overflow() { throw Unsupported("a Python integer does not fit in 64 bits"); }

inline int64_t add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

inline int64_t mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

inline void check_divisor(int64_t b) {
  if (b == 0) throw InvalidProgram("integer division or modulo by zero");
}

inline int64_t trunc_div(int64_t a, int64_t b) {
  check_divisor(b);
  return b == -1 ? mul(a, -1) : a / b;
}

inline int64_t mod(int64_t a, int64_t b) {
  check_divisor(b);
  const int64_t remainder = b == -1 ? 0 : a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

inline int64_t floor_div(int64_t a, int64_t b) {
  const int64_t quotient = trunc_div(a, b);
  return (a < 0) != (b < 0) && mod(a, b) != 0 ? quotient - 1 : quotient;
}

}  // namespace diverge::symbolic::integer
