// The pointwise ops that have device kernels: each name, with its value for the arguments x, y, z and w in
// the order of its row. The expressions are compiled in engine/thrust, which has their helpers.
#pragma once

#include <cstdint>

// For floats and integers alike.
#define DIVERGE_COMMON_FUNCTIONS(F)           \
  F(neg, times(x, T(-1)))                     \
  F(sign, T(x > 0) - T(x < 0))                \
  F(sgn, T(x > 0) - T(x < 0))                 \
  F(square, times(x, x))                      \
  F(logical_not, x == 0)                      \
  F(relu, upper(x, T(0)))                     \
  F(relu6, lower(upper(x, T(0)), T(6)))       \
  F(add, plus(x, times(z, y)))                \
  F(sub, plus(x, times(times(z, T(-1)), y)))  \
  F(rsub, plus(y, times(times(z, T(-1)), x))) \
  F(mul, times(x, y))                         \
  F(maximum, upper(x, y))                     \
  F(minimum, lower(x, y))                     \
  F(fmax, is_nan(x) || y > x ? y : x)         \
  F(fmin, is_nan(x) || y < x ? y : x)         \
  F(clamp_min, upper(x, y))                   \
  F(clamp_max, lower(x, y))                   \
  F(clamp, lower(upper(x, y), z))             \
  F(heaviside, x == 0 ? y : T(x > 0))         \
  F(eq, x == y)                               \
  F(ne, x != y)                               \
  F(lt, x < y)                                \
  F(le, x <= y)                               \
  F(gt, x > y)                                \
  F(ge, x >= y)                               \
  F(logical_and, x != 0 && y != 0)            \
  F(logical_or, x != 0 || y != 0)             \
  F(logical_xor, (x != 0) != (y != 0))        \
  F(where, x != 0 ? y : z)                    \
  F(addcmul, plus(x, times(times(w, y), z)))

#define DIVERGE_INTEGER_FUNCTIONS(F) \
  F(bitwise_and, (x & y))            \
  F(bitwise_or, x | y)               \
  F(bitwise_xor, x ^ y)

#define DIVERGE_FLOAT_FUNCTIONS(F)                                 \
  F(abs, fabs(x))                                                  \
  F(acos, acos(x))                                                 \
  F(acosh, acosh(x))                                               \
  F(asin, asin(x))                                                 \
  F(asinh, asinh(x))                                               \
  F(atan, atan(x))                                                 \
  F(atanh, atanh(x))                                               \
  F(ceil, ceil(x))                                                 \
  F(cos, cos(x))                                                   \
  F(cosh, cosh(x))                                                 \
  F(deg2rad, (x * kRadiansPerDegree))                              \
  F(erf, erf(x))                                                   \
  F(erfc, erfc(x))                                                 \
  F(exp, exp(x))                                                   \
  F(exp2, exp2(x))                                                 \
  F(expm1, expm1(x))                                               \
  F(floor, floor(x))                                               \
  F(frac, x - trunc(x))                                            \
  F(lgamma, lgamma(x))                                             \
  F(log, log(x))                                                   \
  F(log10, log10(x))                                               \
  F(log1p, log1p(x))                                               \
  F(log2, log2(x))                                                 \
  F(logit, log(x / (1 - x)))                                       \
  F(rad2deg, x / kRadiansPerDegree)                                \
  F(reciprocal, 1 / x)                                             \
  F(round, rint(x))                                                \
  F(rsqrt, 1 / sqrt(x))                                            \
  F(sigmoid, 1 / (1 + exp(-x)))                                    \
  F(sin, sin(x))                                                   \
  F(sinh, sinh(x))                                                 \
  F(sqrt, sqrt(x))                                                 \
  F(tan, tan(x))                                                   \
  F(tanh, tanh(x))                                                 \
  F(trunc, trunc(x))                                               \
  F(isnan, is_nan(x))                                              \
  F(isinf, fabs(x) == HUGE_VAL)                                    \
  F(isfinite, fabs(x) < HUGE_VAL)                                  \
  F(isposinf, x == HUGE_VAL)                                       \
  F(isneginf, x == -HUGE_VAL)                                      \
  F(signbit, copysign(1.0, x) < 0)                                 \
  F(silu, x / (1 + exp(-x)))                                       \
  F(mish, (x * tanh(log1p(exp(x)))))                               \
  F(hardsigmoid, lower(upper(x + 3, 0.0), 6.0) / 6)                \
  F(hardswish, (x * lower(upper(x + 3, 0.0), 6.0) / 6))            \
  F(leaky_relu, x > 0 ? x : x * y)                                 \
  F(elu, x <= 0 ? y * expm1(x) : x)                                \
  F(softplus, (x * y > z ? x : log1p(exp(x * y)) / y))             \
  F(div, x / y)                                                    \
  F(fmod, fmod(x, y))                                              \
  F(atan2, atan2(x, y))                                            \
  F(hypot, hypot(x, y))                                            \
  F(copysign, copysign(x, y))                                      \
  F(logaddexp, add_logs(x, y))                                     \
  F(xlogy, x == 0 && !is_nan(y) ? 0 : x * log(y))                  \
  F(lerp, fabs(z) < 0.5 ? x + z * (y - x) : y - (y - x) * (1 - z)) \
  F(addcdiv, x + w * y / z)

namespace diverge::eager {

enum class DeviceFunction : uint8_t {
#define DIVERGE_NAME(name, value) name,
  DIVERGE_COMMON_FUNCTIONS(DIVERGE_NAME) DIVERGE_INTEGER_FUNCTIONS(DIVERGE_NAME)
      DIVERGE_FLOAT_FUNCTIONS(DIVERGE_NAME)
#undef DIVERGE_NAME
};

}  // namespace diverge::eager
