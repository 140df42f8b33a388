// What each thread of an eager device kernel computes. Nothing here is shared with the host's kernels or with
// the generated ones.
#pragma once

#include <math.h>

#include <type_traits>

#include "engine/eager/device/processor.h"

#ifdef __CUDACC__
#define DIVERGE_ANYWHERE __host__ __device__
#else
#define DIVERGE_ANYWHERE
#endif

namespace diverge::eager::functors {

constexpr double kRadiansPerDegree = M_PI / 180;

// Integers wrap.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
DIVERGE_ANYWHERE T plus(T x, T y) {
  return T(Wrapping<T>(x) + Wrapping<T>(y));
}

template <class T>
DIVERGE_ANYWHERE T times(T x, T y) {
  return T(Wrapping<T>(x) * Wrapping<T>(y));
}

template <class T>
DIVERGE_ANYWHERE bool is_nan(T x) {
  return !(x <= T(0)) && !(x > T(0));  // NOLINT(misc-redundant-expression): it is for integers
}

template <class T>
DIVERGE_ANYWHERE T upper(T x, T y) {
  return is_nan(y) || y > x ? y : x;
}

template <class T>
DIVERGE_ANYWHERE T lower(T x, T y) {
  return is_nan(y) || y < x ? y : x;
}

DIVERGE_ANYWHERE inline double add_logs(double x, double y) {
  const double top = upper(x, y);
  return fabs(top) == HUGE_VAL ? top : top + log1p(exp(lower(x, y) - top));
}

template <class T>
struct Map {
  DeviceFunction function;
  const T* operands;
  int64_t count;
  int64_t arity;

  DIVERGE_ANYWHERE T operator()(int64_t i) const {
    const T x = operands[i];
    const T y = arity > 1 ? operands[count + i] : 0;
    const T z = arity > 2 ? operands[2 * count + i] : 0;
    const T w = arity > 3 ? operands[3 * count + i] : 0;
#define DIVERGE_CASE(name, value) \
  if (function == DeviceFunction::name) return T(value);
    DIVERGE_COMMON_FUNCTIONS(DIVERGE_CASE)
    if constexpr (std::is_integral_v<T>) {
      DIVERGE_INTEGER_FUNCTIONS(DIVERGE_CASE)
    } else {
      DIVERGE_FLOAT_FUNCTIONS(DIVERGE_CASE)
    }
#undef DIVERGE_CASE
    return 0;
  }
};

template <class T>
struct Combine {
  Fold fold;

  DIVERGE_ANYWHERE T operator()(T x, T y) const {
    switch (fold) {
      case Fold::Sum: return plus(x, y);
      case Fold::Product: return times(x, y);
      case Fold::Max: return upper(x, y);
      case Fold::Min: return lower(x, y);
      default: return T(add_logs(double(x), double(y)));
    }
  }
};

struct LaneOf {
  int64_t length;

  DIVERGE_ANYWHERE int64_t operator()(int64_t i) const { return i / length; }
};

template <class T>
struct Softmax {
  const T* values;
  int64_t length;
  bool logarithm;

  DIVERGE_ANYWHERE T operator()(int64_t i) const {
    const T* const lane = values + i / length * length;
    T top = lane[0];
    for (int64_t j = 1; j < length; ++j) top = upper(top, lane[j]);
    double total = 0;
    for (int64_t j = 0; j < length; ++j) total += exp(double(lane[j] - top));
    const double shifted = double(values[i] - top);
    return T(logarithm ? shifted - log(total) : exp(shifted) / total);
  }
};

template <class T>
struct Dot {
  const T* left;
  const T* right;
  ProductSizes sizes;

  DIVERGE_ANYWHERE T operator()(int64_t i) const {
    const int64_t row = i / sizes.columns;  // counted through the whole batch
    const T* const column = right + row / sizes.rows * sizes.inner * sizes.columns + i % sizes.columns;
    T total = 0;
    for (int64_t k = 0; k < sizes.inner; ++k)
      total = plus(total, times(left[row * sizes.inner + k], column[k * sizes.columns]));
    return total;
  }
};

// Of two positions: by lane, and then by value.
template <class T>
struct ComesFirst {
  const T* values;
  int64_t length;
  bool descending;

  DIVERGE_ANYWHERE bool operator()(int64_t i, int64_t j) const {
    if (i / length != j / length) return i < j;
    const T x = values[descending ? j : i];
    const T y = values[descending ? i : j];
    return x < y || (is_nan(y) && !is_nan(x));
  }
};

template <class T>
struct IsNonzero {
  DIVERGE_ANYWHERE bool operator()(T x) const { return x != 0; }
};

}  // namespace diverge::eager::functors
