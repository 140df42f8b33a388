// Python is read into host code and printed again. None of this starts PyTorch.
#include <gmock/gmock.h>

#include "engine/ir/edit.h"
#include "engine/ir/text_format.h"
#include "oracles/torch/python_printer.h"
#include "oracles/torch/reader/reader.h"

namespace diverge {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Program read(const std::string& body, const std::string& state = "") {
  Program program = parse_program("dvg 1\nfn(x) {}\ncall {\nx = ones([2])\nreturn x\n}");
  python::Reader reader(program);
  reader.read_state(state);
  python::Bindings names = {{"x", Ref{0}}};
  program.function.body = reader.read(body, program.function, names);
  return program;
}

// The function, after a round trip through the text format.
std::string printed(const std::string& body, const std::string& state = "") {
  const std::string text = to_text(read(body, state));
  EXPECT_EQ(to_text(parse_program(text)), text);
  const std::string module = python_module(parse_program(text), "cpu", "repro");
  const size_t start = module.find("def fn(x0):\n") + 12;
  return module.substr(start, module.find("def run(") - start);
}

TEST(HostCode, KeepsTheOrderAndTheGroupingOfExpressions) {
  EXPECT_EQ(printed("return (x + len(x)) * -(x - 1) ** 2"),
            "    return (x0 + len(x0)) * (-((x0 - 1) ** 2))\n");
  EXPECT_EQ(printed("a = x.pop()\nb = x.pop()\nreturn b - a"),
            "    t0 = x0.pop()\n    return x0.pop() - t0\n");
}

TEST(HostCode, ANameThatALoopAssignsIsAVariable) {
  EXPECT_EQ(printed("for i in range(2):\n    x = x + i\nreturn x"),
            "    t0 = x0\n    for p0 in range(2):\n        t0 = t0 + p0\n    return t0\n");
}

TEST(HostCode, ACopyOfAVariableKeepsItsOldValue) {
  EXPECT_EQ(printed("global n\nold = n\nn = n + 1\nreturn old", "n = 1"),
            "    global held0\n    t1 = held0\n    held0 = held0 + 1\n    return t1\n");
}

TEST(HostCode, ClosuresDeclareWhatTheyAssign) {
  EXPECT_THAT(printed("n = 1\ndef g():\n    nonlocal n\n    n += 1\ng()\nreturn x * n"),
              HasSubstr("    t0 = 1\n    def f0():\n        nonlocal t0\n        t0 += 1\n"));
}

TEST(HostCode, ShortFunctionsAndLoopsAreExpressions) {
  EXPECT_EQ(printed("return {k: max(x, key=lambda v: -v) for k in x if k > 1}"),
            "    return {p0: max(x0, key=lambda p1: -p1) for p0 in x0 if p0 > 1}\n");
}

TEST(HostCode, TryHasTheClausesThatItWasGiven) {
  EXPECT_EQ(printed("try:\n    x.sin()\nexcept KeyError as e:\n    raise e\nfinally:\n    x.cos()"),
            "    try:\n        x0.sin()\n    except KeyError as p0:\n        raise p0\n    finally:\n        "
            "x0.cos()\n");
}

TEST(HostCode, OnlyProgramsThatHaveItNeedTheNewFormat) {
  EXPECT_TRUE(to_text(read("return len(x)")).starts_with("dvg 2\n"));
  EXPECT_TRUE(to_text(read("return torch.sin(x)")).starts_with("dvg 1\n"));
  // These were no keywords in the first format.
  EXPECT_TRUE(
      is_native(parse_program("dvg 1\nfn(for) {\nwith = neg(for)\nreturn with\n}\ncall {\nreturn 1\n}")));
}

TEST(HostCode, NothingOutsideTheVocabularyIsReadOrPrinted) {
  for (const char* body : {"open('a')", "x.__class__", "x.numpy().tofile('a')", "type(x)", "getattr(x, x)",
                           "torch.load('a')", "np.load('a')", "str(x)", "x.gi_frame", "torch.ops.prim.Print",
                           "return len('a;b')", "x.name = 'a'", "torch.nn.ParameterDict()"})
    EXPECT_THROW(read(body), python::Unreadable) << body;
  for (const char* statement :
       {"py.eval(x)", "t = attr.__globals__(x)", "method.tofile(x)", "t = name.exec()", "os.system(x)",
        "field.__annotations__()", "t = py.dict_of(1, x, 2)", "t = def exec=1 (p) {}",
        "method \"__getattr__\", \"plain\" (p) {}"}) {
    const Program program =
        parse_program(fmt::format("dvg 2\nfn(x) {{\n{}\n}}\ncall {{\nreturn 1\n}}", statement));
    EXPECT_THROW(python_script(program), BadInput) << statement;
  }
}

TEST(HostCode, AnObservationFromACorpusStaysData) {
  Verdict verdict{.outcome = Outcome::Diverge, .observation = "out0['a'].my_b:len", .aspect = Aspect::Values};
  EXPECT_THAT(python_script(read("return len(x)"), {.verdict = verdict}),
              HasSubstr("return len(out['a'].my_b)"));
  verdict.observation = "out0[exec('a')]";
  EXPECT_THAT([&] { python_script(read("return len(x)"), {.verdict = verdict}); },
              ThrowsMessage<BadInput>(HasSubstr("names no observation")));
}

TEST(HostCode, AScriptChecksWhatWasObserved) {
  const auto script = [](const char* body, const char* observation, Aspect aspect) {
    return python_script(
        read(body),
        {.verdict = Verdict{.outcome = Outcome::Diverge, .observation = observation, .aspect = aspect}});
  };
  EXPECT_THAT(script("return len(x)", "in0:grad", Aspect::Values),
              HasSubstr("assert_close(actual, expected"));
  EXPECT_THAT(script("return len(x)", "out0.my_a", Aspect::Structure),
              HasSubstr("return type_of(lambda: out.my_a)"));
  EXPECT_THAT(script("torch.set_grad_enabled(False)\nreturn x", "out0", Aspect::RequiresGrad),
              HasSubstr("def run(f):\n    torch.set_grad_enabled(True)"));
}

TEST(HostCode, AManagerMayGiveSeveralValues) {
  EXPECT_THAT(printed("with x as (a, b):\n    return a + b"), HasSubstr(" as (p0, p1):"));
}

TEST(HostCode, StateThatNothingReachesGoes) {
  Program program = read("return b", "a = [1]\nb = [2]");
  remove_unused_state(program);
  EXPECT_THAT(to_text(program), HasSubstr("state {\n  t0 = py.let([2])\n  return t0\n}"));
}

}  // namespace
}  // namespace diverge
