// Random expressions, each built twice: symbolically, and as its plain value at a number of points.
#pragma once

#include <cmath>

#include "engine/core/rng.h"
#include "engine/symbolic/expr.h"

namespace diverge::symbolic {

using Point = std::vector<int64_t>;  // a value for each symbol

struct Sample {
  Expr expr;
  std::vector<int64_t> values;  // one for each point
};

class Sampler {
 public:
  Sampler(Rng& rng, Exprs symbols, std::vector<Point> points)
      : rng_(rng), symbols_(std::move(symbols)), points_(std::move(points)) {}

  Bindings bindings(size_t point) const {
    Bindings result;
    for (size_t i = 0; i < symbols_.size(); ++i) result.bind(*symbols_[i].as_symbol(), points_[point][i]);
    return result;
  }

  Sample integer(int depth) {
    if (depth == 0 || rng_.chance(0.1)) return leaf();
    const Sample a = integer(depth - 1);
    const Sample b = integer(static_cast<int>(rng_.below(depth)));
    const bool can_divide = std::find(b.values.begin(), b.values.end(), 0) == b.values.end();
    const auto floor = [](int64_t x, int64_t y) { return std::floor(double(x) / double(y)); };
    switch (rng_.below(can_divide ? 12 : 7)) {
      case 0:
      case 1: return zip(a.expr + b.expr, a, b, std::plus<>());
      case 2: return zip(a.expr - b.expr, a, b, std::minus<>());
      case 3: return zip(a.expr * b.expr, a, b, std::multiplies<>());
      case 4: return zip(min(a.expr, b.expr), a, b, [](int64_t x, int64_t y) { return std::min(x, y); });
      case 5: return zip(max(a.expr, b.expr), a, b, [](int64_t x, int64_t y) { return std::max(x, y); });
      case 6: return condition(depth - 1);
      case 7: return zip(floor_div(a.expr, b.expr), a, b, floor);
      case 8: return zip(trunc_div(a.expr, b.expr), a, b, std::divides<>());
      case 9: return zip(ceil_div(a.expr, b.expr), a, b, [&](int64_t x, int64_t y) { return -floor(-x, y); });
      case 10: return {exact_div(a.expr * b.expr, b.expr), a.values};
      default:
        return zip(mod(a.expr, b.expr), a, b, [&](int64_t x, int64_t y) { return x - y * floor(x, y); });
    }
  }

  Sample condition(int depth) {
    if (depth > 0 && rng_.chance(0.2)) {
      const Sample a = condition(depth - 1);
      const Sample b = condition(depth - 1);
      if (rng_.chance(0.5)) return zip((Cond(a.expr) && Cond(b.expr)).as_int(), a, b, std::logical_and<>());
      return zip((!(!Cond(a.expr) && !Cond(b.expr))).as_int(), a, b, std::logical_or<>());
    }
    const Sample a = integer(depth);
    const Sample b = integer(0);
    switch (rng_.below(6)) {
      case 0: return zip(eq(a.expr, b.expr).as_int(), a, b, std::equal_to<>());
      case 1: return zip(ne(a.expr, b.expr).as_int(), a, b, std::not_equal_to<>());
      case 2: return zip(lt(a.expr, b.expr).as_int(), a, b, std::less<>());
      case 3: return zip(le(a.expr, b.expr).as_int(), a, b, std::less_equal<>());
      case 4: return zip(gt(a.expr, b.expr).as_int(), a, b, std::greater<>());
      default: return zip(ge(a.expr, b.expr).as_int(), a, b, std::greater_equal<>());
    }
  }

 private:
  Sample leaf() {
    if (rng_.chance(0.35)) {
      const int64_t value = rng_.between(-4, 6);
      return {value, std::vector<int64_t>(points_.size(), value)};
    }
    const int64_t which = rng_.below(static_cast<int64_t>(symbols_.size()));
    Sample sample{symbols_[which], {}};
    for (const Point& point : points_) sample.values.push_back(point[which]);
    return sample;
  }

  template <class Function>
  static Sample zip(const Expr& expr, const Sample& a, const Sample& b, Function function) {
    Sample sample{expr, {}};
    for (size_t i = 0; i < a.values.size(); ++i) {
      sample.values.push_back(static_cast<int64_t>(function(a.values[i], b.values[i])));
    }
    return sample;
  }

  Rng& rng_;
  Exprs symbols_;
  std::vector<Point> points_;
};

}  // namespace diverge::symbolic
