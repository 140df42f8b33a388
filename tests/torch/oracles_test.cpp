// The reference runs, the schema oracle and foreign calls, none of which compiles anything.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "engine/ir/text_format.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/runtime.h"
#include "oracles/torch/schema_oracle.h"
#include "oracles/torch/torch_reference.h"
#include "oracles/torch/torch_target.h"
#include "tests/torch/pytorch.h"

namespace diverge {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

using TorchOracles = testing::WithPyTorch;

// `body` computes y from x, which holds `values`.
Program program_on(const std::string& values, const std::string& body, const std::string& before = "") {
  return parse_program("dvg 1\n" + before + "\nfn(x) {\n" + body + "\nreturn y\n}\ncall {\nx = tensor([3], " +
                       values + ")\nreturn x\n}\n");
}

std::vector<double> output(const Trace& trace) {
  return read_doubles(std::get<Tensor>(trace.at(trace.size() - 1).observations.at(0).value));
}

struct Movement {
  std::string elements;  // '~' for each that some sample moves, and '=' for the others
  std::set<std::string> hazards;
};

Movement movement(Runtime& runtime, Target& target, const Program& subject) {
  const std::vector<double> eager = output(target.run_eagerly(subject));
  Movement found{std::string(eager.size(), '=')};
  const std::unique_ptr<Reference> reference = make_reference(runtime, subject);
  for (int index = 0; const std::optional<Sample> sample = reference->sample(index); ++index) {
    const std::vector<double> moved = output(sample->trace);
    for (size_t i = 0; i < eager.size(); ++i) {
      if (moved.at(i) != eager[i]) found.elements[i] = '~';
    }
    found.hazards.insert(sample->hazards.begin(), sample->hazards.end());
  }
  return found;
}

TEST_F(TorchOracles, SamplesMoveJustTheElementsThatAreOpen) {
  struct Case {
    std::string values, body, elements, hazard;
  };
  const std::string kFloats = "float32, [6.0, 1.0, 1.0]";
  const std::string kRows = "rows = tensor([3], int64, [0, 2, 2])\n";
  const std::vector<Case> cases = {
      {kFloats, "y = div(x, 3)", "=~~", ""},
      {"float64, [6.0, 1.0, 9.0]", "y = div(x, 3)", "=~=", ""},
      {kFloats, "t = div(x, 3)\nu = mul(t, 3)\ny = floor(u)", "=~~", ""},
      {kFloats, "y = cumsum(x, 0)", "===", ""},
      {"float32, [1e8, 0.3, -1e8]", "t = sum(x)\ny = gt(t, 0.5)", "~", ""},
      {"float16, [300.0, 2.0, 4.0]", "t = mul(x, x)\nu = div(t, x)\ny = isinf(u)", "~==", ""},
      {"bfloat16, [1.0, 0.0, 3.0]", "t = mul(x, 0.1)\nu = clone(t)\ny = sub(u, t)", "~=~", ""},
      {"bfloat16, [1.0, 0.0, 3.0]", "t = mul(x, 0.1)\nu = clone(t)\ny = eq(u, t)", "===", ""},
      {"bfloat16, [1000.0, 3.0, -1000.0]",
       "rows = tensor([3], int64, [1, 1, 1])\nt = scatter_add(x, 0, rows, x)\ny = gt(t, 4.5)", "=~=", ""},
      {"float32, [1.0, -1.0, 4.0]", "t = sqrt(x)\ny = view_dtype(t, int32)", "=~=", ""},
      {"float32, [1.0, -1.0, 4.0]", "t = sqrt(x)\ni = view_dtype(t, int32)\ny = bitwise_and(i, 4096)",
       "=~=", ""},
      {"float32, [1.0, -inf, 4.0]",
       "u = arange(0.0, 3.0)\nv = mul(u, u)\nt = layer_norm(v, [3], weight=x)\ny = isnan(t)", "=~=", ""},
      {"float32, [1.0, 2.0, inf]",
       "u = view(x, [1, 1, 3])\nt = torch.nn.functional.interpolate(u, [2], mode=\"linear\")\ny = isnan(t)",
       "=~", ""},
      {"float32, [0.1, 0.2, -0.3]", "t = mean(x)\ny = eq(t, 0)", "~", ""},
      {"float32, [inf, inf, 4.0]", "v, m = var_mean(x)\ny = isnan(m)", "~", ""},
      {"float32, [1.0, inf, 4.0]", "t = logsumexp(x, [0])\ny = isnan(t)", "=", ""},
      {kFloats, "y = argsort(x)", "~~=", "ties"},
      {kFloats, "y = argsort(x, stable=True)", "===", ""},
      {kFloats, "y = argmax(x)", "=", ""},
      {kFloats, "t = rand_like(x)\ny = lt(t, 0.0001)", "~~~", "random numbers"},
      {kFloats, "y = empty_like(x)\nsetitem(y, [1:], 2.0)", "~==", "uninitialized memory"},
      {"float32, [1.0, 2.0, 3.0]", kRows + "y = index_put(x, [rows], x)", "==~", "overlapping writes"},
      {"float32, [1.5, -3.0, 300.0]", "y = to(x, uint8)", "=~~", "out-of-range cast"}};

  const auto runtime = std::make_shared<Runtime>(TargetOptions{.python = python_});
  const std::unique_ptr<Target> target = make_torch_target(runtime);
  for (const Case& example : cases) {
    const Movement found = movement(*runtime, *target, program_on(example.values, example.body));
    EXPECT_EQ(found.elements, example.elements) << example.body;
    EXPECT_EQ(found.hazards, example.hazard.empty() ? std::set<std::string>{} : std::set{example.hazard})
        << example.body;
  }

  const Program absorbed = program_on("bfloat16, [1.0, 2.0, 3.0]", "t = add(x, 4096)\ny = sub(t, 4096)");
  EXPECT_EQ(output(target->run_eagerly(absorbed)), (std::vector{0.0, 0.0, 0.0}));
  EXPECT_EQ(output(make_reference(*runtime, absorbed)->baseline().value()), (std::vector{1.0, 2.0, 3.0}));
}

TEST_F(TorchOracles, AGradientIsOpenWhereEagersTwoLoopsDisagree) {
  const auto runtime = std::make_shared<Runtime>(TargetOptions{.python = python_});
  const std::unique_ptr<Target> target = make_torch_target(runtime);
  const auto moved = [&](const std::string& op) {
    const Program subject =
        parse_program("dvg 1\nfn(x) {\ny = " + op +
                      "(x)\nreturn y\n}\ncall {\nx = tensor([3], float32, [1.0, nan, inf])\n"
                      "requires_grad(x)\nreturn x\n}\nbackward call=0\n");
    return movement(*runtime, *target, subject).elements;
  };
  EXPECT_EQ(moved("relu6"), "=~=");
  EXPECT_EQ(moved("relu"), "===");
}

TEST_F(TorchOracles, CustomOpsAreHeldToTheirSchemas) {
  Runtime runtime({.python = python_});
  const auto violation = [&](const std::string& schema, const std::string& functions) {
    const Program subject = program_on("float32, [1.0, 2.0, 3.0]", "y = custom.f(x)",
                                       "op library \"" + schema + "\" {\n" + functions + "}");
    return check_schemas(runtime, subject).value_or(Failure{}).message;
  };
  const std::string kWrites = "body(x) {\nadd_(x, 1)\ny = clone(x)\nreturn y\n}\n";
  const std::string kHalves = "shape(x) {\ny = empty_like(x, float16)\nreturn y\n}\n";
  EXPECT_EQ(violation("f(Tensor(a!) x) -> Tensor", kWrites), "");
  EXPECT_THAT(violation("f(Tensor x) -> Tensor", kWrites), HasSubstr("f(Tensor(a!) x) -> Tensor"));
  EXPECT_THAT(violation("f(Tensor(a!) x) -> Tensor", kWrites + kHalves),
              HasSubstr("gives torch.float16 [3]"));
  EXPECT_THAT(violation("f(Tensor x) -> Tensor", "body(x) {\ny = view(x, [3])\nreturn y\n}\n"),
              HasSubstr("f(Tensor(a) x) -> Tensor(a)"));
}

TEST_F(TorchOracles, LearnedCallsRunAsTheyArePrinted) {
  const auto runtime = std::make_shared<Runtime>(
      TargetOptions{.python = python_, .preload = {"tests/torch/preloaded_ops.py"}});
  const std::unique_ptr<Target> target = make_torch_target(runtime);
  std::string note;
  std::set<std::string> ops;
  for (const ForeignCall& call : target->foreign_calls(note)) {
    Function setup;
    for (const Tensor& operand : call.operands) {
      const std::vector<double> values = read_doubles(operand);
      const Args data(values.begin(), values.begin() + operand.numel());
      const std::vector<int64_t> whole = is_inexact(operand.dtype) ? Sizes{} : read_integers(operand);
      setup.body.nodes.push_back(
          {.op = &op_named("tensor"),
           .args = {operand.sizes, operand.dtype, whole.empty() ? Arg(data) : Arg(whole)},
           .results = {setup.new_value()}});
      setup.body.results.emplace_back(setup.body.nodes.back().results[0]);
    }
    const Trace trace = target->run_eagerly({.function = call.function, .steps = {CallStep{setup}}});
    EXPECT_EQ(trace.at(0).failure.value_or(Failure{}).message, "") << call.op;
    ops.insert(call.op);
  }
  EXPECT_EQ(note, "");
  EXPECT_GE(ops.size(), 250);
  for (const char* op :
       {"fft.rfft", "_foreach_add_", "nn.functional.interpolate", "mine::project", "mine::bump"}) {
    EXPECT_THAT(ops, Contains(op));
  }
  EXPECT_THAT(ops, Not(Contains("linalg.eigh")));
  EXPECT_THROW(runtime->describe(program_on("int64, [1, 2, 3]", "y = torch.ops.other.project(x)")), BadInput);
}

TEST(AllowList, HoldsTensorOpsAndNothingElse) {
  for (const char* callee :
       {"torch.fft.rfft", "Tensor.ravel", "Tensor.mT", "torch._foreach_add_", "torch.linalg.cond",
        "torch.ops.aten.linalg_det.default", "torch.ops.mine.project"}) {
    EXPECT_TRUE(is_allowed_foreign(callee)) << callee;
  }
  for (const char* callee : {"torch.load",
                             "torch.save",
                             "torch.from_file",
                             "torch.compile",
                             "torch.cond",
                             "torch.hub.load",
                             "torch.os.system",
                             "torch.fft.torch.load",
                             "Tensor.__class__",
                             "Tensor.apply_",
                             "Tensor.numpy",
                             "torch.add.__self__",
                             "torch.add sub",
                             "torch.ops.aten.from_file",
                             "torch.ops.aten.save",
                             "torch.ops.load_library",
                             "torch.ops.aten.add.__call__",
                             "torch.ops.debugprims.load_tensor",
                             "torch.",
                             "torch._",
                             "os.system",
                             "eval",
                             ""}) {
    EXPECT_FALSE(is_allowed_foreign(callee)) << callee;
  }
}

}  // namespace
}  // namespace diverge
