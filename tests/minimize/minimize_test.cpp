#include "oracles/minimize/minimize.h"

#include <gmock/gmock.h>

#include "engine/eager/elements.h"
#include "engine/ir/text_format.h"
#include "oracles/literal.h"
#include "oracles/native/native_target.h"

namespace diverge {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kPadded = R"(dvg 1
options dynamic=on fullgraph=True
set inductor.max_fusion_size = 1
fn(x, y, k) {
  a = mul(x, k)
  b = transpose(a, 0, 1)
  add_(y, 1)
  c = sum(b, dim=[0], keepdim=True)
  n = size(x, 0)
  big = sym_gt(n, 3)
  d = if big {
    e = flip(c, [1])
    return e
  } else {
    return c
  }
  f = cumsum(d, 1)
  g = add(f, 2, alpha=3)
  h = exp(y)
  return h, g
}
call {
  x = uniform([9, 7], float64, -1.0, 1.0, 1)
  y = uniform([5], float32, -1.0, 1.0, 2)
  return x, y, 0.5
}
restart
call {
  x = uniform([6, 7], float64, -1.0, 1.0, 3)
  y = uniform([5], float32, -1.0, 1.0, 4)
  return x, y, 1.5
}
write call=1 output=1
)";

class MinimizeTest : public testing::Test {
 protected:
  // A bug that needs flip and cumsum.
  Predicate predicate(int batch_size = 1) {
    const auto holds = [this](std::span<const Program> programs) {
      std::vector<bool> results;
      for (const Program& program : programs) {
        if (++asked > interrupt_after) throw Interrupted();
        EXPECT_TRUE(target->inspect(program)) << to_text(program);
        const std::string text = to_text(program);
        results.push_back(text.find("flip(") != std::string::npos &&
                          text.find("cumsum(") != std::string::npos);
      }
      return results;
    };
    return {[this](const Program& program) { return target->inspect(program); }, holds, batch_size};
  }

  std::unique_ptr<Target> target = make_native_target({});
  int asked = 0;
  int interrupt_after = 10'000;
};

TEST_F(MinimizeTest, KeepsOnlyWhatThePredicateNeeds) {
  for (int batch_size : {1, 4}) {
    const Program small = minimize(parse_program(kPadded), predicate(batch_size));
    const std::string text = to_text(small);
    EXPECT_EQ(count_ops(small), 2) << text;
    EXPECT_EQ(small.steps.size(), 1) << text;
    EXPECT_EQ(small.function.arity, 1) << text;
    for (const char* gone : {"options", "set ", "float64", "7"})
      EXPECT_THAT(text.substr(0, text.find("float32")), Not(HasSubstr(gone)));
  }
}

TEST_F(MinimizeTest, HalfPrecisionGoesWhereAnyOtherFloatWillDo) {
  Predicate casts = predicate();
  casts.holds = [](std::span<const Program> programs) {
    const std::vector<Node>& nodes = programs.front().function.body.nodes;
    return std::vector{nodes.size() == 1 && node_name(nodes[0]) == "to" &&
                       nodes[0].args[1] != Arg(DType::Float32)};
  };
  const Program half =
      parse_program("dvg 1\nfn(x) {\na = to(x, float16)\nreturn a\n}\ncall {\nx = ones([2])\nreturn x\n}\n");
  EXPECT_THAT(to_text(minimize(half, casts)), HasSubstr("float64"));
}

TEST_F(MinimizeTest, PutsPlainOpsInThePlaceOfBystandersAndShrinksIndices) {
  Predicate two_ops = predicate();
  two_ops.holds = [](std::span<const Program> programs) {
    const std::vector<Node>& nodes = programs.front().function.body.nodes;
    return std::vector{nodes.size() == 2 && node_name(nodes.back()) == "index_select" &&
                       nodes.back().args[0] == Arg(nodes.front().results.at(0))};
  };
  const std::string text = to_text(minimize(parse_program(R"(dvg 1
fn(x, i) {
  a = erf(x)
  b = index_select(a, 0, i)
  return b
}
call {
  x = uniform([65], float32, -1.0, 1.0, 1)
  i = tensor([1], int64, [59])
  return x, i
})"),
                                            two_ops));
  EXPECT_THAT(text, testing::AllOf(HasSubstr("mul("), HasSubstr("([2], float32")));
}

TEST_F(MinimizeTest, AValueThatIsNotFiniteStaysOnlyIfItIsNeeded) {
  Predicate has_nan = predicate();
  has_nan.holds = [](std::span<const Program> programs) {
    const std::string text = to_text(programs.front());
    return std::vector{text.find("atan2(x0, x1)") != std::string::npos &&
                       text.find("nan") != std::string::npos};
  };
  const std::string text = to_text(minimize(parse_program(R"(dvg 1
fn(x, y) {
  z = atan2(x, y)
  return z
}
call {
  x = tensor([2], float32, [nan, 1.0])
  y = tensor([2], float32, [inf, inf])
  return x, y
})"),
                                            has_nan));
  EXPECT_THAT(text, testing::AllOf(HasSubstr("nan"), Not(HasSubstr("inf"))));
}

TEST(Literal, HasOnlyTheNanThatItsTextHas) {
  Function setup;
  const Tensor tensor = eager::scalar_tensor(-std::numeric_limits<double>::quiet_NaN(), DType::Float32);
  ASSERT_TRUE(std::signbit(read_doubles(tensor).at(0)));
  append_literal(setup, tensor);
  EXPECT_FALSE(std::signbit(setup.body.nodes.at(0).args[2].list().at(0).number()));
}

TEST_F(MinimizeTest, ACustomOpThatIsABystanderGoesWithItsDefinition) {
  Predicate two_ops = predicate();
  two_ops.holds = [](std::span<const Program> programs) {
    const std::vector<Node>& nodes = programs.front().function.body.nodes;
    return std::vector{nodes.size() == 2 && node_name(nodes.front()) == "cumsum"};
  };
  const Program small = minimize(parse_program(R"(dvg 1
op library "negated(Tensor x) -> Tensor" {
  body(x) {
    y = neg(x)
    return y
  }
}
fn(x) {
  a = cumsum(x, 0)
  b = custom.negated(a)
  return b
}
call {
  x = ones([2])
  return x
})"),
                                 two_ops);
  EXPECT_THAT(to_text(small), testing::AllOf(HasSubstr("mul("), Not(HasSubstr("negated"))));
}

TEST_F(MinimizeTest, KeepsACaptureSettingRatherThanTheFullgraphThatImpliesIt) {
  Program program = parse_program(kPadded);
  program.options.settings["dynamo.capture_scalar_outputs"] = true;
  for (const bool needs_fullgraph : {false, true}) {
    Predicate captured = predicate();
    captured.holds = [=](std::span<const Program> programs) {
      const Options& options = programs.front().options;
      return std::vector{options.fullgraph ||
                         (!needs_fullgraph && options.settings.contains("dynamo.capture_scalar_outputs"))};
    };
    const Options options = minimize(program, captured).options;
    EXPECT_EQ(options.fullgraph, needs_fullgraph);
    EXPECT_EQ(options.settings.size(), 1);
  }
}

TEST_F(MinimizeTest, StaysWithinItsBudget) {
  minimize(parse_program(kPadded), predicate(4), {.budget = 5});
  EXPECT_EQ(asked, 5);
}

TEST_F(MinimizeTest, AnInterruptKeepsTheBestSoFar) {
  interrupt_after = 6;
  const Program original = parse_program(kPadded);
  const Program best = minimize(original, predicate());
  EXPECT_LT(best.steps.size(), original.steps.size());
  EXPECT_THAT(to_text(best), HasSubstr("cumsum("));
}

TEST(MinimizeHostCode, ABystanderInADefinitionBecomesAPlainOp) {
  const Program program = parse_program(R"(dvg 2
state {
  f = def (p) {
    y = method.softmax(p, -1)
    return y
  }
  return f
}
fn(x) {
  f = py.state(0)
  y = py.call(f, x)
  return y
}
call {
  x = ones([2])
  return x
}
)");
  const auto holds = [](std::span<const Program> programs) {
    const std::vector<Node>& state = programs[0].state.body.nodes;
    return std::vector{!state.empty() && is_definition(state[0]) && state[0].blocks[0].nodes.size() == 1};
  };
  const Predicate predicate{[](const Program&) { return std::vector<CallValues>(); }, holds};
  EXPECT_THAT(to_text(minimize(program, predicate, {})), HasSubstr("mul(p0, 2)"));
}

TEST(MinimizeHostCode, IdleStateAndArgumentsGoWithinAFewCandidates) {
  const Program padded = parse_program(R"(dvg 2
state {
  a = torch.nn.ReLU()
  b = torch.nn.Sequential(a)
  c = torch.nn.Sequential(b)
}
fn(x, y) {
  z = torch.ones(2)
  py.assign(x, z)
  return x
}
call {
  x = ones([2])
  y = ones([3])
  return x, y
}
)");
  const auto holds = [](std::span<const Program> programs) {
    const Function& function = programs[0].function;
    return std::vector{!function.body.results.empty() &&
                       to_text(programs[0]).find("torch.ones") != std::string::npos};
  };
  const Predicate predicate{[](const Program&) { return std::vector<CallValues>(); }, holds};
  const Program small = minimize(padded, predicate, {.budget = 14});
  EXPECT_THAT(to_text(small), Not(HasSubstr("torch.nn")));
  EXPECT_THAT(to_text(small), Not(HasSubstr("py.assign")));
  EXPECT_EQ(small.function.arity, 0);
}

}  // namespace
}  // namespace diverge
