#include <gtest/gtest.h>

#include "engine/core/error.h"
#include "engine/symbolic/shape_env.h"
#include "tests/symbolic/random_expr.h"

namespace diverge::symbolic {
namespace {

constexpr Range kSize{.low = 2};

TEST(Expr, EqualPolynomialsHaveOneForm) {
  const Expr a = Symbol{SymbolKind::Backed, 0};
  const Expr b = Symbol{SymbolKind::Backed, 1};
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(floor_div(a * b * 6 + a * 2, a * 2), b * 3 + 1);
  EXPECT_EQ(exact_div(a * a - 1, a + 1), a - 1);
  EXPECT_EQ(floor_div(floor_div(a, 2), 3), floor_div(a, 6));
  EXPECT_EQ(mod(a * 4 + 7, 4), 3);
  EXPECT_EQ(lt(a * 2, 7), le(a, 3));
  EXPECT_NE(trunc_div(a, 2), floor_div(a, 2));
  EXPECT_EQ(to_string(a * b * 2 - floor_div(b + 1, 2) + 3), "2*s0*s1 - ((s1 + 1) // 2) + 3");
  EXPECT_EQ(to_string(lt(a, 4) && ne(a, b)), "(s0 <= 3) and (s0 != s1)");
}

TEST(Expr, OverflowAndDivisionByZeroAreErrors) {
  const Expr a = Symbol{SymbolKind::Backed, 0};
  EXPECT_THROW(Expr(Range::kNoHigh) + 1, Unsupported);
  EXPECT_THROW(floor_div(Range::kNoLow, -1), Unsupported);
  EXPECT_THROW(mod(a, 0), InvalidProgram);
}

TEST(Expr, FormsRangesAndSimplificationAgreeWithPlainIntegers) {
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    Rng rng(seed);
    Exprs symbols;
    std::vector<Range> ranges;
    std::vector<Point> points(6);
    for (int id = 0; id < 3; ++id) {
      const int64_t low = rng.between(-5, 4);
      const int64_t high = low + rng.below(9);
      symbols.emplace_back(Symbol{SymbolKind::Backed, id});
      ranges.push_back({rng.chance(0.2) ? Range::kNoLow : low, rng.chance(0.5) ? Range::kNoHigh : high});
      for (Point& point : points) point.push_back(rng.between(low, high));
    }
    const RangeOfSymbol range_of_symbol = [&](Symbol symbol) { return ranges[symbol.id]; };
    Sampler sampler(rng, symbols, points);
    const Sample sample = sampler.integer(3);
    const Expr simpler = simplify(sample.expr, range_of_symbol);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << to_string(sample.expr));
    for (size_t i = 0; i < points.size(); ++i) {
      const int64_t expected = sample.values[i];
      ASSERT_EQ(evaluate(sample.expr, sampler.bindings(i)), expected);
      ASSERT_EQ(evaluate(simpler, sampler.bindings(i)), expected) << to_string(simpler);
      ASSERT_EQ(substitute(sample.expr, [&](Symbol symbol) { return Expr(points[i][symbol.id]); }), expected);
      ASSERT_TRUE(range_of(sample.expr, range_of_symbol).contains(expected));
      ASSERT_TRUE(expected >= 0 || !is_nonnegative(sample.expr, range_of_symbol));
    }
  }
}

// The first point is the traced call. At every other point that passes the guards and the assertions, each
// decision and each simplification must hold too.
TEST(ShapeEnv, AnswersHoldWhereverGuardsAndAssertionsDo) {
  int other_calls_accepted = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Rng rng(seed);
    std::vector<Point> points(20);
    for (Point& point : points) point = {rng.between(2, 5), rng.between(2, 5), rng.below(5), rng.below(5)};
    ShapeEnv env;
    Sampler sampler(rng,
                    {env.new_backed(points[0][0], {}, kSize), env.new_backed(points[0][1], {}, kSize),
                     env.new_unbacked({.low = 0}), env.new_unbacked({0, 4})},
                    points);
    std::vector<Sample> answers;
    for (int i = 0; i < 4; ++i) {
      const Sample question = sampler.condition(static_cast<int>(rng.below(3)));
      const Cond condition(question.expr);
      if (const auto truth = env.try_decide(condition)) {
        answers.push_back({*truth ? 1 : 0, question.values});
      } else {
        env.check(question.values[0] != 0 ? condition : !condition, "check");
        answers.push_back({question.values[0], question.values});
      }
      const Sample value = sampler.integer(2);
      answers.push_back({env.simplify(value.expr), value.values});
    }
    for (size_t i = 0; i < points.size(); ++i) {
      const Bindings bindings = sampler.bindings(i);
      bool is_accepted = env.guards_hold(bindings);
      for (const Assertion& assertion : env.assertions()) {
        is_accepted = is_accepted && evaluate(assertion.condition, bindings);
      }
      ASSERT_TRUE(is_accepted || i > 0);
      if (!is_accepted) continue;
      other_calls_accepted += i > 0 ? 1 : 0;
      for (const Sample& answer : answers) ASSERT_EQ(evaluate(answer.expr, bindings), answer.values[i]);
    }
  }
  EXPECT_GT(other_calls_accepted, 2000);
}

TEST(ShapeEnv, GuardsOnlyWhatRangesLeaveOpen) {
  ShapeEnv env;
  const Expr a = env.new_backed(4, {}, kSize);
  const Expr b = env.new_backed(4, {.dim = 1}, kSize);
  EXPECT_TRUE(env.decide(gt(a * b, a)));
  EXPECT_TRUE(env.decide(le(floor_div(a, 2), a)));
  EXPECT_EQ(env.guards().size(), 2);
  EXPECT_TRUE(env.decide(eq(a, b)));
  EXPECT_EQ(to_string(env.guards().back()), "s0 == s1");
  EXPECT_EQ(env.simplify(b), a);
  EXPECT_EQ(env.specialize(b), 4);
  EXPECT_EQ(env.simplify(a * b), 16);
}

TEST(ShapeEnv, ChecksRefineUnbackedSymbolsAndBecomeAssertions) {
  ShapeEnv env;
  const Expr size = env.new_backed(8, {}, kSize);
  const Expr count = env.new_unbacked({.low = 0});
  EXPECT_THROW(env.decide(gt(count, 1)), DataDependent);
  EXPECT_TRUE(env.known_true(le(min(count, size), size)));
  env.check(ge(count, 3) && le(count, size), "count");
  EXPECT_TRUE(env.decide(gt(count, 1)));
  EXPECT_TRUE(env.decide(lt(count, size + 1)));
  EXPECT_EQ(env.assertions().size(), 2);
  EXPECT_THROW(env.check(eq(count, 0), "never"), InvalidProgram);
}

TEST(ShapeEnv, SolvesATemporaryAwayAndKeepsItOutOfGuards) {
  ShapeEnv env;
  const Expr size = env.new_backed(4, {}, kSize);
  const Expr offset = env.new_backed(12, {.property = Source::Property::Offset}, kSize);
  const Expr index = env.new_temporary(3, {.low = 0});
  EXPECT_THROW(env.decide(gt(index, 1)), InternalError);
  ASSERT_TRUE(env.solve(offset, size * index));
  EXPECT_EQ(env.simplify(index), exact_div(offset, size));
  EXPECT_TRUE(env.decide(gt(index, 1)));
  for (const Cond& guard : env.guards()) EXPECT_FALSE(guard.as_int().contains(SymbolKind::Temporary));
}

TEST(ShapeEnv, RollbackForgetsASpeculativeTrace) {
  ShapeEnv env;
  const Expr size = env.new_backed(4, {}, kSize);
  const ShapeEnv checkpoint = env;
  env.specialize(size);
  env.check(gt(env.new_unbacked(), 0), "positive");
  env = checkpoint;
  EXPECT_EQ(env.simplify(size), size);
  EXPECT_EQ(env.guards().size(), 1);
  EXPECT_TRUE(env.assertions().empty());
}

}  // namespace
}  // namespace diverge::symbolic
