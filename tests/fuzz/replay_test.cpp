#include "fuzz/triage/bisection.h"
#include "fuzz/triage/investigate.h"
#include "tests/fuzz/triage_fixture.h"

namespace diverge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;
using ReplayTest = TriageTest;

TEST_F(ReplayTest, ReplayTellsFailingFromFixedAndRegressed) {
  BuggyTarget target(wrong_at({"cumsum"}));
  submit(target, around("cumsum(d, 0)"));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({"cumsum"}))), ElementsAre(ReplayStatus::Failing));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({}), "native")), SizeIs(0));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({}))), ElementsAre(ReplayStatus::Fixed));
  EXPECT_THAT(replay_on(BuggyTarget(wrong_at({"cumsum"}))), ElementsAre(ReplayStatus::Regressed));
  EXPECT_THAT(replay_on(BuggyTarget([runs = 0](const Program& program, bool) mutable {
                return uses(program, "cumsum") && runs++ % 2 == 1 ? divergence(Kind::WrongValue)
                                                                  : agreement();
              })),
              ElementsAre(ReplayStatus::Flaky));
}

TEST_F(ReplayTest, AReplayThatComparesNothingFixesNothing) {
  BuggyTarget target(wrong_at({"cumsum"}));
  submit(target, around("cumsum(d, 0)"));
  const auto no_compiler = [](const Program&, bool) { return Verdict{.outcome = Outcome::Inconclusive}; };
  EXPECT_THAT(replay_on(BuggyTarget(no_compiler)), SizeIs(0));
  EXPECT_EQ(corpus.findings().at(0).state, State::New);
}

TEST_F(ReplayTest, AFixedFindingStillShowsItsMinimizedProgram) {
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
  EXPECT_EQ(health_of({.outcome = Outcome::Invalid}, std::nullopt), Good) << "a missing error that was fixed";
  EXPECT_EQ(health_of({.outcome = Outcome::Invalid}, divergence(Kind::WrongValue)), Unusable);
  EXPECT_EQ(health_of(divergence(Kind::WrongGrad), divergence(Kind::WrongValue)), Bad);
}

TEST_F(ReplayTest, AnErrorWhoseWordsAloneChangeKeepsItsId) {
  BuggyTarget old_build(wrong_at({"cumsum"}, Kind::CompileError, "TypeError: old words @ a.py:f"));
  const std::string id = submit(old_build, around("cumsum(d, 0)")).at(0).id;
  BuggyTarget new_build(wrong_at({"cumsum"}, Kind::CompileError, "TypeError: new words @ a.py:f"));
  replay_on(BuggyTarget(wrong_at({"cumsum"}, Kind::CompileError, "TypeError: new words @ a.py:f")));
  EXPECT_EQ(submit(new_build, around("cumsum(b, 0)")).at(0).id, id);
  EXPECT_THAT(corpus.finding(id).aliases, SizeIs(2));
}

TEST_F(ReplayTest, AnotherFailureOfAKnownProgramIsANewFinding) {
  BuggyTarget old_build(wrong_at({"cumsum"}, Kind::CompileError, "TypeError: words @ a.py:f"));
  const std::string id = submit(old_build, around("cumsum(d, 0)")).at(0).id;
  corpus.triage(id, {.state = State::Known});
  const std::vector<BuggyTarget::Judge> builds = {
      wrong_at({"cumsum"}, Kind::CompileError, "KeyError: other words @ b.py:g"), wrong_at({"cumsum"}),
      // It fails everything, in the very place of the known error.
      wrong_at({"cumsum", "add"}, Kind::CompileError, "TypeError: other words @ a.py:f")};
  size_t findings = 1;
  for (const BuggyTarget::Judge& build : builds) {
    replay_on(BuggyTarget(build));
    EXPECT_THAT(corpus.findings(), SizeIs(++findings));
    EXPECT_THAT(corpus.finding(id).aliases, SizeIs(1));
    EXPECT_EQ(corpus.finding(id).state, State::Known);
  }
}

TEST_F(ReplayTest, APassUnderOtherConditionsIsNoFix) {
  BuggyTarget target(wrong_at({"cumsum"}));
  target.preload = {"passes/mine.py"};
  submit(target, around("cumsum(d, 0)"));
  const auto healthy = [](std::vector<std::string> preload, const BuggyTarget::Judge& judge = wrong_at({})) {
    BuggyTarget build(judge);
    build.preload = std::move(preload);
    return build;
  };
  EXPECT_THAT(replay_on(healthy({})), SizeIs(0));
  EXPECT_THAT(skipped, ElementsAre(HasSubstr("--preload passes/mine.py")));
  EXPECT_THAT(replay_on(healthy({"mine.py"}), "cpp"), SizeIs(0));
  EXPECT_THAT(skipped, ElementsAre(HasSubstr("--backend cpp")));
  for (const Outcome outcome : {Outcome::Invalid, Outcome::Inconclusive}) {
    const auto judge = [=](const Program&, bool) { return Verdict{.outcome = outcome, .compared = true}; };
    EXPECT_THAT(replay_on(healthy({"mine.py"}, judge)), SizeIs(0));
  }
  EXPECT_EQ(corpus.findings().at(0).state, State::New);
  EXPECT_THAT(replay_on(healthy({"mine.py"})), ElementsAre(ReplayStatus::Fixed));
}

}  // namespace
}  // namespace diverge
