// The list of passes, what they do to a graph, the verifier, planted faults and blame.
#include <gmock/gmock.h>

#include "engine/compile/blame.h"
#include "engine/compile/faults/faults.h"
#include "tests/compile/both_ways.h"

namespace diverge::compile {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kProgram = R"(fn(x) {
  unused = sin(x)
  a = abs(x)
  b = abs(x)
  c = mul(b, 1)
  top = select(a, 0, 0)
  bottom = select(c, 0, 1)
  d = sub(top, bottom)
  return d
}
)" + call_with({"[2, 3]"});

std::string after_pass(const Comparison& run, const std::string& pass) {
  const size_t start = run.explanation.find("== " + pass);
  return run.explanation.substr(start, run.explanation.find("\n== ", start) - start);
}

TEST(Pipeline, EachCleanUpPassDoesItsPart) {
  const Comparison run = expect_agreement(kProgram);
  const auto count = [&](const std::string& pass, const char* text) {
    return Comparison{.explanation = after_pass(run, pass)}.count(text);
  };
  EXPECT_EQ(count("capture", "op.abs"), 2);
  EXPECT_EQ(count("decompose", "map.mul"), 1);
  EXPECT_EQ(count("simplify", "map.mul"), 0);
  EXPECT_EQ(count("simplify", "map.abs"), 2);
  EXPECT_EQ(count("cse", "map.abs"), 1);
  EXPECT_EQ(count("cse", "map.sin"), 1);
  EXPECT_EQ(count("dce", "map.sin"), 0);
}

TEST(Pipeline, OptionalPassesCanBeSwitchedOff) {
  for (const Pass& pass : stock_pipeline().passes) {
    const std::string text = fmt::format("set native.disable = \"{}\"\n", pass.name) + kProgram;
    if (pass.is_optional) {
      EXPECT_THAT(expect_agreement(text).explanation, Not(HasSubstr(fmt::format("== {}", pass.name))));
    } else {
      EXPECT_THROW(run_both_ways(text), BadInput);
    }
  }
  EXPECT_THROW(run_both_ways("set native.disable = \"unroll\"\n" + kProgram), BadInput);
}

TEST(Pipeline, TheVerifierNamesThePassThatBrokeTheGraph) {
  Pipeline pipeline = stock_pipeline();
  pipeline.pass("cse").run = GraphPass([](Compilation& compilation) {
    Graph& graph = compilation.joint.graph;
    graph.values[graph.outputs[0]].dtype = DType::Int8;
  });
  EXPECT_EQ(run_both_ways(kProgram, pipeline).compiled, "raises cse: map: the result has the wrong dtype\n");
}

TEST(Faults, EachNamesAStageAndCanBeInjected) {
  EXPECT_GE(faults().size(), 20);
  for (const Fault& fault : faults()) EXPECT_NO_THROW(with_fault(fault.name).pass(fault.stage)) << fault.name;
  EXPECT_THROW(with_fault("stale-veiw"), BadInput);
}

std::string blamed(const std::string& text, const Pipeline& pipeline) {
  return blame(pipeline, [&](const Pipeline& variant) {
    const Comparison run = run_both_ways(text, variant);
    return run.compiled != run.eager;
  });
}

TEST(Blame, FindsOptionalAndMandatoryPassesAndRules) {
  const std::string scalar_alpha = "fn(x) {\ny = add(x, 1, alpha=2)\nreturn y\n}\n" + call_with({"[2]"});
  const std::string stale =
      "fn(x) {\nv = t(x)\nadd_(x, 1)\ny = neg(v)\nreturn y\n}\n" + call_with({"[2, 3]"});
  const std::string rows = "fn(x) {\na = select(x, 0, 0)\nb = select(x, 0, 1)\ny = sub(a, b)\nreturn y\n}\n" +
                           call_with({"[2, 3]"});
  EXPECT_EQ(blamed(rows, with_fault("cse-ignores-index")), "cse");
  EXPECT_EQ(blamed(rows, with_fault("fused-loads-shared")), "fuse");
  EXPECT_EQ(blamed(scalar_alpha, with_fault("alpha-lost-on-scalars")), "decompose");
  EXPECT_EQ(blamed(stale, stock_pipeline()), "");
  EXPECT_EQ(blamed(stale, with_fault("stale-view")), "functionalize");
}

TEST(Blame, SwitchesPassesOffWhenTheStockPipelineIsWrongToo) {
  const auto diverges = [](Pipeline pipeline) { return pipeline.pass("simplify").is_enabled; };
  EXPECT_EQ(blame(stock_pipeline(), diverges), "simplify");
  EXPECT_EQ(blame(stock_pipeline(), [](const Pipeline&) { return true; }), "");
}

}  // namespace
}  // namespace diverge::compile
