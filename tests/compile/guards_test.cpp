// When a function is compiled again, and that a graph which is used again is right.
#include <gmock/gmock.h>

#include "engine/core/rng.h"
#include "tests/compile/both_ways.h"

namespace diverge::compile {
namespace {

using testing::HasSubstr;

const std::string kDoubleSum = R"(fn(x) {
  y = mul(x, 2)
  z = sum(y, [-1])
  return z
}
)";

std::string calls_with(const std::vector<std::string>& sizes) {
  std::string text;
  for (const std::string& size : sizes) text += call_with({size});
  return text;
}

TEST(Guards, SizesAreStaticFirstAndDynamicOnceTheyChange) {
  const std::string calls = calls_with({"[2, 3]", "[2, 3]", "[4, 3]", "[5, 3]", "[6, 3]"});
  EXPECT_EQ(expect_agreement("options dynamic=off\n" + kDoubleSum + calls).compilations(), 4);
  EXPECT_EQ(expect_agreement("options dynamic=auto\n" + kDoubleSum + calls).compilations(), 2);
  EXPECT_EQ(expect_agreement("options dynamic=on\n" + kDoubleSum + calls).compilations(), 1);
}

TEST(Guards, ZeroAndOneAreSpecializedAndEqualSizesShareASymbol) {
  const std::string header = "options dynamic=on\n" + kDoubleSum;
  EXPECT_EQ(expect_agreement(header + calls_with({"[4]", "[1]", "[0]", "[7]"})).compilations(), 3);
  EXPECT_EQ(expect_agreement(header + calls_with({"[3, 3]", "[4, 4]", "[4, 5]", "[6, 6]"})).compilations(),
            2);
}

TEST(Guards, AnUnbackedMarkCoversZeroAndOne) {
  std::string calls;
  for (int size : {3, 1, 0, 5}) {
    calls += fmt::format(
        "call {{\nt = integers([{}, 2], float32, -4, 5, 1)\nmark_unbacked(t, 0)\nreturn t\n}}\n", size);
  }
  EXPECT_EQ(expect_agreement(kDoubleSum + calls).compilations(), 1);
}

TEST(Guards, TheRecompileLimitDeclines) {
  std::string calls;
  for (int size = 2; size < 11; ++size) calls += call_with({fmt::format("[{}]", size)});
  const Comparison run = run_both_ways("options dynamic=off\n" + kDoubleSum + calls);
  EXPECT_EQ(run.compilations(), 8);
  EXPECT_THAT(run.compiled, testing::EndsWith("raises Declined\n"));
}

TEST(Guards, AnArgumentThatOnlyGivesASizeIsGuarded) {
  const std::string function = "fn(x, y) {\nn = size(y, 0)\nz = mul(x, n)\nreturn z\n}\n";
  expect_agreement(function + call_with({"[2]", "[3]"}) + call_with({"[2]", "[4]"}) +
                   call_with({"[2]", "[5]"}));
}

TEST(Guards, FloatsStayDynamicUntilTheirValueIsNeeded) {
  const std::string calls =
      call_with({"[3]"}, "0.5") + call_with({"[3]"}, "2.0") + call_with({"[3]"}, "-1.0");
  const std::string scaled = "fn(x, f) {\ng = sym_mul(f, 4)\ny = mul(x, g)\nreturn y, g\n}\n";
  const std::string floored = "fn(x, f) {\ng = sym_floor(f)\ny = mul(x, g)\nreturn y, g\n}\n";
  EXPECT_EQ(expect_agreement("options dynamic=on\n" + scaled + calls).compilations(), 1);
  EXPECT_EQ(expect_agreement("options dynamic=on\n" + floored + calls).compilations(), 3);
}

TEST(Guards, TheIndexOfARowIsSolvedAway) {
  std::string text = "options dynamic=on\nfn(row) {\nb = base(row)\ny = mul(b, row)\nreturn y\n}\n";
  for (int index : {2, 4}) {
    text += fmt::format(R"(call {{
      a = integers([5, 3], float32, -4, 5, 1)
      b = integers([5, 3], float32, -4, 5, 2)
      both = pair(a, b)
      requires_grad(both)
      row = select(both, 0, {})
      return row
    }}
    )",
                        index);
  }
  const Comparison run = expect_agreement(text);
  EXPECT_EQ(run.compilations(), 1);
  EXPECT_EQ(run.count("t0") - run.count("float0"), 0) << run.explanation;
}

TEST(Guards, AGraphFromTheDiskCacheBringsItsGuards) {
  const std::string function = R"(options dynamic=on
  fn(x) {
    n = size(x, 0)
    large = sym_gt(n, 4)
    y = if large {
      a, b = sort(x)
      return a
    } else {
      c = neg(x)
      return c
    }
    return y
  }
  )";
  const Comparison run =
      expect_agreement(function + call_with({"[6]"}) + "restart\n" + calls_with({"[7]", "[3]"}));
  EXPECT_EQ(run.count("disk cache accept"), 1);
  EXPECT_EQ(run.compilations(), 2);
}

// Whatever a cache serves must be what eager mode gives, and so what a fresh compilation gives.
TEST(Guards, CachedGraphsAreRightForRandomCalls) {
  const std::string function = R"(fn(x, y, k) {
    a = getitem(x, [1:k])
    b = reshape(a, [-1])
    add_(b, 1)
    c = sum(y)
    d = mul(b, c)
    return b, d
  }
  )";
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    std::string text = rng.pick({"options dynamic=on\n", "options dynamic=auto\n"}) + function;
    for (int call = 0; call < 7; ++call) {
      text += fmt::format(
          "call {{\nt = integers([{}, {}], float32, -4, 5, 1)\nu = {}\nv = {}\nreturn u, v, {}\n}}\n",
          rng.between(2, 5), rng.between(1, 4), rng.pick({"clone(t)", "t(t)", "getitem(t, [1:, ::2])"}),
          rng.pick({"clone(t)", "select(t, 0, 1)"}), rng.between(-2, 5));
      if (rng.chance(0.3)) text += "restart\n";
    }
    expect_agreement(text);
  }
}

TEST(Unbacked, SizesFlowThroughViewsProductsAndBackward) {
  std::string text = R"(fn(x) {
    mask = gt(x, 0)
    kept = masked_select(x, mask)
    column = unsqueeze(kept, 1)
    row = t(column)
    square = mm(row, column)
    twice = cat([kept, kept])
    tail = getitem(twice, [1:])
    return square, tail
  }
  )";
  for (const char* values : {"[1, -1, 2]", "[-1, -1, 2]", "[-1, -2, -3]"}) {
    text += fmt::format("call {{\nt = tensor([3], float32, {})\nrequires_grad(t)\nreturn t\n}}\n", values);
  }
  EXPECT_EQ(expect_agreement(text).compilations(), 1);
}

TEST(Unbacked, ACheckSettlesABranchAndIsAssertedAtRunTime) {
  const auto program = [](const std::string& check) {
    return "fn(x) {\nn = item(x)\nbig = sym_ge(n, 2)\n" + check + R"(
      y = if big {
        a = ones([n])
        return a
      } else {
        return x
      }
      return y
    }
    call {
      t = tensor([], int64, [3])
      return t
    }
    call {
      t = tensor([], int64, [1])
      return t
    })";
  };
  const Comparison checked = run_both_ways(program("check(big)"));
  EXPECT_EQ(checked.compiled, checked.eager);
  EXPECT_EQ(checked.compilations(), 1);
  EXPECT_THAT(checked.compiled, testing::EndsWith("raises InvalidProgram\n"));
  EXPECT_THAT(run_both_ways(program("")).compiled, HasSubstr("raises BranchOnData"));
}

}  // namespace
}  // namespace diverge::compile
