#include "tests/corpus/corpus_fixture.h"

namespace diverge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

TEST_F(CorpusTest, AnOccurrenceComesBackAsItWasStored) {
  Occurrence stored = occurrence("'); DROP TABLE runs; -- \xc3\xa9", 3, Kind::WrongGrad);
  stored.verdict.step = 2;
  stored.verdict.observation = "grad1";
  stored.verdict.aspect = Aspect::Values;
  stored.verdict.stable_elements = {4, 9};
  stored.blame = {"inductor", "reinplace", true, {"one", "two"}};
  stored.failures = 1;
  const std::string id = corpus.add_occurrence(run, "signature", stored);

  const Occurrence read = Corpus(scratch / "corpus", Access::Read).finding(id).best;
  EXPECT_EQ(read.program, stored.program);
  EXPECT_EQ(read.ops, 3);
  EXPECT_EQ(read.verdict.kind, Kind::WrongGrad);
  EXPECT_EQ(read.verdict.step, 2);
  EXPECT_EQ(read.verdict.observation, "grad1");
  EXPECT_EQ(read.verdict.aspect, Aspect::Values);
  EXPECT_THAT(read.verdict.stable_elements, ElementsAre(4, 9));
  EXPECT_EQ(read.blame.culprit, "reinplace");
  EXPECT_TRUE(read.blame.stale);
  EXPECT_THAT(read.blame.ablation, ElementsAre("one", "two"));
  EXPECT_EQ(read.build.version, "2.8.0");
  EXPECT_TRUE(read.flaky());
}

TEST_F(CorpusTest, OccurrencesAreCappedAndTheSmallestConfirmedOneIsShown) {
  Occurrence unconfirmed = occurrence("unconfirmed", 0);
  unconfirmed.attempts = unconfirmed.failures = 0;
  const std::string id = corpus.add_occurrence(run, "signature", unconfirmed);
  for (int ops = 20; ops > 0; --ops)
    corpus.add_occurrence(run, "signature", occurrence(std::to_string(ops), ops));
  corpus.add_hits(run, {{id, 100}});

  EXPECT_THAT(corpus.occurrences(id), SizeIs(Corpus::kMaxOccurrences));
  EXPECT_EQ(corpus.finding(id).best.program, "1");
  EXPECT_EQ(corpus.finding(id).hits, 121);
}

TEST_F(CorpusTest, SilentKindsRankFirst) {
  corpus.add_occurrence(run, "a", occurrence("a", 1, Kind::DataDependent));
  corpus.add_occurrence(run, "b", occurrence("b", 1, Kind::WrongGrad));
  corpus.add_occurrence(run, "c", occurrence("c", 1, Kind::Crash));
  std::string order;
  for (const Finding& finding : corpus.findings()) order += finding.best.program;
  EXPECT_EQ(order, "bca");
}

TEST_F(CorpusTest, AnIdIsAcceptedByAnUnambiguousPrefix) {
  std::map<char, std::string> by_first_digit;
  for (int i = 0;; ++i) {
    const std::string id = corpus.add_occurrence(run, std::to_string(i), occurrence("p"));
    EXPECT_EQ(corpus.finding(id.substr(0, 6)).id, id);
    if (by_first_digit.emplace(id[0], id).second) continue;
    EXPECT_THAT(message_of<BadInput>([&] { corpus.finding(id.substr(0, 1)); }),
                HasSubstr(by_first_digit[id[0]]));
    break;
  }
  EXPECT_THROW(corpus.finding("%"), BadInput);
  EXPECT_THROW(corpus.finding(""), BadInput);
}

TEST_F(CorpusTest, AFindingIsFixedByAReplayAndRegressesWhenItFailsAgain) {
  const std::string id = corpus.add_occurrence(run, "signature", occurrence("p"));
  corpus.triage(id, {.state = State::Known, .link = "link"});
  corpus.add_replay(begin_run(corpus, "2.9.0"), id, {{corpus.finding(id).best.id, false}});
  EXPECT_EQ(corpus.finding(id).state, State::Fixed);

  const std::string later = begin_run(corpus, "2.10.0");
  EXPECT_THAT(corpus.findings_of(later), SizeIs(0));
  corpus.add_hits(later, {{id, 1}});
  EXPECT_THAT(corpus.findings_of(later), SizeIs(1));
  const Finding finding = corpus.finding(id);
  EXPECT_EQ(finding.state, State::Regressed);
  EXPECT_EQ(finding.link, "link");
  ASSERT_THAT(finding.sightings, SizeIs(3));
  EXPECT_EQ(finding.sightings[1].build.version, "2.9.0");
  EXPECT_EQ(finding.sightings[1].first, 0);
  EXPECT_NE(finding.sightings[1].passed, 0);
}

TEST_F(CorpusTest, AnIgnoredFindingStaysIgnored) {
  const std::string id = corpus.add_occurrence(run, "signature", occurrence("p"));
  corpus.triage(id, {.state = State::Ignored});
  corpus.add_replay(run, id, {{corpus.finding(id).best.id, false}});
  corpus.add_hits(run, {{id, 1}});
  EXPECT_EQ(corpus.finding(id).state, State::Ignored);
}

TEST_F(CorpusTest, AProgramThatStillFailsIsShownBeforeASmallerOneThatPasses) {
  const std::string id = corpus.add_occurrence(run, "signature", occurrence("small", 1));
  corpus.add_occurrence(run, "signature", occurrence("large", 5));
  const std::vector<Occurrence> both = corpus.occurrences(id);
  corpus.add_replay(run, id, {{both[0].id, false}, {both[1].id, true}});
  EXPECT_EQ(corpus.finding(id).best.program, "large");
  EXPECT_EQ(corpus.finding(id).state, State::New);
}

TEST_F(CorpusTest, JoiningKeepsBothIdsAndSplittingUndoesIt) {
  const std::string a = corpus.add_occurrence(run, "a", occurrence("a"));
  const std::string b = corpus.add_occurrence(run, "b", occurrence("b"));
  const std::string c = corpus.add_occurrence(run, "c", occurrence("c"), b);
  corpus.join(a, c);
  EXPECT_THAT(corpus.findings(), SizeIs(1));
  EXPECT_EQ(corpus.finding(b).id, a);
  EXPECT_EQ(corpus.finding(a).hits, 3);

  EXPECT_EQ(corpus.split(a, b), b);
  EXPECT_EQ(corpus.finding(b).best.program, "b");
  EXPECT_EQ(corpus.finding(c).id, a);
}

TEST_F(CorpusTest, AnOccurrenceCanBeSplitOffButNotTheLast) {
  const std::string id = corpus.add_occurrence(run, "signature", occurrence("one", 1));
  corpus.add_occurrence(run, "signature", occurrence("other", 2));
  EXPECT_THROW(corpus.split(id, ""), BadInput);
  EXPECT_THAT(corpus.findings(), SizeIs(1));

  const std::string part = corpus.split(id, corpus.occurrences(id)[1].id);
  EXPECT_EQ(corpus.finding(part).best.program, "other");
  EXPECT_NE(corpus.finding(part).first_seen, 0);
  EXPECT_THAT(corpus.occurrences(id), SizeIs(1));
  EXPECT_THROW(corpus.split(id, corpus.finding(id).best.id), BadInput);
}

TEST_F(CorpusTest, RunsKeepTheirStatistics) {
  RunRecord second = corpus.begin_run({.command = "fuzz", .seed = UINT64_MAX});
  second.counts.programs = 7;
  corpus.update_run(second);
  corpus.add_progress(second.id, {1.5, 7, 0, 30});
  for (const std::string& each : {run, second.id, second.id})
    corpus.add_tallies(each, {{Topic::Op, "add", 3, 2}});

  EXPECT_EQ(corpus.runs().back().seed, UINT64_MAX);
  EXPECT_EQ(corpus.runs().back().counts.programs, 7);
  EXPECT_EQ(corpus.progress(second.id).at(0).features, 30);
  EXPECT_EQ(corpus.tallies().at(0).programs, 9);
  EXPECT_EQ(corpus.tallies({second.id}).at(0).compared, 4);
}

TEST_F(CorpusTest, ASeedIsPrunedOnceSmallerOnesReachAllItsFeatures) {
  corpus.add_seeds("torch", {{"redundant", {1, 2}}, {"long but needed", {2, 3}}, {"a", {1}}, {"b", {2}}});
  corpus.add_seeds("native", {{"other target", {1}}});
  corpus.prune_seeds();
  EXPECT_THAT(corpus.seeds("torch", 10, 5), testing::UnorderedElementsAre("a", "b", "long but needed"));
  EXPECT_THAT(corpus.seeds("torch", 2, 5), SizeIs(2));
  EXPECT_THAT(corpus.features("native"), ElementsAre(1));
}

}  // namespace
}  // namespace diverge
