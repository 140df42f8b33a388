// The tables of a corpus: how they are laid out, brought up to date, and combined.
#pragma once

#include "corpus/database.h"

namespace diverge {

enum class Table : uint8_t {
  Runs,
  Progress,
  Tallies,
  Signatures,
  Occurrences,
  Replays,
  Sightings,
  Seeds,
  Backlog,
  Features,
  ChangedLines
};

inline constexpr Table kTables[] = {
    Table::Runs,      Table::Progress, Table::Tallies, Table::Signatures, Table::Occurrences, Table::Replays,
    Table::Sightings, Table::Seeds,    Table::Backlog, Table::Features,   Table::ChangedLines};

// Whether `migrate` has work to do. Throws EnvironmentError if the file is empty, no corpus, or a newer one.
bool needs_migration(Database& database, const std::string& path);
// Makes the current layout out of any older one, or out of an empty file, in one transaction.
void migrate(Database& database);

std::string_view name(Table table);

// Adds a whole row. If the table has one with that key, the two combine by a rule that is idempotent and
// ignores their order, such as "the later decision wins".
void put(Database& database, Table table, const Cells& row);

// Enforces the cap on the backlog.
void trim_backlog(Database& database);
// Enforces the cap on occurrences, and keeps one that was split off out of its former finding.
void trim_occurrences(Database& database, const std::string& signature_id);

// The signature of an occurrence that was split off is this, and then its ID.
inline constexpr const char* kSplitPrefix = "split ";

}  // namespace diverge
