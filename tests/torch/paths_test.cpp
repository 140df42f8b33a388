// What each compile path is held to. None of this starts PyTorch.
#include <gmock/gmock.h>

#include "engine/ir/text_format.h"
#include "oracles/judge/judge.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/python_printer.h"

namespace diverge {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Program program_with(const std::string& options, const std::string& steps = "") {
  return parse_program("dvg 1\n" + options +
                       "\nfn(x) {\ny = neg(x)\nreturn y\n}\ncall {\nx = ones([2])\nreturn x\n}\n" + steps);
}

Verdict judged(std::string_view path, const Trace& eager, Trace compiled, const std::string& steps = "") {
  apply_rules(path_named(path), program_with("", steps), eager, compiled);
  NoReference none;
  return judge(eager, compiled, none);
}

StepTrace returning(int64_t value, bool requires_grad = false) {
  return {.observations = {{.name = "out0", .value = value, .requires_grad = requires_grad}}};
}

StepTrace raising(const std::string& message) { return {Failure{.type = "Error", .message = message}}; }

TEST(Paths, AnExportIsHeldToItsValuesAlone) {
  EXPECT_TRUE(judged("aoti", {returning(1)}, {returning(2)}).diverges());
  EXPECT_TRUE(judged("inductor", {returning(1, true)}, {returning(1)}).diverges());
  EXPECT_EQ(judged("aoti", {returning(1, true)}, {returning(1)}).outcome, Outcome::Agree);
  EXPECT_EQ(judged("aoti", {raising("no")}, {returning(1)}).outcome, Outcome::Invalid);
  EXPECT_EQ(
      judged("aoti", {returning(1), returning(1)}, {returning(1), returning(0)}, "backward call=0\n").outcome,
      Outcome::Inconclusive);
}

TEST(Paths, ARefusalBelongsToItsPath) {
  const Trace lacking = {
      raising("[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation")};
  EXPECT_EQ(judged("onnxruntime", {returning(1)}, lacking).outcome, Outcome::Inconclusive);
  EXPECT_EQ(judged("aoti", {returning(1)}, lacking).kind, Kind::CompileError);
  EXPECT_EQ(judged("triton", {raising("ZeroDivisionError")}, {returning(0)}).outcome, Outcome::Invalid);
  EXPECT_EQ(judged("inductor", {raising("ZeroDivisionError")}, {returning(0)}).kind, Kind::MissingError);
}

TEST(Paths, ADeviceAssertionIsAnErrorAndAnyOtherFaultACrash) {
  const auto dying = [](const char* log) {
    return Trace{{Failure{.kind = FailureKind::Crash, .type = "SIGABRT", .log = log}}};
  };
  const Trace asserted = dying("CUDA error: device-side assert triggered");
  EXPECT_EQ(judged("inductor", {raising("index out of range")}, asserted).outcome, Outcome::Invalid);
  EXPECT_EQ(judged("inductor", {returning(1)}, asserted).kind, Kind::CompileError);
  EXPECT_EQ(judged("inductor", {raising("no")}, dying("an illegal memory access")).kind, Kind::Crash);
}

TEST(Paths, AScriptForAGpuCarriesNoSimulatorAndTurnsTf32Off) {
  const std::string plain = python_script(program_with("options backend=triton"), {.device = "cuda"});
  EXPECT_THAT(plain, HasSubstr("torch.compile(fn)"));
  EXPECT_THAT(plain, HasSubstr("allow_tf32 = False"));
  const std::string tuned =
      python_script(program_with("options backend=triton\nset triton.rblock = 2"), {.device = "cuda"});
  EXPECT_THAT(tuned, HasSubstr(R"(compile_with_blocks(fn, {"rblock": 2}))"));
  EXPECT_THAT(tuned, Not(HasSubstr("class Launch")));
}

TEST(Paths, ASettingOfTritonsIsANumberThatItTakes) {
  for (const char* setting :
       {"xblock = 3", "xblock = 0", "config = -1", "config = \"1\"", "rblock = nan", "other = 1"}) {
    const Program program = program_with(std::string("options backend=triton\nset triton.") + setting);
    EXPECT_THROW(python_script(program), BadInput) << setting;
  }
}

}  // namespace
}  // namespace diverge
