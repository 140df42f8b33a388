#include <gmock/gmock.h>

#include "engine/ir/text_format.h"
#include "oracles/torch/python_printer.h"

namespace diverge {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Program with_body(const std::string& body, const std::string& before = "") {
  return parse_program("dvg 1\n" + before + "\nfn(x0, x1) {\n" + body +
                       "\n}\ncall {\nt0 = tensor([2, 2], float32, [1.0, 2.0, 3.0, 4.0])\nreturn t0, t0\n}\n");
}

std::string module_of(const std::string& body, const std::string& device = "cpu") {
  return python_module(with_body(body), device, "ops");
}

TEST(PythonPrinter, SpellsOpsAsAPersonWould) {
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"t0 = add(x0, x1)", "t0 = x0 + x1"},
      {"t0 = add(x0, x1, alpha=2)", "t0 = torch.add(x0, x1, alpha=2)"},
      {"mul_(x0, -inf)", "x0.mul_(float(\"-inf\"))"},
      {"neg(x0, out=x1)", "torch.neg(x0, out=x1)"},
      {"t0 = getitem(x0, [:, 1:3, None, ..., ::2])", "t0 = x0[:, 1:3, None, ..., ::2]"},
      {"setitem(x0, [], 0)", "x0[()] = 0"},
      {"t0 = gelu(x0, approximate=\"tanh\")", "t0 = F.gelu(x0, approximate=\"tanh\")"},
      {"t0 = view(x0, [4, 1])", "t0 = x0.view(4, 1)"},
      {"t0 = sum(x0, keepdim=True)", "t0 = torch.sum(x0, dim=None, keepdim=True)"},
      {"t0 = clone(x0, memory_format=\"channels_last\")", "x0.clone(memory_format=torch.channels_last)"},
      {"t0 = chunk(x0, 1)", "(t0,) = x0.chunk(1)"},
      {"s0 = sym_pow(-2, 3)", "s0 = (-2) ** 3"},
      {"t0 = tensor([2, 1], int8, [1, 2])", "t0 = torch.tensor([[1], [2]], dtype=torch.int8)"},
      {"no_grad zero_(x0)", "with torch.no_grad():\n        x0.zero_()"},
      {"t0 = Tensor.ravel(x0)", "t0 = x0.ravel()"}};
  for (const auto& [statement, python] : spellings) EXPECT_THAT(module_of(statement), HasSubstr(python));
}

TEST(PythonPrinter, PutsDataAndNewTensorsOnTheDevice) {
  const std::string module = module_of("t0 = zeros([2])", "cuda");
  EXPECT_THAT(module, HasSubstr("torch.zeros([2], device=\"cuda\")"));
  EXPECT_THAT(module, HasSubstr("(torch.tensor([[1.0, 2.0], [3.0, 4.0]])).to(\"cuda\")"));
}

TEST(PythonPrinter, AReproHasOnlyTheCheckThatFails) {
  const Tensor value = allocate(DType::Float32, {2, 2});
  const ScriptOptions options{
      .verdict =
          Verdict{
              .outcome = Outcome::Diverge, .observation = "out0", .aspect = Aspect::Values, .title = "off"},
      .values = {{value, value, value}}};
  EXPECT_EQ(python_script(with_body("t0 = mul(x0, x1)\nreturn t0", "options dynamic=on"), options),
            R"(# wrong-value: off
import torch

def fn(x0, x1):
    t0 = x0 * x1  # size=(2, 2) stride=(2, 1) float32
    return t0

def run(f):
    a0 = torch.tensor([[1.0, 2.0], [3.0, 4.0]])  # size=(2, 2) stride=(2, 1) float32
    out = f(a0, a0)
    return out

expected = run(fn)
actual = run(torch.compile(fn, dynamic=True))
torch.testing.assert_close(actual, expected, equal_nan=True)
)");
}

TEST(PythonPrinter, TextStaysData) {
  Program program = with_body("t0 = gelu(x0)");
  const Verdict verdict{.outcome = Outcome::Diverge, .kind = Kind::Crash, .title = "coding: a\nimport os"};
  const std::string script = python_script(program, {.verdict = verdict, .preload = {"\")\nimport os #.py"}});
  EXPECT_THAT(script, Not(HasSubstr("\nimport os")));
  EXPECT_THAT(script, Not(HasSubstr("coding:")));

  for (const char* text : {"a\"b", "a'b", "a\\", "a\nb", "{0}", "%s", "*/", "caf\xc3\xa9"}) {
    program.function.body.nodes[0].args[1] = text;
    EXPECT_THROW(python_module(program, "cpu", "ops"), BadInput) << text;
  }
  const std::string op = R"dvg(op library "f(Tensor x, str label='a%b') -> ()" {
    body(x, label) {
    }
  })dvg";
  EXPECT_THROW(python_module(with_body("", op), "cpu", "ops"), BadInput);
  EXPECT_THAT(module_of("t0 = torch.einsum(\"...ij,jk->...ik\", x0, x1)"), HasSubstr("...ij,jk->...ik"));
}

TEST(PythonPrinter, RefusesWhatIsNotATensorOpOrAHarmlessSetting) {
  EXPECT_THROW(python_script(with_body("torch.ops.unheard_of.op(x0)")), BadInput);
  EXPECT_THROW(python_script(with_body("torch.save(x0, \"file\")")), BadInput);
  for (const char* setting :
       {"inductor.cpp.cxx = \"cc\"", "inductor.trace.enabled = True", "dynamo.repro_level = 2",
        "inductor.cpu_backend = \"halide\"", "functorch.visualize_memory_budget_pareto = True",
        "dynamo.cprofile = True", "inductor.memory_pool = \"other\"", "inductor.cpp.threads = 100000",
        "inductor.pre_grad_fusion_options.anything = True"}) {
    EXPECT_THROW(python_script(with_body("", std::string("set ") + setting)), BadInput) << setting;
  }
  const std::string script =
      python_script(with_body("", "set inductor.max_fusion_size = 1\nset native.x = 1"));
  EXPECT_THAT(script, HasSubstr("suppress(AttributeError):\n    torch._inductor.config.max_fusion_size = 1"));
  EXPECT_THAT(script, Not(HasSubstr("native")));
}

TEST(PythonPrinter, SetsOneThreadWhereMoreWouldChooseAnotherKernel) {
  const Program scatters = with_body("i = argsort(x0)\nt0 = scatter_add(x0, 0, i, x1)\nreturn t0");
  EXPECT_THAT(python_script(scatters), HasSubstr("torch.set_num_threads(1)"));
  EXPECT_THAT(python_script(scatters, {.exit_stack = "undo"}),
              HasSubstr("undo.callback(torch.set_num_threads"));
  EXPECT_THAT(python_script(with_body("t0 = add(x0, x1)\nreturn t0")), Not(HasSubstr("threads")));
}

TEST(PythonPrinter, GathersOptionalPassesIntoOneTable) {
  const std::string script =
      python_script(with_body("",
                              "set inductor.pre_grad_fusion_options.split_cat_pass = True\n"
                              "set inductor.pre_grad_fusion_options.merge_splits_pass = False"));
  EXPECT_THAT(script,
              HasSubstr(R"(pre_grad_fusion_options = {"normalization_pass": {}, "split_cat_pass": {}})"));
}

}  // namespace
}  // namespace diverge
