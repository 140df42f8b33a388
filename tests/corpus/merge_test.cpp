#include <algorithm>

#include "corpus/tables.h"
#include "engine/core/rng.h"
#include "tests/corpus/corpus_fixture.h"

namespace diverge {
namespace {

using testing::SizeIs;

std::vector<Cells> every_row(const std::string& directory) {
  Database database(directory + "/corpus.sqlite");
  std::vector<Cells> rows;
  for (Table table : kTables) {
    database.query(fmt::format("SELECT * FROM {}", name(table)), {},
                   [&](Row& row) { rows.push_back(row.all()); });
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

// Few enough names that shards overlap, and enough programs to reach the cap.
void use_at_random(Corpus& corpus, Rng rng) {
  const std::string run = begin_run(corpus);
  std::vector<std::string> ids;
  for (int i = 0; i < 40; ++i) {
    const auto ops = static_cast<int>(rng.below(20));
    Occurrence each = occurrence(std::to_string(ops), ops);
    each.failures = static_cast<int>(rng.between(1, 2));
    ids.push_back(corpus.add_occurrence(run, std::to_string(rng.below(3)), each));
    switch (rng.below(12)) {
      case 0:
        corpus.triage(rng.pick(ids), {.state = State::Known, .note = std::to_string(rng.next())});
        break;
      case 1: corpus.join(rng.pick(ids), rng.pick(ids)); break;
      case 2: corpus.add_replay(run, rng.pick(ids), {}); break;
      case 3:
        corpus.add_seeds("torch", {{std::to_string(rng.below(1000)), {rng.next() % 4, rng.next() % 4}}});
        break;
      case 4: corpus.update_backlog("torch", {std::to_string(rng.below(10))}, {}); break;
      default: break;
    }
  }
}

TEST_F(CorpusTest, WhatACopyHasWorkedOffLeavesTheBacklog) {
  corpus.update_backlog("torch", {"done", "waiting"}, {});
  Corpus shard(scratch / "shard", Access::Create);
  shard.merge(corpus);
  begin_run(shard);
  shard.update_backlog("torch", {"new"}, {"done"});
  shard.merge(corpus);
  corpus.merge(shard);
  EXPECT_THAT(corpus.backlog("torch", 9), testing::ElementsAre("new", "waiting"));
}

TEST_F(CorpusTest, MergingIsIdempotentAndIndependentOfOrder) {
  std::vector<std::string> shards = {"0", "1", "2"};
  for (const std::string& shard : shards) {
    Corpus each(scratch / shard, Access::Create);
    use_at_random(each, Rng(hash_text(shard)));
  }
  std::vector<Cells> expected;
  do {
    const std::string directory = scratch / (shards[0] + shards[1] + shards[2]);
    Corpus merged(directory, Access::Create);
    for (const std::string& shard : shards) merged.merge(Corpus(scratch / shard, Access::Read));
    if (expected.empty()) expected = every_row(directory);
    ASSERT_TRUE(every_row(directory) == expected) << directory;
    merged.merge(Corpus(scratch / shards[0], Access::Read));
    merged.merge(Corpus(directory, Access::Read));
    ASSERT_TRUE(every_row(directory) == expected) << directory;
  } while (std::next_permutation(shards.begin(), shards.end()));
  EXPECT_GT(expected.size(), 30);
}

TEST_F(CorpusTest, HitsAddUpAndTriageSurvivesAShardThatFindsTheBugAgain) {
  const std::string id = corpus.add_occurrence(run, "signature", occurrence("p"));
  corpus.triage(id, {.state = State::Known, .note = "reported"});
  Corpus shard(scratch / "shard", Access::Create);
  EXPECT_EQ(shard.add_occurrence(begin_run(shard), "signature", occurrence("q")), id);

  corpus.merge(shard);
  EXPECT_EQ(corpus.finding(id).hits, 2);
  EXPECT_EQ(corpus.finding(id).state, State::Known);
  EXPECT_EQ(corpus.finding(id).note, "reported");
}

TEST_F(CorpusTest, AShardThatFindsAFixedBugMakesItRegressed) {
  const std::string id = corpus.add_occurrence(run, "signature", occurrence("p"));
  corpus.add_replay(run, id, {});
  Corpus shard(scratch / "shard", Access::Create);
  shard.add_occurrence(begin_run(shard), "signature", occurrence("q"));
  corpus.merge(shard);
  EXPECT_EQ(corpus.finding(id).state, State::Regressed);
}

TEST_F(CorpusTest, FindingsJoinedInOppositeDirectionsBecomeOne) {
  const std::string a = corpus.add_occurrence(run, "a", occurrence("a"));
  const std::string b = corpus.add_occurrence(run, "b", occurrence("b"));
  Corpus copy(scratch / "copy", Access::Create);
  copy.merge(corpus);
  corpus.join(a, b);
  copy.join(b, a);
  corpus.merge(copy);
  EXPECT_THAT(corpus.findings(), SizeIs(1));
  EXPECT_EQ(corpus.finding(a).id, corpus.finding(b).id);

  corpus.split(a, std::max(a, b));
  EXPECT_THAT(corpus.findings(), SizeIs(2));
}

TEST_F(CorpusTest, AnOlderCopyDoesNotUndoASplit) {
  const std::string id = corpus.add_occurrence(run, "signature", occurrence("one", 1));
  corpus.add_occurrence(run, "signature", occurrence("other", 2));
  Corpus copy(scratch / "copy", Access::Create);
  copy.merge(corpus);
  corpus.split(id, corpus.occurrences(id)[1].id);
  corpus.merge(copy);
  EXPECT_THAT(corpus.findings(), SizeIs(2));
  EXPECT_THAT(corpus.occurrences(id), SizeIs(1));
}

}  // namespace
}  // namespace diverge
