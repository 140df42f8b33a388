#include "fuzz/intake.h"

#include "fuzz/admit.h"
#include "fuzz/bisection.h"
#include "fuzz/replay.h"
#include "oracles/likeness.h"
#include "tests/fuzz/buggy_target.h"
#include "tests/scratch_directory.h"

namespace diverge {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

// Each of these ops is miscompiled by itself.
BuggyTarget::Judge wrong_at(std::vector<std::string> ops, Kind kind = Kind::WrongValue,
                            std::string symptom = "values") {
  return [=](const Program& program, bool) {
    const bool hit =
        std::any_of(ops.begin(), ops.end(), [&](const std::string& op) { return uses(program, op); });
    return hit ? divergence(kind, symptom) : agreement();
  };
}

// `call` sits in the middle of eight other ops.
Program around(const std::string& call) {
  return program_with("a = exp(x)\n b = mul(a, y)\n c = tanh(b)\n d = abs(c)\n e = " + call +
                      "\n f = cos(e)\n g = add(f, a)\n h = relu(g)\n i = neg(h)\n return i");
}

class IntakeTest : public testing::Test {
 protected:
  std::vector<Finding> submit(Target& target, const Program& program, const std::string& backend = "") {
    return admit(corpus, target, {{program, target.search({&program, 1}).front().verdict}}, "", backend);
  }

  std::vector<ReplayStatus> replay_on(BuggyTarget target) {
    std::vector<ReplayStatus> statuses;
    replay(corpus, target, corpus.findings(), "",
           {[&](const Replayed& result) { statuses.push_back(result.status); },
            [](const Finding&, const std::string&) {}});
    return statuses;
  }

  ScratchDirectory scratch;
  Corpus corpus{scratch / "corpus", Access::Create};
};

TEST_F(IntakeTest, ANewBugIsMinimizedConfirmedAndBlamed) {
  BuggyTarget target(wrong_at({"cumsum"}));
  const Occurrence best = submit(target, around("cumsum(d, 0)")).at(0).best;
  EXPECT_EQ(best.ops, 1);
  EXPECT_TRUE(best.confirmed());
  EXPECT_EQ(best.blame.stage, "inductor");
}

TEST_F(IntakeTest, AKnownSilentBugCostsOneMoreRun) {
  BuggyTarget target(wrong_at({"cumsum"}));
  submit(target, around("cumsum(d, 0)"));
  target.runs = 0;
  EXPECT_EQ(submit(target, around("cumsum(b, -1)")).at(0).hits, 2);
  EXPECT_EQ(target.runs, 2);
}

TEST_F(IntakeTest, AKnownErrorCostsNone) {
  BuggyTarget target(wrong_at({"cumsum", "cumprod"}, Kind::CompileError, "no lowering"));
  submit(target, around("cumsum(d, 0)"));
  target.runs = 0;
  EXPECT_EQ(submit(target, around("cumprod(d, 0)")).at(0).hits, 2);
  EXPECT_EQ(target.runs, 1);
}

TEST_F(IntakeTest, AKnownBugDoesNotHideANewOneInTheSameProgram) {
  BuggyTarget target(wrong_at({"cumsum", "cumprod"}));
  submit(target, around("cumsum(d, 0)"));
  const Finding second =
      submit(target, program_with("a = cumprod(x, 0)\n b = cumsum(a, 0)\n return b")).at(0);
  EXPECT_TRUE(uses(parse_program(second.best.program), "cumprod"));
  EXPECT_THAT(corpus.findings(), SizeIs(2));
}

TEST_F(IntakeTest, WhatNeverFailsAloneIsNotStored) {
  BuggyTarget target(
      [](const Program&, bool alone) { return alone ? agreement() : divergence(Kind::WrongValue); });
  EXPECT_THAT(submit(target, around("sin(d)")), SizeIs(0));
}

TEST_F(IntakeTest, AMinimizerThatTheSearchMisleadsStartsAgainWithoutIt) {
  BuggyTarget target([](const Program& program, bool alone) {
    return !alone || uses(program, "cumsum") ? divergence(Kind::WrongValue) : agreement();
  });
  const Occurrence best = submit(target, around("cumsum(d, 0)")).at(0).best;
  EXPECT_TRUE(best.confirmed());
  EXPECT_TRUE(uses(parse_program(best.program), "cumsum"));
}

TEST_F(IntakeTest, AFlakyBugGetsItsRate) {
  BuggyTarget target([runs_alone = 0](const Program& program, bool alone) mutable {
    return uses(program, "cumsum") && (!alone || runs_alone++ % 2 == 0) ? divergence(Kind::WrongValue)
                                                                        : agreement();
  });
  const Occurrence best = submit(target, around("cumsum(d, 0)")).at(0).best;
  EXPECT_FALSE(best.confirmed());
  EXPECT_EQ(best.failures, 3);
  EXPECT_EQ(best.attempts, 5);
}

TEST_F(IntakeTest, WhatOneRunHasNoTimeForIsNoFindingUntilTheNextFinishesIt) {
  BuggyTarget target(wrong_at({"cumsum"}));
  const std::string run = corpus.begin_run({.build = target.build()}).id;
  Intake late(corpus, target, {.run = run, .deadline = 0}, {});
  late.offer({around("cumsum(d, 0)"), divergence(Kind::WrongValue)});
  EXPECT_THROW(late.work(), Interrupted);
  EXPECT_EQ(late.finish(), 1);
  EXPECT_THAT(corpus.findings(), SizeIs(0));

  Intake next(corpus, target, {.run = run}, {});
  next.resume();
  next.work(true);
  EXPECT_EQ(corpus.findings().at(0).best.ops, 1);
  EXPECT_THAT(corpus.take_from_backlog("torch", 10), SizeIs(0));
}

TEST_F(IntakeTest, AFindingThatIsStoredHalfShrunkIsFinishedByTheNextRun) {
  BuggyTarget target(wrong_at({"cumsum"}));
  const std::string run = corpus.begin_run({.build = target.build()}).id;
  Intake late(corpus, target, {.run = run, .deadline = 0}, {});
  late.offer({program_with("a = exp(x)\n b = cumsum(a, 0)\n return b"), divergence(Kind::WrongValue)});
  late.work();
  EXPECT_EQ(late.finish(), 0);
  EXPECT_EQ(corpus.findings().at(0).best.ops, 2);

  Intake next(corpus, target, {.run = run}, {});
  next.resume();
  next.work(true);
  EXPECT_THAT(corpus.findings(), SizeIs(1));
  EXPECT_EQ(corpus.findings().at(0).best.ops, 1);
}

TEST_F(IntakeTest, HangsInSymbolicSizesAreOneFinding) {
  BuggyTarget target(
      wrong_at({"cumsum", "cumprod"}, Kind::Hang, "Timeout @ " + std::string(kInSymbolicSizes)));
  submit(target, around("cumsum(d, 0)"));
  EXPECT_EQ(submit(target, around("cumprod(d, 0)")).at(0).hits, 2);
}

TEST(CandidateQueue, PrefersSilentSmallAndFruitful) {
  const Program small = program_with("a = sin(x)\n return a");
  CandidateQueue queue;
  for (int i = 0; i < 3; ++i) queue.record(divergence(Kind::WrongMetadata, "fruitless"), false);
  queue.push({small, divergence(Kind::DataDependent, "minor")});
  queue.push({small, divergence(Kind::WrongMetadata, "fruitless")});
  queue.push({around("sin(d)"), divergence(Kind::WrongValue, "large")});
  queue.push({small, divergence(Kind::CompileError, "error")});
  queue.push({small, divergence(Kind::WrongValue, "silent")});
  std::vector<std::string> order;
  while (!queue.empty()) order.push_back(queue.pop().verdict.symptom);
  EXPECT_THAT(order, ElementsAre("silent", "error", "large", "fruitless", "minor"));
}

TEST_F(IntakeTest, ReplayTellsFailingFromFixedAndRegressed) {
  BuggyTarget target(wrong_at({"cumsum"}));
  submit(target, around("cumsum(d, 0)"));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({"cumsum"}))), ElementsAre(ReplayStatus::Failing));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({}), "native")), SizeIs(0));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({}))), ElementsAre(ReplayStatus::Fixed));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({"cumsum"}))), ElementsAre(ReplayStatus::Regressed));
  EXPECT_THAT(replay_on(BuggyTarget([runs = 0](const Program&, bool) mutable {
                return runs++ % 2 == 1 ? divergence(Kind::WrongValue) : agreement();
              })),
              ElementsAre(ReplayStatus::Flaky));
}

TEST_F(IntakeTest, AnErrorWhoseMessageDriftsKeepsItsId) {
  BuggyTarget old_build(wrong_at({"cumsum"}, Kind::CompileError, "old words"));
  const std::string id = submit(old_build, around("cumsum(d, 0)")).at(0).id;
  replay_on(BuggyTarget(wrong_at({"cumsum"}, Kind::CompileError, "new words")));
  BuggyTarget new_build(wrong_at({"cumsum"}, Kind::CompileError, "new words"));
  EXPECT_EQ(submit(new_build, around("cumsum(b, 0)")).at(0).id, id);
  EXPECT_THAT(corpus.finding(id).aliases, SizeIs(2));
}

TEST_F(IntakeTest, AForcedBackendStaysInTheMinimizedProgram) {
  BuggyTarget target(wrong_at({"cumsum"}));
  EXPECT_EQ(parse_program(submit(target, around("cumsum(d, 0)"), "cpp").at(0).best.program).options.backend,
            "cpp");
}

TEST_F(IntakeTest, KnownWrongAliasingDoesNotSwallowAWrongValueThatNeedsTheSameOp) {
  BuggyTarget target([](const Program& program, bool) {
    if (!uses(program, "mul")) return agreement();
    if (uses(program, "cumsum")) return divergence(Kind::WrongValue);
    Verdict verdict = divergence(Kind::WrongMetadata, "aliasing");
    verdict.aspect = Aspect::Aliasing;
    return verdict;
  });
  submit(target, program_with("a = mul(x, 1)\n return a"));
  submit(target, around("cumsum(d, 0)"));
  EXPECT_THAT(corpus.findings(), SizeIs(2));
}

TEST_F(IntakeTest, AReplayThatComparesNothingFixesNothing) {
  BuggyTarget target(wrong_at({"cumsum"}));
  submit(target, around("cumsum(d, 0)"));
  const auto no_compiler = [](const Program&, bool) { return Verdict{.outcome = Outcome::Inconclusive}; };
  EXPECT_THAT(replay_on(BuggyTarget(no_compiler)), SizeIs(0));
  EXPECT_EQ(corpus.findings().at(0).state, State::New);
}

TEST_F(IntakeTest, AFixedFindingStillShowsItsMinimizedProgram) {
  BuggyTarget target(wrong_at({"cumsum"}));
  const Finding found = submit(target, around("cumsum(d, 0)")).at(0);
  const std::string run = corpus.begin_run({.build = target.build()}).id;
  corpus.add_occurrence(run, "raw", occurrence_of(around("cumsum(b, 0)"), found.best.verdict, target.build()),
                        found.id);
  replay_on(BuggyTarget(wrong_at({})));
  EXPECT_EQ(corpus.finding(found.id).best.program, found.best.program);
}

TEST(Bisection, SkipsUnusableBuilds) {
  using enum Health;
  const Transitions found = find_transitions({Good, Unusable, Bad, Bad, Unusable, Good, Bad});
  EXPECT_EQ(found.first_bad, 2);
  EXPECT_EQ(found.first_good, 5);
  EXPECT_FALSE(find_transitions({Good, Good}).first_good);
  EXPECT_EQ(health_of(divergence(Kind::CompileError), divergence(Kind::WrongValue)), Unusable);
  EXPECT_EQ(health_of(divergence(Kind::WrongGrad), divergence(Kind::WrongValue)), Bad);
}

}  // namespace
}  // namespace diverge
