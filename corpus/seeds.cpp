// Programs that are kept for later runs: seeds with their features, and the backlog.
#include "corpus/corpus.h"
#include "corpus/tables.h"
#include "engine/core/rng.h"

namespace diverge {

std::vector<std::string> Corpus::seeds(const std::string& target, int limit, uint64_t salt) const {
  std::vector<std::string> programs;
  // IDs are hashes, so the ones that follow `salt`, wrapping around, are a fair sample.
  for (const char* side : {">=", "<"}) {
    database_->query(
        fmt::format("SELECT program FROM seeds WHERE target = ? AND id {} ? ORDER BY id LIMIT ?", side),
        {target, static_cast<int64_t>(salt), limit - static_cast<int>(programs.size())},
        [&](Row& row) { programs.push_back(row.text()); });
  }
  return programs;
}

std::vector<uint64_t> Corpus::features(const std::string& target) const {
  std::vector<uint64_t> all;
  database_->query("SELECT feature FROM features WHERE target = ?", {target},
                   [&](Row& row) { all.push_back(row.integer()); });
  return all;
}

int64_t Corpus::seed_count() const { return database_->integer("SELECT count(*) FROM seeds"); }

void Corpus::add_seeds(const std::string& target, const std::vector<Seed>& seeds) {
  database_->write([&] {
    for (const Seed& seed : seeds) {
      const auto id = static_cast<int64_t>(hash_text(seed.program));
      const auto size = static_cast<int64_t>(seed.program.size());
      put(*database_, Table::Seeds, {target, id, seed.program});
      for (uint64_t feature : seed.features) {
        put(*database_, Table::Features, {target, static_cast<int64_t>(feature), size, id});
      }
    }
  });
}

void Corpus::prune_seeds() {
  database_->write([&] {
    database_->run(R"(DELETE FROM seeds WHERE rowid IN (
                        SELECT seeds.rowid FROM seeds JOIN (
                          SELECT target, id FROM seeds EXCEPT SELECT target, seed FROM features) USING (target, id)))");
    if (seed_count() <= kMaxSeeds) return;
    database_->run(R"(DELETE FROM seeds WHERE rowid IN (
                        SELECT seed FROM (
                          SELECT rowid AS seed,
                                 row_number() OVER (PARTITION BY target ORDER BY length(program), id) AS place
                          FROM seeds)
                        WHERE place > ?))",
                   {kMaxSeeds});
  });
}

void Corpus::update_backlog(const std::string& target, const std::vector<std::string>& added,
                            const std::vector<std::string>& removed) {
  database_->write([&] {
    for (const std::string& program : removed)
      database_->run("DELETE FROM backlog WHERE target = ? AND program = ?", {target, program});
    for (const std::string& program : added)
      put(*database_, Table::Backlog, {target, program, static_cast<int64_t>(program.size())});
    trim_backlog(*database_);
  });
}

std::vector<std::string> Corpus::backlog(const std::string& target, int limit) const {
  std::vector<std::string> programs;
  database_->query("SELECT program FROM backlog WHERE target = ? ORDER BY size, program LIMIT ?",
                   {target, limit}, [&](Row& row) { programs.push_back(row.text()); });
  return programs;
}

}  // namespace diverge
