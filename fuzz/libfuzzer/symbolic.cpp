// Builds an expression step by step, beside its value in plain integers. Canonical forms, ranges and
// simplification must all agree with that value.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cmath>

#include "engine/core/error.h"
#include "engine/symbolic/range.h"
#include "fuzz/libfuzzer/harness.h"

using namespace diverge;
using namespace diverge::libfuzzer;
using namespace diverge::symbolic;

namespace {

constexpr int kSymbols = 4;
// Keeps the plain arithmetic far from overflow, and exact in a double.
constexpr int64_t kMaxValue = 1'000'000;
// Expanded products grow exponentially with the number of leaves.
constexpr int kMaxLeaves = 16;

struct Sample {
  Expr expr;
  int64_t value = 0;
  int leaves = 1;
};

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  Min,
  Max,
  Equal,
  Less,
  NotLess,
  And,
  Or,
  // These need a divisor that is not zero.
  FloorDiv,
  CeilDiv,
  TruncDiv,
  ExactDiv,
  Mod,
  kMaxValue = Mod,  // the name that FuzzedDataProvider asks for
};

// Nothing where the operator is not defined.
std::optional<Sample> apply(Operator op, const Sample& a, const Sample& b) {
  if (op >= Operator::FloorDiv && b.value == 0) return std::nullopt;
  const auto floor = [&] { return static_cast<int64_t>(std::floor(static_cast<double>(a.value) / b.value)); };
  switch (op) {
    case Operator::Add: return Sample{a.expr + b.expr, a.value + b.value};
    case Operator::Subtract: return Sample{a.expr - b.expr, a.value - b.value};
    case Operator::Multiply: return Sample{a.expr * b.expr, a.value * b.value};
    case Operator::Min: return Sample{min(a.expr, b.expr), std::min(a.value, b.value)};
    case Operator::Max: return Sample{max(a.expr, b.expr), std::max(a.value, b.value)};
    case Operator::Equal: return Sample{eq(a.expr, b.expr).as_int(), a.value == b.value};
    case Operator::Less: return Sample{lt(a.expr, b.expr).as_int(), a.value < b.value};
    case Operator::NotLess: return Sample{(!lt(a.expr, b.expr)).as_int(), a.value >= b.value};
    case Operator::And: return Sample{(Cond(a.expr) && Cond(b.expr)).as_int(), a.value != 0 && b.value != 0};
    case Operator::Or: return Sample{(Cond(a.expr) || Cond(b.expr)).as_int(), a.value != 0 || b.value != 0};
    case Operator::FloorDiv: return Sample{floor_div(a.expr, b.expr), floor()};
    case Operator::CeilDiv: return Sample{ceil_div(a.expr, b.expr), floor() + (a.value % b.value != 0)};
    case Operator::TruncDiv: return Sample{trunc_div(a.expr, b.expr), a.value / b.value};
    case Operator::Mod: return Sample{mod(a.expr, b.expr), a.value - floor() * b.value};
    case Operator::ExactDiv:
      if (a.value % b.value == 0) return Sample{exact_div(a.expr, b.expr), a.value / b.value};
  }
  return std::nullopt;
}

struct Symbols {
  Bindings values;
  std::vector<Range> ranges;
};

void verify(const Sample& sample, const Symbols& symbols) {
  const auto expect = [&](bool holds, std::string_view promise) {
    if (holds) return;
    std::string evidence = fmt::format("{} should be {}", to_string(sample.expr), sample.value);
    for (int id = 0; id < kSymbols; ++id) {
      const int64_t value = *symbols.values.find({.id = id});
      evidence += fmt::format("\ns{} = {} in {}", id, value, to_string(symbols.ranges[id]));
    }
    broken(promise, evidence);
  };
  const auto ranges = [&](Symbol symbol) { return symbols.ranges[symbol.id]; };
  const auto values = [&](Symbol symbol) { return std::optional<Expr>(*symbols.values.find(symbol)); };

  expect(evaluate(sample.expr, symbols.values) == sample.value, "the canonical form keeps the value");
  expect(substitute(sample.expr, values) == sample.value, "substituting every symbol gives the value");
  expect(range_of(sample.expr, ranges).contains(sample.value), "a range holds the value");
  expect(sample.value >= 0 || !is_nonnegative(sample.expr, ranges), "is_nonnegative is sound");
  expect(evaluate(simplify(sample.expr, ranges), symbols.values) == sample.value, "simplify keeps the value");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const auto small_integer = [&] { return input.ConsumeIntegralInRange<int64_t>(-12, 12); };
  const auto margin = [&] { return input.ConsumeIntegralInRange<int64_t>(0, 12); };

  Symbols symbols;
  std::vector<Sample> pool;
  for (int id = 0; id < kSymbols; ++id) {
    const Symbol symbol{.id = id};
    const int64_t value = small_integer();
    const int64_t constant = small_integer();
    symbols.values.bind(symbol, value);
    symbols.ranges.push_back({input.ConsumeBool() ? Range::kNoLow : value - margin(),
                              input.ConsumeBool() ? Range::kNoHigh : value + margin()});
    pool.push_back({symbol, value});
    pool.push_back({constant, constant});
  }

  while (input.remaining_bytes() > 0) {
    const Sample a = pool[input.ConsumeIntegralInRange<size_t>(0, pool.size() - 1)];
    const Sample b = pool[input.ConsumeIntegralInRange<size_t>(0, pool.size() - 1)];
    if (a.leaves + b.leaves > kMaxLeaves) continue;
    try {
      std::optional<Sample> result = apply(input.ConsumeEnum<Operator>(), a, b);
      if (!result || std::abs(result->value) > kMaxValue) continue;
      result->leaves = a.leaves + b.leaves;
      verify(*result, symbols);
      pool.push_back(*result);
    } catch (const Unsupported&) {
      // A coefficient overflowed, which the simplifier may refuse but must notice.
    }
  }
  return 0;
}
