// What follows about an expression from the ranges of its symbols. Every answer is sound; none is promised
// to be the tightest.
#pragma once

#include <limits>

#include "engine/symbolic/expr.h"

namespace diverge::symbolic {

// Both ends are included. The extreme values of int64_t stand for no bound.
struct Range {
  static constexpr int64_t kNoLow = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoHigh = std::numeric_limits<int64_t>::max();

  int64_t low = kNoLow;
  int64_t high = kNoHigh;

  bool contains(int64_t value) const { return low <= value && value <= high; }
  bool operator==(const Range&) const = default;
};

using RangeOfSymbol = std::function<Range(Symbol)>;

Range range_of(const Expr& expr, const RangeOfSymbol& ranges);

// Tries harder than range_of: it knows that s0*s1 - s0 and s0 - min(s0, u0) are not negative.
bool is_nonnegative(const Expr& expr, const RangeOfSymbol& ranges);

// An expression with the same value within the ranges, less the divisions, extrema and conditions that they
// settle.
Expr simplify(const Expr& expr, const RangeOfSymbol& ranges);

// "[2, inf]"
std::string to_string(const Range& range);

}  // namespace diverge::symbolic
