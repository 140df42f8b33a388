#include "fuzz/campaign/campaign.h"

#include <csignal>
#include <set>

#include "corpus/corpus.h"
#include "tests/fuzz/buggy_target.h"
#include "tests/scratch_directory.h"

namespace diverge {
namespace {

using testing::SizeIs;

class CampaignTest : public testing::Test {
 protected:
  CampaignTest() { options.grammar.ops = {{"add", 8}, {"mul", 8}, {"cumsum", 1}}; }

  // In place of the engine's own, a target that does `misbehave` while it searches a program with cumsum, and
  // gives `kind` for such a one.
  void plant(Kind kind, const std::function<void()>& misbehave = [] {}) {
    options.make_target = [=](const TargetOptions&) {
      const auto judge = [=](const Program& program, bool alone) {
        if (!uses(program, "cumsum")) return agreement();
        if (!alone) misbehave();
        return divergence(kind);
      };
      return std::make_unique<BuggyTarget>(judge, "native");
    };
  }

  CampaignStatus run() {
    const auto on_new_finding = [&](const Finding& finding) {
      // Throws unless it is on disk already.
      announced.push_back(Corpus(options.corpus, Access::Read).finding(finding.id).id);
    };
    return run_campaign(options,
                        {[](const auto&) {}, [](const auto&) {}, on_new_finding, [](const auto&) {}});
  }

  ScratchDirectory scratch;
  CampaignOptions options{.corpus = scratch / "corpus", .stream = {.seed = 1}, .count = 60};
  std::vector<std::string> announced;
};

TEST_F(CampaignTest, JobsShareTheCountAndReportABugOnce) {
  plant(Kind::WrongValue);
  options.jobs = 3;
  const CampaignStatus status = run();
  EXPECT_EQ(status.run.counts.programs, 60);
  ASSERT_THAT(status.discoveries, SizeIs(1));
  EXPECT_TRUE(status.discoveries[0].is_new);
  EXPECT_EQ(status.discoveries[0].finding.hits, status.run.counts.diverged);
  EXPECT_THAT(announced, SizeIs(1));

  const Corpus corpus(options.corpus, Access::Read);
  EXPECT_EQ(corpus.runs().at(0).counts.programs, 60);
  EXPECT_GT(corpus.seed_count(), 0);
  EXPECT_THAT(corpus.tallies(), testing::Contains(testing::Field(&Tally::name, "cumsum")));
}

TEST_F(CampaignTest, ABugIsNewOnlyOnceUnlessItWasFixed) {
  plant(Kind::WrongValue);
  const std::string id = run().discoveries.at(0).finding.id;
  EXPECT_FALSE(run().discoveries.at(0).is_new);
  Corpus(options.corpus, Access::Update).triage(id, {.state = State::Fixed});
  const Discovery again = run().discoveries.at(0);
  EXPECT_TRUE(again.is_new);
  EXPECT_EQ(again.finding.state, State::Regressed);
}

TEST_F(CampaignTest, WithoutMinimizingFindingsAreUnconfirmed) {
  plant(Kind::WrongValue);
  options.minimize = false;
  const CampaignStatus status = run();
  EXPECT_FALSE(status.discoveries.at(0).finding.best.confirmed());
  EXPECT_EQ(status.discoveries.at(0).finding.hits, status.run.counts.diverged);
}

TEST_F(CampaignTest, ACrashOfTheEngineIsAFindingAndTheRunGoesOn) {
  plant(Kind::Crash, [] { std::raise(SIGKILL); });
  const CampaignStatus status = run();
  EXPECT_EQ(status.run.counts.programs, 60);
  ASSERT_THAT(status.discoveries, SizeIs(1));
  EXPECT_EQ(status.discoveries[0].finding.kind(), Kind::Crash);
  EXPECT_EQ(status.discoveries[0].finding.best.ops, 1);
}

TEST_F(CampaignTest, SoIsAHang) {
  plant(Kind::Hang, [] {
    while (clock_seconds() < kNever) continue;
  });
  options.grammar.ops = {{"cumsum", 1}};
  options.count = 3;
  options.hang_seconds = 0.5;
  const CampaignStatus status = run();
  EXPECT_EQ(status.run.counts.programs, 3);
  EXPECT_EQ(status.discoveries.at(0).finding.kind(), Kind::Hang);
}

TEST_F(CampaignTest, AJobsErrorReachesTheCallerWithItsType) {
  options.jobs = 2;
  options.target.fault = "no-such-fault";
  EXPECT_THROW(run(), BadInput);
  options.make_target = [](const TargetOptions&) -> std::unique_ptr<Target> {
    throw EnvironmentError("broken");
  };
  EXPECT_THROW(run(), EnvironmentError);
}

TEST_F(CampaignTest, ARunThatComparesLittleSaysSoWithTheCommonestReason) {
  plant(Kind::WrongValue);
  EXPECT_EQ(run().shortfall, "");
  options.make_target = [](const TargetOptions&) {
    return std::make_unique<BuggyTarget>([](const Program& program, bool) {
      return uses(program, "cumsum") && count_ops(program) < 3
                 ? agreement()
                 : Verdict{Outcome::Inconclusive, false, "no graph"};
    });
  };
  EXPECT_THAT(run().shortfall, testing::HasSubstr("no graph"));
}

TEST_F(CampaignTest, ACanaryThatDivergesIsAFinding) {
  options.make_target = [](const TargetOptions&) {
    return std::make_unique<BuggyTarget>([](const Program&, bool) { return divergence(Kind::CompileError); });
  };
  options.count = 0;
  EXPECT_TRUE(run().discoveries.at(0).is_new);
}

TEST(Stream, ShardsAreDisjoint) {
  std::set<uint64_t> seeds;
  for (int shard = 0; shard < 4; ++shard) {
    for (int i = 0; i < 100; ++i) seeds.insert(Stream{7, shard, 4}.program_seed(i));
  }
  EXPECT_THAT(seeds, SizeIs(400));
}

}  // namespace
}  // namespace diverge
