// Reading findings out of the records of their signatures, and adding to those records.
#include <algorithm>
#include <cstdlib>
#include <tuple>

#include <set>
#include "corpus/corpus.h"
#include "corpus/groups.h"
#include "corpus/tables.h"
#include "engine/core/text.h"

namespace diverge {
namespace {

Cells occurrence_row(const std::string& signature_id, const Occurrence& occurrence) {
  const Verdict& verdict = occurrence.verdict;
  const Blame& blame = occurrence.blame;
  const Build& build = occurrence.build;
  std::vector<std::string> stable;
  for (int64_t element : verdict.stable_elements) stable.push_back(std::to_string(element));
  return {signature_id,
          short_id(occurrence.program),
          occurrence.program,
          occurrence.ops,
          std::string(name(verdict.kind)),
          verdict.step,
          verdict.observation,
          static_cast<int>(verdict.aspect),
          verdict.title,
          verdict.detail,
          verdict.symptom,
          join(stable, " "),
          blame.stage,
          blame.culprit,
          blame.stale,
          join(blame.ablation, "\n"),
          build.target,
          build.version,
          build.id,
          build.device,
          occurrence.minimized,
          occurrence.attempts,
          occurrence.failures,
          occurrence.confirmed(),
          join(build.preload, "\n"),
          blame.cure,
          blame.hunks,
          blame.commits};
}

std::vector<std::string> items(const std::string& text, char separator) {
  return text.empty() ? std::vector<std::string>() : split(text, separator);
}

Occurrence read_occurrence(const Database& database, Row& row) {
  Occurrence occurrence;
  row.text();  // the signature
  occurrence.id = row.text();
  occurrence.program = row.text();
  occurrence.ops = static_cast<int>(row.integer());

  Verdict& verdict = occurrence.verdict;
  const std::optional<Kind> kind = parse_kind(row.text());
  if (!kind) database.fail_damaged("a finding has an unknown kind");
  verdict.outcome = Outcome::Diverge;
  verdict.kind = *kind;
  verdict.step = static_cast<int>(row.integer());
  verdict.observation = row.text();
  verdict.aspect = static_cast<Aspect>(row.integer());
  verdict.title = row.text();
  verdict.detail = row.text();
  verdict.symptom = row.text();
  for (const std::string& element : items(row.text(), ' ')) {
    verdict.stable_elements.push_back(std::strtoll(element.c_str(), nullptr, 10));
  }

  occurrence.blame = {row.text(), row.text(), row.integer() != 0, items(row.text(), '\n')};
  occurrence.build = {row.text(), row.text(), row.text(), row.text()};
  occurrence.minimized = row.integer() != 0;
  occurrence.attempts = static_cast<int>(row.integer());
  occurrence.failures = static_cast<int>(row.integer());
  row.integer();  // `confirmed`, which is stored only to rank by
  occurrence.build.preload = items(row.text(), '\n');
  occurrence.blame.cure = row.text();
  occurrence.blame.hunks = row.text();
  occurrence.blame.commits = row.text();
  occurrence.passes_now = row.integer() != 0;
  return occurrence;
}

std::vector<Occurrence> load_occurrences(Database& database, const Group& group) {
  std::vector<Occurrence> all;
  for (const std::string& member : group) {
    database.query(
        "SELECT occurrences.*, passes FROM occurrences LEFT JOIN replays ON occurrence = id "
        "WHERE signature = ?",
        {member}, [&](Row& row) { all.push_back(read_occurrence(database, row)); });
  }
  const auto rank = [](const Occurrence& each) {
    return std::tuple(!each.minimized, each.passes_now, !each.confirmed(), !is_silent(each.verdict.kind),
                      each.ops, each.program.size(), each.id);
  };
  std::stable_sort(all.begin(), all.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  return all;
}

// A value that somebody set. The latest one among a finding's signatures is the finding's.
struct Decision {
  std::string value;
  Timestamp time = 0;

  void consider(Row& row) {
    Decision other{row.text(), row.integer()};
    if (other.time > time) *this = std::move(other);
  }
};

void load_decisions(Database& database, const Group& group, Finding& finding) {
  Decision state{"new"};
  Decision link;
  Decision note;
  for (const std::string& member : group) {
    database.query(
        "SELECT signature, state, state_time, link, link_time, note, note_time FROM signatures WHERE id = ?",
        {member}, [&](Row& row) {
          finding.aliases.push_back({member, row.text()});
          state.consider(row);
          link.consider(row);
          note.consider(row);
        });
  }
  finding.state = parse_state(state.value);
  finding.state_since = state.time;
  finding.link = link.value;
  finding.note = note.value;
}

// The earlier of two times, of which 0 is none.
Timestamp earlier(Timestamp a, Timestamp b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

// A regression is worked out here and not stored, so that it also shows when the fix and the new failure
// were recorded in different corpora.
void load_history(Database& database, const Group& group, Finding& finding) {
  std::map<std::pair<std::string, std::string>, Sighting> by_build;
  std::map<std::pair<std::string, std::string>, std::set<Standing>> standings;
  Timestamp failed_again = 0;
  const auto add = [&](Row& row) {
    const Sighting in_run{{row.text(), row.text(), row.text(), row.text()},
                          row.integer(),
                          row.integer(),
                          row.integer(),
                          row.integer()};
    Build build = in_run.build;
    build.baseline = row.text();
    const auto standing = static_cast<Standing>(row.integer());
    if (in_run.last != 0) standings[{build.id, build.baseline}].insert(standing);
    if (in_run.last > finding.last_seen) {
      finding.last_seen = in_run.last;
      finding.last_build = build;
    }
    Sighting& total = by_build[{in_run.build.id, in_run.build.device}];
    total = {in_run.build, earlier(total.first, in_run.first), std::max(total.last, in_run.last),
             std::max(total.passed, in_run.passed), total.hits + in_run.hits};
    if (in_run.last > finding.state_since) {
      failed_again = earlier(failed_again, std::max(in_run.first, finding.state_since));
    }
  };
  for (const std::string& member : group) {
    database.query(R"(SELECT target, version, build, device, first, last, passed, hits, baseline, standing
                      FROM sightings JOIN runs ON runs.id = run WHERE signature = ?)",
                   {member}, add);
  }
  for (const auto& [build, sighting] : by_build) {
    finding.sightings.push_back(sighting);
    finding.hits += sighting.hits;
    finding.first_seen = earlier(finding.first_seen, sighting.first);
  }
  std::stable_sort(finding.sightings.begin(), finding.sightings.end(), [](const auto& a, const auto& b) {
    return earlier(a.first, a.passed) < earlier(b.first, b.passed);
  });
  // Shards may disagree, and an old bug must not speak for a regression that has its signature.
  for (Standing standing : {Standing::Old, Standing::Unknown, Standing::Regression}) {
    if (standings[{finding.last_build.id, finding.last_build.baseline}].contains(standing))
      finding.standing = standing;
  }
  if (finding.state == State::Fixed && failed_again != 0) {
    finding.state = State::Regressed;
    finding.state_since = failed_again;
  }
  if (finding.state_since == 0) finding.state_since = finding.first_seen;
}

// Nothing if all its occurrences have been split off.
std::optional<Finding> load_finding(Database& database, const Group& group) {
  std::vector<Occurrence> occurrences = load_occurrences(database, group);
  if (occurrences.empty()) return std::nullopt;
  Finding finding{.id = group.front(), .best = std::move(occurrences.front())};
  load_decisions(database, group, finding);
  load_history(database, group, finding);
  return finding;
}

// The findings that have a signature whose ID is `wanted`.
std::vector<Finding> load_ranked(Database& database, const std::function<bool(const std::string&)>& wanted) {
  std::vector<Finding> all;
  database.read([&] {
    for (const Group& group : load_groups(database)) {
      if (std::none_of(group.begin(), group.end(), wanted)) continue;
      if (auto finding = load_finding(database, group)) all.push_back(std::move(*finding));
    }
  });
  std::stable_sort(all.begin(), all.end(), [](const Finding& a, const Finding& b) {
    return std::pair(a.kind(), !a.best.confirmed()) < std::pair(b.kind(), !b.best.confirmed());
  });
  return all;
}

void add_signature(Database& database, const std::string& id, const std::string& signature) {
  put(database, Table::Signatures, {id, signature, "", 0, "new", 0, "", 0, "", 0});
}

// `column` is "parent", "state", "link" or "note".
void decide(Database& database, const std::string& id, std::string_view column, const std::string& value) {
  database.run(
      fmt::format("UPDATE signatures SET {0} = ?, {0}_time = max(?, {0}_time + 1) WHERE id = ?", column),
      {value, current_time(), id});
}

void add_failure(Database& database, const std::string& run, const std::string& id, int64_t hits) {
  database.run(
      R"(INSERT INTO sightings VALUES (?1, ?2, ?3, ?3, 0, ?4, 0) ON CONFLICT (signature, run) DO UPDATE
                  SET first = iif(first, first, ?3), last = max(last + 1, ?3), hits = hits + ?4)",
      {id, run, current_time(), hits});
}

void split_alias(Database& database, const Group& group, const std::string& alias) {
  // The others may have hung on this one.
  for (const std::string& member : group) {
    decide(database, member, "parent", member == alias || member == group.front() ? "" : group.front());
  }
}

// The new finding has the occurrence's ID, and takes over the date of the first sighting on its build.
void split_occurrence(Database& database, const Group& group, const Occurrence& occurrence) {
  add_signature(database, occurrence.id, kSplitPrefix + occurrence.id);
  put(database, Table::Occurrences, occurrence_row(occurrence.id, occurrence));
  for (const std::string& member : group) {
    database.run(R"(INSERT OR IGNORE INTO sightings
                    SELECT ?1, run, first, first, 0, 0, standing FROM sightings JOIN runs ON runs.id = run
                    WHERE signature = ?2 AND build = ?3 AND first != 0 ORDER BY first LIMIT 1)",
                 {occurrence.id, member, occurrence.build.id});
    trim_occurrences(database, member);
  }
}

}  // namespace

std::vector<Finding> Corpus::findings() const {
  return load_ranked(*database_, [](const std::string&) { return true; });
}

std::vector<Finding> Corpus::findings_of(const std::string& run) const {
  return load_ranked(*database_, [&](const std::string& signature) {
    return database_->integer("SELECT last FROM sightings WHERE signature = ? AND run = ?",
                              {signature, run}) != 0;
  });
}

Finding Corpus::finding(std::string_view id) const {
  std::optional<Finding> found;
  database_->read([&] { found = load_finding(*database_, find_group(*database_, id)); });
  if (!found) throw BadInput("every program of the finding '{}' has been split off", id);
  return std::move(*found);
}

std::vector<Occurrence> Corpus::occurrences(std::string_view id) const {
  std::vector<Occurrence> all;
  database_->read([&] { all = load_occurrences(*database_, find_group(*database_, id)); });
  return all;
}

std::string Corpus::add_occurrence(const std::string& run, const std::string& signature,
                                   const Occurrence& occurrence, const std::string& alias_of) {
  const std::string id = short_id(signature);
  database_->write([&] {
    if (database_->integer("SELECT 1 FROM signatures WHERE id = ?", {id}) == 0) {
      add_signature(*database_, id, signature);
      if (!alias_of.empty()) decide(*database_, id, "parent", alias_of);
    }
    put(*database_, Table::Occurrences, occurrence_row(id, occurrence));
    trim_occurrences(*database_, id);
    database_->run("UPDATE replays SET time = ?, passes = 0 WHERE occurrence = ?",
                   {current_time(), short_id(occurrence.program)});
    add_failure(*database_, run, id, 1);
    set_standing(run, id, occurrence.verdict.standing);
  });
  return id;
}

void Corpus::add_hits(const std::string& run, const std::map<std::string, int64_t>& hits) {
  database_->write([&] {
    for (const auto& [id, count] : hits) add_failure(*database_, run, id, count);
  });
}

void Corpus::add_replay(const std::string& run, std::string_view id,
                        const std::map<std::string, bool>& failed) {
  database_->write([&] {
    const Finding before = finding(id);
    bool any_failed = false;
    for (const auto& [occurrence, fails] : failed) {
      any_failed |= fails;
      put(*database_, Table::Replays, {occurrence, current_time(), !fails});
    }
    if (any_failed) return add_failure(*database_, run, before.id, 0);
    put(*database_, Table::Sightings, {before.id, run, 0, 0, current_time(), 0, 0});
    if (before.state != State::Fixed && before.state != State::Ignored) {
      decide(*database_, before.id, "state", std::string(name(State::Fixed)));
    }
  });
}

void Corpus::set_standing(const std::string& run, const std::string& id, Standing standing) {
  database_->run("UPDATE sightings SET standing = ? WHERE signature = ? AND run = ?",
                 {static_cast<int>(standing), id, run});
}

void Corpus::triage(std::string_view id, const Triage& change) {
  database_->write([&] {
    const std::string root = find_group(*database_, id).front();
    if (change.state) decide(*database_, root, "state", std::string(name(*change.state)));
    if (change.link) decide(*database_, root, "link", *change.link);
    if (change.note) decide(*database_, root, "note", *change.note);
  });
}

void Corpus::join(std::string_view id, std::string_view duplicate) {
  database_->write([&] {
    const std::string kept = find_group(*database_, id).front();
    const std::string joined = find_group(*database_, duplicate).front();
    if (kept != joined) decide(*database_, joined, "parent", kept);
  });
}

std::string Corpus::split(std::string_view id, std::string_view part) {
  std::vector<std::string> parts;
  database_->write([&] {
    const Group group = find_group(*database_, id);
    const std::vector<Occurrence> all = load_occurrences(*database_, group);
    for (size_t i = 1; i < group.size(); ++i) {
      if (!group[i].starts_with(part)) continue;
      parts.push_back(group[i]);
      split_alias(*database_, group, group[i]);
    }
    for (const Occurrence& occurrence : all) {
      const bool is_alias = std::find(group.begin(), group.end(), occurrence.id) != group.end();
      if (all.size() == 1 || is_alias || !occurrence.id.starts_with(part)) continue;
      parts.push_back(occurrence.id);
      split_occurrence(*database_, group, occurrence);
    }
    // Throwing undoes whatever was split above.
    if (parts.size() != 1) {
      throw BadInput(
          "'{}' does not name exactly one part that can be split off; `diverge show {}` lists them", part,
          group.front());
    }
  });
  return parts.front();
}

}  // namespace diverge
