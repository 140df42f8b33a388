#include "corpus/tables.h"

#include <array>

#include "corpus/corpus.h"

namespace diverge {
namespace {

constexpr int64_t kApplicationId = 0x44564731;  // "DVG1"

// Entry i takes a corpus from version i to version i + 1. A released entry never changes, and each version
// has a fixture in tests/corpus/fixtures.
constexpr std::array kMigrations = {R"(
CREATE TABLE runs (
  id TEXT PRIMARY KEY, command TEXT, options TEXT, seed INTEGER,
  target TEXT, version TEXT, build TEXT, device TEXT, started INTEGER, updated INTEGER,
  programs INTEGER, compared INTEGER, inconclusive INTEGER, invalid INTEGER, diverged INTEGER,
  cpu_seconds REAL);
CREATE TABLE progress (
  run TEXT, seconds REAL, programs INTEGER, findings INTEGER, features INTEGER,
  PRIMARY KEY (run, seconds)) WITHOUT ROWID;
CREATE TABLE tallies (
  run TEXT, topic INTEGER, name TEXT, programs INTEGER, compared INTEGER,
  PRIMARY KEY (run, topic, name)) WITHOUT ROWID;
-- Each decision has the time when it was taken, which is 0 until there is one.
CREATE TABLE signatures (
  id TEXT PRIMARY KEY, signature TEXT, parent TEXT, parent_time INTEGER, state TEXT, state_time INTEGER,
  link TEXT, link_time INTEGER, note TEXT, note_time INTEGER);
CREATE TABLE occurrences (
  signature TEXT, id TEXT, program TEXT, ops INTEGER,
  kind TEXT, step INTEGER, observation TEXT, aspect INTEGER, title TEXT, detail TEXT, symptom TEXT,
  stable_elements TEXT, stage TEXT, culprit TEXT, stale INTEGER, ablation TEXT,
  target TEXT, version TEXT, build TEXT, device TEXT,
  minimized INTEGER, attempts INTEGER, failures INTEGER, confirmed INTEGER,
  PRIMARY KEY (signature, id));
-- The latest outcome of an occurrence that has been replayed.
CREATE TABLE replays (occurrence TEXT PRIMARY KEY, time INTEGER, passes INTEGER) WITHOUT ROWID;
CREATE TABLE sightings (
  signature TEXT, run TEXT, first INTEGER, last INTEGER, passed INTEGER, hits INTEGER,
  PRIMARY KEY (signature, run)) WITHOUT ROWID;
CREATE TABLE seeds (target TEXT, id INTEGER, program TEXT, PRIMARY KEY (target, id));
-- Divergent programs that no run has had time to investigate.
CREATE TABLE backlog (target TEXT, program TEXT, size INTEGER, PRIMARY KEY (target, program));
-- The smallest seed that reaches each feature.
CREATE TABLE features (
  target TEXT, feature INTEGER, size INTEGER, seed INTEGER, PRIMARY KEY (target, feature)) WITHOUT ROWID;
)",
                                    R"(
-- The modules that were preloaded, one to a line.
ALTER TABLE occurrences ADD COLUMN preload TEXT DEFAULT '';
)",
                                    R"(
ALTER TABLE runs ADD COLUMN baseline TEXT DEFAULT '';
ALTER TABLE sightings ADD COLUMN standing INTEGER DEFAULT 0;
ALTER TABLE occurrences ADD COLUMN cure TEXT DEFAULT '';
ALTER TABLE occurrences ADD COLUMN hunks TEXT DEFAULT '';
ALTER TABLE occurrences ADD COLUMN commits TEXT DEFAULT '';
-- `change` is a hash of the IDs of a build and its baseline.
CREATE TABLE changed_lines (
  change INTEGER, file TEXT, line INTEGER, function TEXT, text TEXT, reached INTEGER,
  PRIMARY KEY (change, file, line)) WITHOUT ROWID;
)"};

// Columns that are replaced together, by the row whose values in them compare greater (or less).
struct Contest {
  std::vector<std::string_view> columns;
  char winner = '>';
};

struct Layout {
  std::string_view name;
  std::string_view key;
  int columns;
  std::vector<Contest> contests;
};

Layout layout(Table table) {
  switch (table) {
    case Table::Runs:
      return {"runs",
              "id",
              17,
              {{{"updated", "programs", "compared", "inconclusive", "invalid", "diverged", "cpu_seconds"}}}};
    case Table::Progress: return {"progress", "run, seconds", 5, {{{"programs", "findings", "features"}}}};
    case Table::Tallies: return {"tallies", "run, topic, name", 5, {{{"programs", "compared"}}}};
    case Table::Signatures:
      return {"signatures",
              "id",
              10,
              {{{"parent_time", "parent"}},
               {{"state_time", "state"}},
               {{"link_time", "link"}},
               {{"note_time", "note"}}}};
    case Table::Occurrences:
      return {"occurrences",
              "signature, id",
              28,
              {{{"confirmed", "minimized", "attempts",        "failures", "cure",
                 "hunks",     "commits",   "stage",           "culprit",  "stale",
                 "ablation",  "target",    "version",         "build",    "device",
                 "kind",      "step",      "observation",     "aspect",   "title",
                 "detail",    "symptom",   "stable_elements", "preload"}}}};
    case Table::Replays: return {"replays", "occurrence", 3, {{{"time", "passes"}}}};
    case Table::Sightings:
      return {"sightings", "signature, run", 7, {{{"last", "first", "hits", "standing"}}, {{"passed"}}}};
    case Table::Seeds: return {"seeds", "target, id", 3, {{{"program"}}}};
    case Table::Backlog: return {"backlog", "target, program", 3, {{{"size"}}}};
    case Table::Features: return {"features", "target, feature", 4, {{{"size", "seed"}, '<'}}};
    case Table::ChangedLines: return {"changed_lines", "change, file, line", 6, {{{"reached"}}}};
  }
  throw InternalError("unknown table");
}

std::string upsert_statement(const Layout& table) {
  std::string assignments;
  for (const Contest& contest : table.contests) {
    std::string ours;
    std::string theirs;
    for (std::string_view column : contest.columns) {
      ours += fmt::format("{}{}", ours.empty() ? "" : ", ", column);
      theirs += fmt::format("{}excluded.{}", theirs.empty() ? "" : ", ", column);
    }
    for (std::string_view column : contest.columns) {
      assignments += fmt::format("{0}{1} = iif(({2}) {3} ({4}), excluded.{1}, {1})",
                                 assignments.empty() ? "" : ", ", column, theirs, contest.winner, ours);
    }
  }
  std::string values = "?";
  for (int i = 1; i < table.columns; ++i) values += ", ?";
  return fmt::format("INSERT INTO {} VALUES ({}) ON CONFLICT ({}) DO UPDATE SET {}", table.name, values,
                     table.key, assignments);
}

}  // namespace

bool needs_migration(Database& database, const std::string& path) {
  int64_t version = 0;
  database.read([&] {
    version = database.integer("PRAGMA user_version");
    if (database.integer("SELECT count(*) FROM sqlite_schema") == 0) database.fail_damaged("it is empty");
    if (version <= 0 || database.integer("PRAGMA application_id") != kApplicationId) {
      database.fail_damaged("it is another program's database");
    }
  });
  if (version > kMigrations.size()) {
    throw EnvironmentError(
        "the corpus {} is from a newer release (its version is {}, and this one reads up to {}); upgrade "
        "diverge",
        path, version, kMigrations.size());
  }
  return version < kMigrations.size();
}

void migrate(Database& database) {
  database.write([&] {
    // Read again under the lock: another process may have been quicker.
    for (int64_t version = database.integer("PRAGMA user_version"); version < kMigrations.size(); ++version) {
      database.run_script(kMigrations.at(version));
      database.run_script(
          fmt::format("PRAGMA user_version = {}; PRAGMA application_id = {}", version + 1, kApplicationId));
    }
  });
}

std::string_view name(Table table) { return layout(table).name; }

void put(Database& database, Table table, const Cells& row) {
  static const std::vector<std::string> statements = [] {
    std::vector<std::string> all;
    for (Table each : kTables) all.push_back(upsert_statement(layout(each)));
    return all;
  }();
  database.run(statements.at(static_cast<int>(table)), row);
}

void trim_backlog(Database& database) {
  database.run(R"(DELETE FROM backlog WHERE (target, program) IN (
                    SELECT target, program FROM (
                      SELECT *, row_number() OVER (PARTITION BY target ORDER BY size, program) AS place
                      FROM backlog)
                    WHERE place > ?))",
               {Corpus::kMaxBacklog});
}

void trim_occurrences(Database& database, const std::string& signature_id) {
  database.run(R"(DELETE FROM occurrences WHERE signature = ?1 AND EXISTS (
                    SELECT 1 FROM signatures s
                    WHERE s.id = occurrences.id AND s.signature = ?2 || s.id AND s.id != ?1))",
               {signature_id, kSplitPrefix});
  database.run(R"(DELETE FROM occurrences WHERE signature = ?1 AND id NOT IN (
                    SELECT id FROM occurrences WHERE signature = ?1
                    ORDER BY confirmed DESC, minimized DESC, ops, length(program), id LIMIT ?2))",
               {signature_id, Corpus::kMaxOccurrences});
}

}  // namespace diverge
