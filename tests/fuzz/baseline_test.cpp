#include "fuzz/triage/baseline.h"

#include "engine/core/rng.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/triage/unmask.h"
#include "tests/fuzz/triage_fixture.h"

namespace diverge {
namespace {

// Each of these ops is miscompiled, and in a way of its own.
BuggyTarget::Judge each_wrong(std::vector<std::string> ops) {
  return [=](const Program& program, bool alone) {
    Verdict verdict = wrong_at(ops)(program, alone);
    for (const std::string& op : ops) verdict.fingerprint += uses(program, op) ? hash_text(op) : 0;
    return verdict;
  };
}

std::unique_ptr<Target> builds(BuggyTarget::Judge here, BuggyTarget::Judge there,
                               const std::string& id = "yesterday") {
  auto baseline = std::make_shared<BuggyTarget>(std::move(there));
  baseline->id = id;
  return against_baseline(std::make_shared<BuggyTarget>(std::move(here)), baseline, "");
}

class BaselineTest : public TriageTest {
 protected:
  std::vector<Replayed> replay_against(Target& target) {
    std::vector<Replayed> results;
    replay(corpus, target, corpus.findings(), "", "",
           {[&](const Replayed& result) { results.push_back(result); }, [](const auto&, const auto&) {}});
    return results;
  }

  std::unique_ptr<Target> tonight = builds(each_wrong({"sin", "floor"}), each_wrong({"sin"}));
};

TEST(Standing, FollowsWhatTheBaselineDoes) {
  const auto standing = [](Kind here, const Verdict& there) {
    Verdict verdict = divergence(here);
    set_standing(verdict, there);
    return verdict.standing;
  };
  EXPECT_EQ(standing(Kind::WrongValue, agreement()), Standing::Regression);
  EXPECT_EQ(standing(Kind::WrongValue, divergence(Kind::WrongGrad)), Standing::Old);
  EXPECT_EQ(standing(Kind::CompileError, divergence(Kind::CompileError, "other")), Standing::Old);
  EXPECT_EQ(standing(Kind::WrongValue, divergence(Kind::CompileError)), Standing::Unknown);
  EXPECT_EQ(standing(Kind::WrongValue, {.outcome = Outcome::Inconclusive}), Standing::Unknown);
  EXPECT_EQ(standing(Kind::WrongValue, {.outcome = Outcome::Invalid}), Standing::Unknown);
  EXPECT_EQ(standing(Kind::MissingError, {.outcome = Outcome::Invalid}), Standing::Regression);
}

TEST_F(BaselineTest, OnlyARegressionNeedsAttention) {
  const Finding old = submit(*tonight, around("sin(d)")).at(0);
  const Finding regression = submit(*tonight, around("floor(d)")).at(0);
  EXPECT_EQ(old.standing, Standing::Old);
  EXPECT_FALSE(old.needs_attention());
  EXPECT_EQ(regression.standing, Standing::Regression);
  EXPECT_TRUE(regression.needs_attention());
  EXPECT_EQ(regression.last_build.baseline, "yesterday");
}

TEST_F(BaselineTest, AnOldBugInTheSameProgramMasksNothing) {
  const Program both = program_with("a = sin(x)\n b = floor(a)\n c = add(b, y)\n return c");
  ASSERT_EQ(tonight->confirm(both).standing, Standing::Old);
  const Finding finding = submit(*tonight, both).at(0);
  EXPECT_EQ(finding.standing, Standing::Regression);
  EXPECT_TRUE(uses(parse_program(finding.best.program), "floor"));
  EXPECT_EQ(unmask(*tonight, around("sin(d)"), tonight->confirm(around("sin(d)"))), std::nullopt);
}

TEST_F(BaselineTest, AnOldBugBesideOpsThatTheBaselineRefusesIsOld) {
  const auto target = builds(wrong_at({"sin"}), [](const Program& program, bool alone) {
    return uses(program, "exp") || uses(program, "cos") ? divergence(Kind::CompileError)
                                                        : wrong_at({"sin"})(program, alone);
  });
  EXPECT_EQ(submit(*target, around("sin(d)")).at(0).standing, Standing::Old);
}

TEST_F(BaselineTest, ARegressionDoesNotShrinkIntoAnOldBug) {
  // Yesterday, floor was wrong only by itself.
  const auto target = builds(wrong_at({"floor"}), [](const Program& program, bool) {
    return uses(program, "floor") && count_ops(program) == 1 ? divergence(Kind::WrongValue) : agreement();
  });
  const Finding finding = submit(*target, around("floor(d)")).at(0);
  EXPECT_EQ(finding.standing, Standing::Regression);
  EXPECT_EQ(finding.best.ops, 2);
}

TEST_F(BaselineTest, ARegressionIsNotJoinedToAnOldFindingWithItsMessage) {
  const auto target = builds(wrong_at({"sin", "floor"}, Kind::CompileError, "boom"),
                             wrong_at({"sin"}, Kind::CompileError, "boom"));
  const std::string old = submit(*target, around("sin(d)")).at(0).id;
  const std::string regression = submit(*target, around("floor(d)")).at(0).id;
  EXPECT_NE(regression, old);
  EXPECT_EQ(submit(*target, around("floor(c)")).at(0).id, regression);
  EXPECT_EQ(submit(*target, around("sin(c)")).at(0).id, old);
}

TEST_F(BaselineTest, NorWhenShardsAreMerged) {
  const auto target = builds(wrong_at({"sin", "floor"}, Kind::CompileError, "boom"),
                             wrong_at({"sin"}, Kind::CompileError, "boom"));
  const std::string regression = submit(*target, around("floor(d)")).at(0).id;
  Corpus shard(scratch / "shard", Access::Create);
  admit(shard, *target, {{around("sin(d)"), target->confirm(around("sin(d)"))}}, "", "");
  corpus.merge(shard);
  EXPECT_EQ(corpus.findings().size(), 2);
  EXPECT_TRUE(corpus.finding(regression).needs_attention());
}

TEST_F(BaselineTest, AnOldBugThatSeldomShowsIsNoRegression) {
  const auto every = [](int period) {
    return [period, runs = std::make_shared<int>()](const Program& program, bool) {
      return uses(program, "sin") && ++*runs % period == 0 ? divergence(Kind::WrongValue) : agreement();
    };
  };
  const Confirmation result = confirm_repeatedly(*builds(every(3), every(12)), around("sin(d)"), 5);
  EXPECT_EQ(result.failures, 1);
  EXPECT_EQ(result.verdict.standing, Standing::Old);
}

TEST_F(BaselineTest, AFlakyOldBugIsNoRegression) {
  int runs = 0;
  const auto target = builds(wrong_at({"sin"}), [&](const Program& program, bool) {
    return uses(program, "sin") && ++runs % 2 == 0 ? divergence(Kind::WrongValue) : agreement();
  });
  EXPECT_EQ(target->confirm(around("sin(d)")).standing, Standing::Old);
}

TEST_F(BaselineTest, ReplaySaysWhatTheChangeFixedAndBroke) {
  const std::string id = submit(*tonight, around("floor(d)")).at(0).id;
  EXPECT_TRUE(replay_against(*tonight).at(0).is_alarm());

  const Replayed next_night =
      replay_against(*builds(wrong_at({"floor"}), wrong_at({"floor"}), "tonight")).at(0);
  EXPECT_EQ(next_night.finding.standing, Standing::Old);
  EXPECT_FALSE(next_night.is_alarm());

  EXPECT_TRUE(replay_against(*builds(wrong_at({}), wrong_at({"floor"}))).at(0).fixed_by_change);
  EXPECT_FALSE(replay_against(*builds(wrong_at({}), wrong_at({}))).at(0).fixed_by_change);

  replay_on(BuggyTarget(wrong_at({"floor"})));
  EXPECT_EQ(corpus.finding(id).standing, Standing::Unknown);
}

TEST_F(BaselineTest, ABaselineThatFailsEverythingIsRefused) {
  EXPECT_THROW(builds(wrong_at({}), wrong_at({"add"}))->self_test(Route::Search, ""), EnvironmentError);
  EXPECT_THROW(builds(wrong_at({"sin"}), wrong_at({"add"}))->confirm(around("sin(d)")), EnvironmentError);
}

TEST_F(BaselineTest, ARegressionFailsEveryRunAndOldBugsNone) {
  CampaignOptions options{.corpus = scratch / "night", .stream = {.seed = 1}, .count = 60};
  options.grammar.ops = {{"add", 8}, {"sin", 2}, {"floor", 1}};
  const auto alarms = [&](std::vector<std::string> tonights_bugs) {
    options.make_target = [=](const TargetOptions&) {
      return builds(each_wrong(tonights_bugs), each_wrong({"sin"}));
    };
    const auto ignore = [](const auto&) {};
    const CampaignStatus status = run_campaign(options, {ignore, ignore, ignore, ignore});
    EXPECT_GT(status.old, 0);
    EXPECT_EQ(status.shortfall, "");
    return std::ranges::count_if(status.discoveries, &Discovery::is_alarm);
  };
  EXPECT_EQ(alarms({"sin"}), 0);
  EXPECT_EQ(alarms({"sin", "floor"}), 1);
  EXPECT_EQ(alarms({"sin", "floor"}), 1);
}

TEST_F(BaselineTest, TitlesNameTheOpAndTheCondition) {
  BuggyTarget target([](const Program& program, bool) {
    Verdict wrong = divergence(Kind::WrongValue);
    wrong.aspect = Aspect::Values;
    return to_text(program).find("trunc") != std::string::npos ? wrong : agreement();
  });
  EXPECT_EQ(submit(target, around("div(d, y, rounding_mode=\"trunc\")")).at(0).title(),
            "div(rounding_mode='trunc'): wrong values in Inductor");
}

}  // namespace
}  // namespace diverge
