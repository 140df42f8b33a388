// The file itself: versions, damage, limits, and several processes at once.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "corpus/database.h"
#include "tests/corpus/corpus_fixture.h"

namespace diverge {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

class StorageTest : public CorpusTest {
 protected:
  void expect_refused(const std::string& words) {
    const std::string before = contents(file);
    for (Access access : {Access::Read, Access::Update, Access::Create}) {
      EXPECT_THAT(message_of<EnvironmentError>([&] { Corpus(scratch / "corpus", access).findings(); }),
                  HasSubstr(words));
    }
    EXPECT_EQ(contents(file), before);
  }

  std::string file = scratch / "corpus/corpus.sqlite";
};

TEST_F(StorageTest, EveryVersionHasAFixtureThatOpens) {
  const int64_t current = Database(file).integer("PRAGMA user_version");
  ASSERT_GT(current, 0);
  for (int version = 1; version <= current; ++version) {
    const std::string directory = scratch / std::to_string(version);
    std::filesystem::create_directory(directory);
    Database(directory + "/corpus.sqlite")
        .run_script(contents(fmt::format("tests/corpus/fixtures/v{}.sql", version)));
    for (Access access : {Access::Read, Access::Update}) {
      const Corpus old(directory, access);
      ASSERT_THAT(old.findings(), SizeIs(1));
      const Finding finding = old.findings().front();
      EXPECT_EQ(finding.state, State::Known);
      EXPECT_EQ(finding.hits, 3);
      EXPECT_THAT(finding.best.program, HasSubstr("neg(x0)"));
      EXPECT_EQ(old.seed_count(), 1);
      corpus.merge(old);
      EXPECT_EQ(corpus.finding(finding.id).note, "a note");
    }
  }
}

TEST_F(StorageTest, AFileOfNoBytesIsRefused) {
  std::filesystem::resize_file(file, 0);
  expect_refused("damaged");
}

TEST_F(StorageTest, ThePreloadedModulesAreKept) {
  Occurrence stored = occurrence("p");
  stored.build.preload = {"a b.py", "mine"};
  const std::string id = corpus.add_occurrence(run, "signature", stored);
  Corpus other(scratch / "other", Access::Create);
  other.merge(corpus);
  EXPECT_EQ(other.finding(id).best.build.preload, stored.build.preload);
}

TEST_F(StorageTest, ShardsPoolWhatTheyKnowOfAChange) {
  const Build build{.id = "tonight", .baseline = "yesterday"};
  Occurrence stored = occurrence("p");
  stored.verdict.standing = Standing::Regression;
  stored.blame = {.cure = "key", .hunks = "@@", .commits = "a..b"};
  const std::string id = corpus.add_occurrence(corpus.begin_run({.build = build}).id, "signature", stored);
  corpus.add_changed_lines(build,
                           {{"a.py", 1, "f", "x", 5}, {"a.py", 2, "f", "y", 0}, {"a.py", 3, "f", "z", 0}});
  Corpus other(scratch / "other", Access::Create);
  other.add_changed_lines(build, {{"a.py", 1, "f", "x", 0}, {"a.py", 2, "f", "y", 6}});
  other.merge(corpus);

  const auto reached = [](Timestamp time) { return testing::Field(&LineRecord::reached, time); };
  EXPECT_THAT(other.changed_lines(build), testing::ElementsAre(reached(5), reached(6), reached(0)));
  EXPECT_THAT(other.changed_lines({.id = "tonight"}), SizeIs(0));
  const Finding merged = other.finding(id);
  EXPECT_EQ(merged.standing, Standing::Regression);
  EXPECT_EQ(merged.best.blame.cure + merged.best.blame.hunks + merged.best.blame.commits, "key@@a..b");
}

TEST_F(StorageTest, AnAbsentCorpusIsOnlyMadeOnRequest) {
  EXPECT_THROW(Corpus(scratch / "typo", Access::Read), BadInput);
  EXPECT_THROW(Corpus(scratch / "typo", Access::Update), BadInput);
  EXPECT_FALSE(std::filesystem::exists(scratch / "typo"));
}

TEST_F(StorageTest, ANewerCorpusIsRefused) {
  Database(file).run("PRAGMA user_version = 999");
  expect_refused("newer release");
}

TEST_F(StorageTest, GarbageIsRefused) {
  std::ofstream(file) << std::string(5000, 'x');
  expect_refused("damaged");
}

TEST_F(StorageTest, ATruncatedCorpusIsRefused) {
  std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
  expect_refused("damaged");
}

TEST_F(StorageTest, AnotherProgramsDatabaseIsRefused) {
  std::filesystem::remove(file);
  Database(file).run("CREATE TABLE recipes (name)");
  expect_refused("another program");
}

TEST_F(StorageTest, AFullDiskLosesNothingThatWasThere) {
  corpus.add_occurrence(run, "first", occurrence("first"));
  const std::string before = contents(file);
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit tight{before.size(), original.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string message = message_of<EnvironmentError>(
      [&] { corpus.add_occurrence(run, "second", occurrence(std::string(100'000, 'x'))); });
  setrlimit(RLIMIT_FSIZE, &original);

  EXPECT_THAT(message, HasSubstr("disk full"));
  EXPECT_THAT(corpus.findings(), SizeIs(1));
  EXPECT_EQ(contents(file), before);
}

TEST_F(StorageTest, AReadOnlyCorpusCanBeReadButNotChanged) {
  namespace fs = std::filesystem;
  corpus.add_occurrence(run, "signature", occurrence("p"));
  for (const char* directory : {"", "corpus"}) {
    fs::permissions(scratch / directory, fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
  }
  fs::permissions(file, fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read);
  const auto as_ordinary_user = [&] {
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && setuid(kNobody) != 0) _exit(1);
    std::fputs(message_of<EnvironmentError>([&] { Corpus(scratch / "corpus", Access::Update); }).c_str(),
               stderr);
    _exit(Corpus(scratch / "corpus", Access::Read).findings().size() == 1 ? 0 : 1);
  };
  EXPECT_EXIT(as_ordinary_user(), testing::ExitedWithCode(0), "read-only");
}

TEST_F(StorageTest, SeveralProcessesCanMakeAndFillOneCorpus) {
  constexpr int kProcesses = 3;
  constexpr int kHits = 10;
  for (int i = 0; i < kProcesses; ++i) {
    if (fork() != 0) continue;
    Corpus shared(scratch / "shared", Access::Create);
    const std::string own_run = begin_run(shared);
    for (int hit = 0; hit < kHits; ++hit)
      shared.add_occurrence(own_run, "signature", occurrence(std::to_string(hit)));
    _exit(0);
  }
  for (int status = 0; wait(&status) > 0;) EXPECT_EQ(status, 0);
  EXPECT_EQ(Corpus(scratch / "shared", Access::Read).findings().at(0).hits, kProcesses * kHits);
}

}  // namespace
}  // namespace diverge
