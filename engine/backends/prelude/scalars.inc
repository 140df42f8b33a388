// Scalar operations, with the meaning that engine/compile/graph.h gives them.
using u8 = unsigned char;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u32 = unsigned;
using u64 = unsigned long long;
enum class f16 : unsigned short {};
enum class bf16 : unsigned short {};
using f32 = float;
using f64 = double;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;

template <class To, class From> FUNCTION To bit_cast(From from) {
  union { From from; To to; } both = {from};
  return both.to;
}

// ---- Conversions ----

template <class T> FUNCTION T widen(T x) { return x; }
FUNCTION f32 widen(bf16 x) { return bit_cast<f32>(u32(x) << 16); }
FUNCTION f32 widen(f16 x) {
  const u32 exponent = (u32(x) >> 10) & 31, fraction = u32(x) & 1023;
  const u32 rebased = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
  const u32 magnitude = exponent == 0 ? bit_cast<u32>(f32(i32(fraction)) * 0x1p-24f) : rebased;
  return bit_cast<f32>((u32(x) & 0x8000) << 16 | magnitude);
}

// bits / 2^shift, to nearest, ties to even.
FUNCTION u32 round_off(u32 bits, u32 shift) { return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift; }

FUNCTION bf16 to_bf16(f32 x) { return bf16(x != x ? 0x7fc0 : round_off(bit_cast<u32>(x), 16)); }
FUNCTION f16 to_f16(f32 x) {
  const f32 size = MATH(fabsf)(x);
  const u32 magnitude = x != x              ? 0x7e00
                        : size >= 65520.0f  ? 0x7c00
                        : size >= 0x1p-14f  ? round_off(bit_cast<u32>(size) - (112u << 23), 13)
                                            : u32(i32(MATH(nearbyintf)(size * 0x1p24f)));
  return f16((bit_cast<u32>(x) >> 16 & 0x8000) | magnitude);
}

template <class To, class From> FUNCTION To convert_wide(From x) {
  if constexpr (is_same<To, bool>) return x != From(0);
  else if constexpr (is_same<To, f16>) return to_f16(f32(x));
  else if constexpr (is_same<To, bf16>) return to_bf16(f32(x));
  else if constexpr (is_float<From> && !is_float<To>) return To(x > -0x1p63 && x < 0x1p63 ? u64(i64(x)) : 1ull << 63);
  else return To(x);
}
template <class To, class From> FUNCTION To convert(From x) { return convert_wide<To>(widen(x)); }

// ---- Floats ----

#define UNARY(op, name)                                    \
  FUNCTION f32 op_##op(f32 x) { return MATH(name##f)(x); } \
  FUNCTION f64 op_##op(f64 x) { return MATH(name)(x); }
#define BINARY(op, name)                                             \
  FUNCTION f32 op_##op(f32 x, f32 y) { return MATH(name##f)(x, y); } \
  FUNCTION f64 op_##op(f64 x, f64 y) { return MATH(name)(x, y); }
UNARY(floor, floor) UNARY(ceil, ceil) UNARY(round, nearbyint) UNARY(trunc, trunc) UNARY(abs, fabs)
UNARY(sqrt, sqrt) UNARY(exp, exp) UNARY(exp2, exp2) UNARY(expm1, expm1)
UNARY(log, log) UNARY(log2, log2) UNARY(log10, log10) UNARY(log1p, log1p)
UNARY(sin, sin) UNARY(cos, cos) UNARY(tan, tan) UNARY(asin, asin) UNARY(acos, acos) UNARY(atan, atan)
UNARY(sinh, sinh) UNARY(cosh, cosh) UNARY(tanh, tanh) UNARY(asinh, asinh) UNARY(acosh, acosh) UNARY(atanh, atanh)
UNARY(erf, erf) UNARY(erfc, erfc) UNARY(lgamma, lgamma)
BINARY(atan2, atan2) BINARY(copysign, copysign) BINARY(rem, fmod) BINARY(c_hypot, hypot) BINARY(c_pow, pow)
// The C library makes these exceptions only for a NaN that is quiet.
#define IGNORING_NAN(T)                                                                              \
  FUNCTION T op_pow(T x, T y) { return y == 0 || x == 1 ? T(1) : op_c_pow(x, y); }                   \
  FUNCTION T op_hypot(T x, T y) { return op_c_hypot(x == x ? x : x - x, y == y ? y : y - y); }
IGNORING_NAN(f32) IGNORING_NAN(f64)
FUNCTION bool op_signbit(f32 x) { return bit_cast<i32>(x) < 0; }
FUNCTION bool op_signbit(f64 x) { return bit_cast<i64>(x) < 0; }

// ---- Integers, which wrap because they are computed as unsigned ----

#define ARITHMETIC(op, sign)                                                       \
  template <class T> FUNCTION T op_##op(T x, T y) { return T(u64(x) sign u64(y)); } \
  FUNCTION f32 op_##op(f32 x, f32 y) { return x sign y; }                          \
  FUNCTION f64 op_##op(f64 x, f64 y) { return x sign y; }
ARITHMETIC(add, +) ARITHMETIC(sub, -) ARITHMETIC(mul, *)

template <class T> FUNCTION T op_neg(T x) {
  if constexpr (is_float<T>) return -x;
  else return T(0 - u64(x));
}
template <class T> FUNCTION T op_abs(T x) { return i64(x) < 0 ? op_neg(x) : x; }
template <class T> FUNCTION T op_div(T x, T y) {
  if constexpr (is_float<T>) return x / y;
  else return y == 0 ? T(0) : i64(y) == -1 ? op_neg(x) : T(x / y);
}
template <class T> FUNCTION T op_rem(T x, T y) { return y == 0 || i64(y) == -1 ? T(0) : T(x % y); }
template <class T> FUNCTION T op_pow(T x, T y) {
  if (i64(y) < 0) return i64(x) == 1 || i64(x) == -1 ? (y & 1 ? x : T(1)) : T(0);
  T power = 1;
  for (; y != 0; y >>= 1, x = op_mul(x, x)) power = y & 1 ? op_mul(power, x) : power;
  return power;
}
template <class T> FUNCTION T op_not(T x) { return T(~x); }
FUNCTION bool op_not(bool x) { return !x; }
template <class T> FUNCTION T op_and(T x, T y) { return T(x & y); }
template <class T> FUNCTION T op_or(T x, T y) { return T(x | y); }
template <class T> FUNCTION T op_xor(T x, T y) { return T(x ^ y); }
template <class T> FUNCTION T op_shl(T x, T y) { return u64(y) < 8 * sizeof(T) ? T(u64(x) << y) : T(0); }
template <class T> FUNCTION T op_shr(T x, T y) { return u64(y) < 8 * sizeof(T) ? T(x >> y) : T(i64(x) < 0 ? -1 : 0); }

// ---- Any type ----

template <class T> FUNCTION T op_min(T x, T y) { return (y < x) | (y != y) ? y : x; }
template <class T> FUNCTION T op_max(T x, T y) { return (y > x) | (y != y) ? y : x; }
template <class T> FUNCTION bool op_eq(T x, T y) { return x == y; }
template <class T> FUNCTION bool op_ne(T x, T y) { return x != y; }
template <class T> FUNCTION bool op_lt(T x, T y) { return x < y; }
template <class T> FUNCTION bool op_le(T x, T y) { return x <= y; }
template <class T> FUNCTION T op_select(bool condition, T x, T y) { return condition ? x : y; }

// ---- Indices, in Python's arithmetic ----

FUNCTION i64 floor_mod(i64 x, i64 y) {
  const i64 rest = op_rem(x, y);
  return rest != 0 && (rest ^ y) < 0 ? rest + y : rest;
}
FUNCTION i64 floor_div(i64 x, i64 y) { return op_div(x, y) - (op_rem(x, y) != 0 && (x ^ y) < 0); }

