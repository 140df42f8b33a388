// Opening and merging. The other members are in findings.cpp, runs.cpp and seeds.cpp.
#include "corpus/corpus.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "corpus/tables.h"

namespace diverge {
namespace {

namespace fs = std::filesystem;

// Absolute, so that SQLite takes no directory's name for a URI.
std::string database_path(const std::string& directory) {
  return fs::absolute(fs::path(directory) / "corpus.sqlite");
}

std::set<Cells> runs_in(Database& database) {
  std::set<Cells> runs;
  database.query("SELECT id, updated FROM runs", {}, [&](Row& row) { runs.insert(row.all()); });
  return runs;
}

void require_directory(const std::string& directory, Access access) {
  std::error_code error;
  if (fs::is_directory(directory, error)) return;
  if (error == std::errc::permission_denied)
    throw EnvironmentError("cannot reach the corpus {}: {}", directory, error.message());
  if (fs::exists(directory, error)) throw BadInput("the corpus '{}' is not a directory", directory);
  if (access != Access::Create || directory.empty()) {
    throw BadInput("there is no corpus at '{}'; `diverge fuzz` makes one, and --corpus names another",
                   directory);
  }
  fs::create_directories(directory, error);
  if (error) throw EnvironmentError("cannot make the corpus {}: {}", directory, error.message());
}

std::unique_ptr<Database> open_to_read(const std::string& directory) {
  const std::string path = database_path(directory);
  const bool exists = Corpus::exists(directory);
  auto database = std::make_unique<Database>(exists ? path : Database::kInMemory);
  if (!exists || needs_migration(*database, path)) {
    database = database->copy_in_memory();
    migrate(*database);
  }
  database->run("PRAGMA query_only = ON");
  return database;
}

// The file appears with its tables, so one without any has been truncated.
void create(const std::string& path) {
  const std::string draft = fmt::format("{}.{}.new", path, getpid());
  std::error_code error;
  try {
    Database database(draft);
    migrate(database);
  } catch (const EnvironmentError&) {
    fs::remove(draft, error);
    throw;
  }
  // Unlike a rename, a link leaves the file of a process that was quicker. Not every file system has links.
  fs::create_hard_link(draft, path, error);
  if (error && error != std::errc::file_exists) fs::rename(draft, path);
  fs::remove(draft, error);
}

std::unique_ptr<Database> open_to_write(const std::string& directory) {
  const std::string path = database_path(directory);
  if (access(directory.c_str(), W_OK) != 0) throw EnvironmentError("the corpus {} is read-only", directory);
  if (!Corpus::exists(directory)) create(path);
  auto database = std::make_unique<Database>(path);
  const bool outdated = needs_migration(*database, path);
  if (database->is_read_only()) throw EnvironmentError("the corpus {} is read-only", path);
  // Writing to a damaged file could destroy what can still be recovered from it.
  database->query("PRAGMA quick_check(1)", {}, [&](Row& row) {
    if (row.text() != "ok") database->fail_damaged("it fails SQLite's integrity check");
  });
  if (outdated) migrate(*database);
  return database;
}

}  // namespace

Corpus::Corpus(const std::string& directory, Access access) {
  require_directory(directory, access);
  database_ = access == Access::Read ? open_to_read(directory) : open_to_write(directory);
}

Corpus::Corpus(Corpus&&) noexcept = default;

Corpus::~Corpus() = default;

bool Corpus::exists(const std::string& directory) {
  std::error_code error;
  return fs::exists(fs::path(directory) / "corpus.sqlite", error);
}

void Corpus::merge(const Corpus& other) {
  // A snapshot holds no lock, so `other` may be in use, or even be this corpus.
  const std::unique_ptr<Database> source = other.database_->copy_in_memory();
  database_->write([&] {
    // A copy that has gone on from the other has also worked off some of its backlog.
    const std::set<Cells> ours = runs_in(*database_), theirs = runs_in(*source);
    const bool is_ahead = ours != theirs && std::ranges::includes(ours, theirs);
    if (ours != theirs && std::ranges::includes(theirs, ours)) database_->run("DELETE FROM backlog");
    for (Table table : kTables) {
      if (table == Table::Backlog && is_ahead) continue;
      source->query(fmt::format("SELECT * FROM {}", name(table)), {},
                    [&](Row& row) { put(*database_, table, row.all()); });
    }
    database_->query("SELECT id FROM signatures", {},
                     [&](Row& row) { trim_occurrences(*database_, row.text()); });
    trim_backlog(*database_);
    prune_seeds();
  });
}

}  // namespace diverge
