#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "engine/core/text.h"
#include "engine/ir/text_format.h"
#include "oracles/likeness.h"
#include "oracles/torch/process/scratch.h"
#include "oracles/torch/python_printer.h"
#include "oracles/torch/runtime.h"
#include "oracles/torch/torch_target.h"
#include "tests/torch/pytorch.h"

namespace diverge {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

constexpr const char* kFaults = "tests/torch/faulty_backends.py";
constexpr const char* kCall = "call {\nt0 = uniform([3, 4], float32, -2.0, 2.0, 1)\nreturn t0\n}\n";
constexpr const char* kOtherCall = "call {\nt0 = uniform([3, 4], float32, -2.0, 2.0, 2)\nreturn t0\n}\n";
constexpr const char* kLargerCall = "call {\nt0 = uniform([5, 7], float32, -2.0, 2.0, 2)\nreturn t0\n}\n";
constexpr const char* kCallAndBackward =
    "call {\nt0 = uniform([3, 4], float32, -2.0, 2.0, 1)\nrequires_grad(t0)\nreturn t0\n}\n"
    "backward call=0 cotangent=transposed seed=2\n";
constexpr const char* kSine = "t0 = sin(x0)\nreturn t0";

Program program(const std::string& backend, const std::string& body, const std::string& steps = kCall,
                const std::string& before = "") {
  Program result = parse_program("dvg 1\n" + before + "\nfn(x0) {\n" + body + "\n}\n" + steps);
  result.options.backend = backend;
  return result;
}

class TorchTarget : public testing::WithPyTorch {
 protected:
  TargetOptions options() const { return {.python = python_, .preload = {kFaults}}; }

  // For each script "fails passes" or the like: as it is, and without compilation.
  std::vector<std::string> run_scripts(const std::vector<std::string>& scripts) const {
    const Scratch scratch;
    std::string command =
        fmt::format("TORCHINDUCTOR_CACHE_DIR='{}' '{}' tests/torch/run_scripts.py", scratch.path(), python_);
    for (size_t i = 0; i < scripts.size(); ++i) {
      scratch.write(fmt::format("script{}.py", i), scripts[i]);
      command += fmt::format(" '{}/script{}.py'", scratch.path(), i);
    }
    std::vector<std::string> lines = split(testing::output_of(command), '\n');
    lines.resize(scripts.size());
    return lines;
  }
};

TEST_F(TorchTarget, EveryKindIsFoundAndItsScriptFailsOnlyWhenCompiled) {
  const std::string halves = "call {\nt0 = uniform([9], float16, -2.0, 2.0, 1)\nreturn t0\n}\n";
  const std::string bad_index = "call {\nt0 = tensor([2], int64, [0, 5])\nreturn t0\n}\n";
  const std::string lying_op =
      "op library \"fill(Tensor x) -> ()\" {\nbody(x0) {\nzero_(x0)\n}\nshape(x0) {\n}\n}";
  const std::vector<std::pair<Program, Kind>> cases = {
      {program("wrong_value", kSine), Kind::WrongValue},
      {program("wrong_value", kSine, halves), Kind::WrongValue},
      {program("segfaults", kSine), Kind::Crash},
      {program("stale", kSine, std::string(kCall) + kOtherCall), Kind::WrongValue},
      {program("wrong_grad", kSine, kCallAndBackward), Kind::WrongGrad},
      {program("wrong_mutation", "add_(x0, 1)"), Kind::WrongMutation},
      {program("wrong_shape", kSine), Kind::WrongMetadata},
      {program("wrong_dtype", kSine), Kind::WrongMetadata},
      {program("wrong_aliasing", "t0 = t(x0)\nreturn t0"), Kind::WrongMetadata},
      {program("aborts", kSine), Kind::Crash},
      {program("raises", kSine), Kind::CompileError},
      {program("swallows_errors", "t0 = gather(x0, 0, x0)\nreturn t0", bad_index), Kind::MissingError},
      {program("aot_eager", "custom.fill(x0)", kCall, lying_op), Kind::SchemaViolation}};
  const auto target = make_torch_target(options());
  std::vector<Program> programs;
  for (const auto& [one, kind] : cases) programs.push_back(one);
  const std::vector<diverge::Run> runs = target->search(programs);

  std::vector<std::string> scripts;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Verdict& verdict = runs[i].verdict;
    ASSERT_TRUE(verdict.diverges()) << to_text(programs[i]) << verdict.reason;
    EXPECT_EQ(name(verdict.kind), name(cases[i].second)) << to_text(programs[i]) << verdict.detail;
    scripts.push_back(python_script(
        programs[i], {.verdict = verdict,
                      .values = target->inspect(programs[i]).value_or(std::vector<CallValues>{}),
                      .preload = {kFaults}}));
  }
  EXPECT_THAT(scripts[1], HasSubstr("Float64"));
  scripts.push_back(python_script(programs[0], {.preload = {kFaults}}));
  scripts.push_back(python_script(programs[4], {.preload = {kFaults}}));
  const std::vector<std::string> results = run_scripts(scripts);
  for (size_t i = 0; i < scripts.size(); ++i) EXPECT_EQ(results[i], "fails passes") << scripts[i];

  EXPECT_THAT(target->confirm(programs[2]).title, HasSubstr("SIGSEGV"));
  const Blame blame = target->blame(programs[3], runs[3].verdict);
  EXPECT_EQ(blame.stage, "stale");
  EXPECT_TRUE(blame.stale);
  EXPECT_FALSE(target->blame(programs[0], runs[0].verdict).stale);
}

TEST_F(TorchTarget, CorrectProgramsAgreeInABatchAloneAndAsScripts) {
  const std::string scaled = R"dvg("scaled(Tensor x, *, float gain=2.0) -> Tensor" {
      body(x0, x1) {
        t0 = mul(x0, x1)
        return t0
      }
      backward(x0, x1, x2) {
        t0 = mul(x2, x1)
        return t0, None
      }
    })dvg";
  const std::string scaling = "t0 = custom.scaled(x0, gain=3.0)\nt1 = cos(t0)\nreturn t1";
  const std::string steps = std::string(kCall) + kLargerCall + "write call=0 output=0\nrestart\n" + kCall;
  const std::vector<Program> programs = {
      program("", "t0 = softmax(x0, 1)\ngraph_break()\nt1 = sum(t0, 0)\nreturn t1", steps),
      program("", kSine, kCallAndBackward, "options dynamic=on\nset inductor.no_such_setting = 1"),
      program("", scaling, kCallAndBackward, "op custom_op " + scaled),
      program("aot_eager", scaling, kCallAndBackward, "op library " + scaled),
      program("eager", scaling, kCallAndBackward, "op autograd_function " + scaled),
      program("make_fx", kSine, kCallAndBackward)};
  const auto target = make_torch_target(options());
  const std::vector<diverge::Run> runs = target->search(programs);
  for (size_t i = 0; i < programs.size(); ++i) {
    const Verdict& verdict = runs[i].verdict;
    EXPECT_TRUE(verdict.outcome == Outcome::Agree && verdict.compared)
        << i << verdict.reason << verdict.detail;
  }
  EXPECT_FALSE(runs[0].features.empty());
  EXPECT_EQ(target->confirm(programs[1]).outcome, Outcome::Agree);
  for (const std::string& result : run_scripts({python_script(programs[3]), python_script(programs[5])})) {
    EXPECT_EQ(result, "passes passes");
  }

  const Scratch folder;
  EXPECT_THAT(target->explain(program("", kSine), folder.path()), HasSubstr("aten.sin"));
  EXPECT_TRUE(fs::exists(folder.path() + "/step0.output_code.txt"));
  EXPECT_FALSE(fs::is_empty(folder.path() + "/trace"));
}

// This release gives a kernel the null pointer of a zero tensor, and turns `x * 1` into `x` itself.
TEST_F(TorchTarget, ShortcutsKeepTheSymptomsOfRealBugs) {
  const std::vector<Program> programs = {
      program("", kSine, "call {\nt0 = zero_tensor([5], float32)\nreturn t0\n}\n"),
      program("", "t0 = mul(x0, 1)\nreturn t0"), program("", kSine)};
  const auto target = make_torch_target({.python = python_});
  const std::vector<diverge::Run> runs = target->search(programs);
  EXPECT_EQ(runs[0].verdict.kind, Kind::Crash);
  EXPECT_EQ(runs[0].verdict.symptom, target->confirm(programs[0]).symptom);
  EXPECT_EQ(runs[2].verdict.outcome, Outcome::Agree);
  const Blame blame = target->blame(programs[1], runs[1].verdict);
  EXPECT_EQ(blame.stage, "inductor");
  EXPECT_EQ(blame.culprit, "constant folding");
}

TEST_F(TorchTarget, SomeOfABatchIsBuiltWithTheOptimizer) {
  const auto target = make_torch_target({.python = python_, .preload = {"tests/torch/optimizer_fault.py"}});
  const std::vector batch(16,
                          program("", "t0 = cos(x0)\nreturn t0", "call {\nt0 = ones([1])\nreturn t0\n}\n"));
  EXPECT_EQ(std::ranges::count(target->search(batch), Outcome::Diverge,
                               [](const diverge::Run& run) { return run.verdict.outcome; }),
            1);
}

TEST_F(TorchTarget, AWrongDecompositionOrShapeFunctionIsDoubtedWithoutCompiling) {
  const auto target = make_torch_target({.python = python_, .preload = {"tests/torch/wrong_stand_ins.py"}});
  const auto doubts = [&](const std::string& op, const char* steps = kCall) {
    return join(target->doubts(program("", "t0 = " + op + "\nreturn t0", steps)));
  };
  EXPECT_EQ(doubts("sin(x0)", kCallAndBackward), "");
  EXPECT_EQ(doubts("view(x0, [5])"), "");
  EXPECT_EQ(doubts("erfc(x0)"), "erfc: values");
  EXPECT_EQ(doubts("sinh(x0)"), "sinh: dtype");
  EXPECT_EQ(doubts("atan(x0)"), "atan: error");
  EXPECT_EQ(doubts("tanh(x0)"), "");
  EXPECT_EQ(doubts("tanh(x0)", kCallAndBackward), "tanh_backward: values");
}

TEST_F(TorchTarget, WhatIsNotTheCompilersFaultIsNoFinding) {
  const auto target = make_torch_target(options());
  const std::vector<diverge::Run> runs =
      target->search(std::vector{program("eager", "t0 = torch.ops.faulty.dies(x0)\nreturn t0"),
                                 program("eager", kSine, kCall, "set dynamo.recompile_limit = 0"),
                                 program("eager", "t0 = view(x0, [5])\nreturn t0"), program("eager", kSine)});
  EXPECT_EQ(runs[0].verdict.outcome, Outcome::Inconclusive);
  EXPECT_THAT(runs[0].verdict.reason, HasSubstr("SIGABRT"));
  EXPECT_EQ(runs[1].verdict.outcome, Outcome::Inconclusive);
  EXPECT_FALSE(runs[1].verdict.compared);
  EXPECT_EQ(runs[2].verdict.outcome, Outcome::Invalid);
  EXPECT_EQ(runs[3].verdict.outcome, Outcome::Agree);

  const auto values = target->inspect(program("", "t0 = t(x0)\nzero_(x0)\ns0 = size(t0, 0)\nreturn t0"));
  ASSERT_TRUE(values);
  const Tensor& view = std::get<Tensor>(values->at(0).at(1));
  EXPECT_EQ(view.strides, (Sizes{1, 4}));
  EXPECT_NE(read_doubles(view)[0], 0) << "a value is recorded when it is defined";
  EXPECT_EQ(std::get<int64_t>(values->at(0).at(2)), 4);
  EXPECT_FALSE(target->inspect(program("", "t0 = view(x0, [5])")));
}

TEST_F(TorchTarget, HangsAndInterruptsEndTheWorkerAndItsTimeIsCounted) {
  const auto children_seconds = [] {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_utime.tv_sec;
  };
  int polls_left = -1;
  TargetOptions stoppable = options();
  stoppable.should_stop = [&] { return polls_left > 0 && --polls_left == 0; };
  Runtime runtime(stoppable);
  const auto run = [&](const char* backend, double limit) {
    return runtime.run(Lane::Fresh, "worker.trial.run",
                       {{"programs", {runtime.describe(program(backend, kSine))}}}, {limit});
  };
  const auto before = children_seconds();
  for (const char* backend : {"spins", "sleeps", "factors"}) {
    const Reply reply = run(backend, 2);
    ASSERT_TRUE(reply.death);
    EXPECT_EQ(reply.death->kind, FailureKind::Hang);
    EXPECT_THAT(reply.log, HasSubstr(backend)) << "the log shows where it hung";
    EXPECT_EQ(reply.death->frame == kInSymbolicSizes, backend == std::string("factors"));
  }
  EXPECT_GT(children_seconds(), before);
  polls_left = 20;
  EXPECT_THROW(run("sleeps", 600), Interrupted);
  EXPECT_FALSE(run("eager", 60).death);
}

TEST_F(TorchTarget, AFaultOfOurWorkerCostsASearchOnlyThatProgram) {
  const auto target = make_torch_target(options());
  const Program fatal = program("breaks_the_worker", kSine);
  const std::vector<diverge::Run> runs = target->search(std::vector{fatal, program("wrong_value", kSine)});
  EXPECT_EQ(runs[0].verdict.outcome, Outcome::Inconclusive);
  EXPECT_THAT(runs[0].verdict.reason, HasSubstr("TypeError"));
  EXPECT_TRUE(runs[1].verdict.diverges());
  EXPECT_THROW(target->search(std::vector(4, fatal)), EnvironmentError);
}

TEST_F(TorchTarget, TheSchemaOracleCopesWithAViewThatAutogradRefuses) {
  const char* op =
      "op autograd_function \"same(Tensor x) -> Tensor\" {\nbody(x) {\ny = mul(x, 1)\nreturn y\n}\n"
      "backward(x, g) {\nreturn g\n}\n}";
  const char* body = "t0 = custom.same(x0)\nt1, t2 = chunk(t0, 2)\nadd_(t0, 1)\nreturn t1";
  EXPECT_FALSE(
      make_torch_target(options())->confirm(program("eager", body, kCallAndBackward, op)).diverges());
}

TEST_F(TorchTarget, SpawnedWorkersAreReplacedAfterACrash) {
  TargetOptions by_folder = options();
  by_folder.python = fs::path(python_).parent_path().parent_path();
  const auto target = make_torch_target(std::make_shared<Runtime>(by_folder, Start::Spawn));
  const std::vector<diverge::Run> runs =
      target->search(std::vector{program("segfaults", kSine), program("", kSine)});
  EXPECT_EQ(runs[0].verdict.kind, Kind::Crash);
  EXPECT_EQ(runs[1].verdict.outcome, Outcome::Agree);
}

TEST_F(TorchTarget, NothingSurvivesSigkill) {
  const Scratch temporary;
  const std::string list = fmt::format("grep -ls '{}/[d]iverge' /proc/[0-9]*/cmdline", temporary.path());
  const pid_t child = fork();
  if (child == 0) {
    setenv("TMPDIR", temporary.path().c_str(), 1);
    const auto target = make_torch_target({.python = python_});
    target->inspect(program("", kSine));
    raise(SIGSTOP);
    _exit(0);
  }
  waitpid(child, nullptr, WUNTRACED);
  EXPECT_NE(testing::output_of(list), "");
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  for (int tries = 0; tries < 600 && !testing::output_of(list).empty(); ++tries) usleep(100'000);
  EXPECT_EQ(testing::output_of(list), "");
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

TEST_F(TorchTarget, BadOptionsAreExplained) {
  using ::testing::ThrowsMessage;
  const auto starting = [](const TargetOptions& options) { return [=] { make_torch_target(options); }; };
  EXPECT_THAT(starting({.python = "no-such-python"}),
              ThrowsMessage<EnvironmentError>(HasSubstr("get-torch")));
  EXPECT_THAT(starting({.python = "false"}), ThrowsMessage<EnvironmentError>(HasSubstr("exit status 1")));
  EXPECT_THAT(starting({.python = "tests"}), ThrowsMessage<EnvironmentError>(HasSubstr("no bin/python")));
  EXPECT_THAT(starting({.python = python_, .device = "cuda"}),
              ThrowsMessage<EnvironmentError>(HasSubstr("CUDA")));
  EXPECT_THAT(starting({.python = python_, .backend = "inducter"}),
              ThrowsMessage<BadInput>(HasSubstr("'inductor'?")));
  EXPECT_THAT(starting({.python = python_, .preload = {"no_such_module"}}),
              ThrowsMessage<BadInput>(HasSubstr("No module named")));
}

}  // namespace
}  // namespace diverge
