// The store of findings, runs and seeds: one SQLite file in a directory.
//
// Every change is one transaction, and is on disk when its function returns. Several processes may use one
// local corpus at once; each opens its own Corpus, also after a fork. A corpus that is damaged, read-only,
// full or from a newer release makes a function throw EnvironmentError, and stays as it was.
//
// What is stored belongs to a signature, and a finding is a group of signatures. That is why IDs agree
// between corpora, why joining loses nothing, and why merging needs no particular order.
#pragma once

#include <map>
#include <memory>

#include "corpus/records.h"

namespace diverge {

class Database;

enum class Access : uint8_t {
  Read,    // an absent corpus is BadInput
  Update,  // likewise
  Create,  // an absent corpus is made
};

// What `triage` changes; the rest stays.
struct Triage {
  std::optional<State> state;
  std::optional<std::string> link;
  std::optional<std::string> note;
};

class Corpus {
 public:
  // For each signature. The best ones stay.
  static constexpr int kMaxOccurrences = 8;
  // For each target. The smallest stay.
  static constexpr int kMaxSeeds = 100'000;
  static constexpr int kMaxBacklog = 100;

  Corpus(const std::string& directory, Access access);
  Corpus(Corpus&&) noexcept;
  ~Corpus();

  static bool exists(const std::string& directory);

  // Findings. Wherever an `id` is taken, it may be any alias's ID, or a prefix that fits one finding only;
  // anything else is BadInput.

  // Ranked: by kind, confirmed ones first, then by ID.
  std::vector<Finding> findings() const;
  Finding finding(std::string_view id) const;
  // Best first.
  std::vector<Occurrence> occurrences(std::string_view id) const;
  // The findings that failed in one run, ranked.
  std::vector<Finding> findings_of(const std::string& run) const;

  // Stores one hit, and returns the signature's ID. If the signature is new and `alias_of` is not empty, it
  // becomes an alias of that finding.
  std::string add_occurrence(const std::string& run, const std::string& signature,
                             const Occurrence& occurrence, const std::string& alias_of = "");
  // Counts further hits, by full ID. A fixed finding that is hit has regressed.
  void add_hits(const std::string& run, const std::map<std::string, int64_t>& hits);
  // Records which of a finding's occurrences (by their IDs) failed a replay. If none did, it is fixed.
  void add_replay(const std::string& run, std::string_view id, const std::map<std::string, bool>& failed);
  // Says how a finding that has failed in this run compares with the run's baseline. The ID is a full one.
  void set_standing(const std::string& run, const std::string& id, Standing standing);

  void triage(std::string_view id, const Triage& change);
  // Makes `duplicate` and its aliases aliases of `id`.
  void join(std::string_view id, std::string_view duplicate);
  // Makes a finding of its own out of one of the aliases or occurrences of `id`, and returns its ID.
  std::string split(std::string_view id, std::string_view part);

  // Runs and their statistics.

  // Oldest first.
  std::vector<RunRecord> runs() const;
  std::vector<Progress> progress(const std::string& run) const;
  // Summed over the runs given, or over all if there are none. Ordered by topic and name.
  std::vector<Tally> tallies(const std::vector<std::string>& runs = {}) const;

  // Fills in the ID and the times.
  RunRecord begin_run(RunRecord run);
  void update_run(const RunRecord& run);
  void add_progress(const std::string& run, const Progress& point);
  void add_tallies(const std::string& run, const std::vector<Tally>& tallies);

  // The lines in which a build differs from its baseline, in the order of files and lines.
  std::vector<LineRecord> changed_lines(const Build& build) const;
  void add_changed_lines(const Build& build, const std::vector<LineRecord>& lines);

  // Seeds, apart for each target ("native" or "torch").

  // At most `limit` programs; which ones depends on `salt`.
  std::vector<std::string> seeds(const std::string& target, int limit, uint64_t salt) const;
  std::vector<uint64_t> features(const std::string& target) const;
  int64_t seed_count() const;

  void add_seeds(const std::string& target, const std::vector<Seed>& seeds);
  // Drops the seeds whose every feature a smaller one reaches, and those over the cap.
  void prune_seeds();

  // Divergent programs that wait for a run with time to investigate them. They are not findings yet.

  void update_backlog(const std::string& target, const std::vector<std::string>& added,
                      const std::vector<std::string>& removed);
  // The smallest ones.
  std::vector<std::string> backlog(const std::string& target, int limit) const;

  // Adds everything in `other`. Idempotent, and independent of order.
  void merge(const Corpus& other);

 private:
  std::unique_ptr<Database> database_;
};

}  // namespace diverge
