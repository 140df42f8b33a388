#include "fuzz/triage/intake.h"

#include "tests/fuzz/triage_fixture.h"

namespace diverge {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

using IntakeTest = TriageTest;

TEST_F(IntakeTest, ANewBugIsMinimizedConfirmedAndBlamed) {
  BuggyTarget target(wrong_at({"cumsum"}));
  const Occurrence best = submit(target, around("cumsum(d, 0)")).at(0).best;
  EXPECT_EQ(best.ops, 1);
  EXPECT_TRUE(best.confirmed());
  EXPECT_EQ(best.blame.stage, "inductor");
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

TEST_F(IntakeTest, AHangThatTheSearchDoesNotRepeatIsWaitedOutOnlyOnce) {
  int searches = 0;
  int waits = 0;
  BuggyTarget target([&](const Program&, bool alone) {
    waits += static_cast<int>(alone);
    return alone || searches++ == 0 ? divergence(Kind::Hang, "Timeout") : agreement();
  });
  EXPECT_TRUE(submit(target, around("sin(d)")).at(0).best.confirmed());
  EXPECT_EQ(waits, 1);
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
  EXPECT_THAT(corpus.backlog("torch", 10), SizeIs(1)) << "a run that is killed now loses nothing";
  next.work(true);
  next.finish();
  EXPECT_EQ(corpus.findings().at(0).best.ops, 1);
  EXPECT_THAT(corpus.backlog("torch", 10), SizeIs(0));
}

TEST_F(IntakeTest, ADivergenceIsInTheBacklogWhileItIsMinimized) {
  size_t least_waiting = 1;
  bool has_started = false;
  BuggyTarget target([&](const Program& program, bool) {
    if (std::exchange(has_started, true))
      least_waiting = std::min(least_waiting, corpus.backlog("torch", 9).size());
    return uses(program, "cumsum") ? divergence(Kind::WrongValue) : agreement();
  });
  EXPECT_THAT(submit(target, around("cumsum(d, 0)")), SizeIs(1));
  EXPECT_EQ(least_waiting, 1);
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

TEST_F(IntakeTest, AForcedBackendStaysInTheMinimizedProgram) {
  BuggyTarget target(wrong_at({"cumsum"}));
  EXPECT_EQ(parse_program(submit(target, around("cumsum(d, 0)"), "cpp").at(0).best.program).options.backend,
            "cpp");
}

}  // namespace
}  // namespace diverge
