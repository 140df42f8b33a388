// Runs and their statistics.
#include <unistd.h>

#include <algorithm>

#include "corpus/corpus.h"
#include "corpus/tables.h"
#include "engine/core/rng.h"

namespace diverge {
namespace {

int64_t change_id(const Build& build) {
  return static_cast<int64_t>(mix(hash_text(build.id), hash_text(build.baseline)));
}

}  // namespace

std::vector<RunRecord> Corpus::runs() const {
  std::vector<RunRecord> all;
  database_->query("SELECT * FROM runs ORDER BY started, id", {}, [&](Row& row) {
    all.push_back({.id = row.text(),
                   .command = row.text(),
                   .options = row.text(),
                   .seed = static_cast<uint64_t>(row.integer()),
                   .build = {row.text(), row.text(), row.text(), row.text()},
                   .started = row.integer(),
                   .updated = row.integer(),
                   .counts = {row.integer(), row.integer(), row.integer(), row.integer(), row.integer()},
                   .cpu_seconds = row.real()});
    all.back().build.baseline = row.text();
  });
  return all;
}

std::vector<Progress> Corpus::progress(const std::string& run) const {
  std::vector<Progress> points;
  database_->query(
      "SELECT seconds, programs, findings, features FROM progress WHERE run = ? ORDER BY seconds", {run},
      [&](Row& row) { points.push_back({row.real(), row.integer(), row.integer(), row.integer()}); });
  return points;
}

std::vector<Tally> Corpus::tallies(const std::vector<std::string>& runs) const {
  std::map<std::pair<Topic, std::string>, Tally> sums;
  database_->query("SELECT * FROM tallies", {}, [&](Row& row) {
    const std::string run = row.text();
    if (!runs.empty() && std::find(runs.begin(), runs.end(), run) == runs.end()) return;
    const Tally tally{static_cast<Topic>(row.integer()), row.text(), row.integer(), row.integer()};
    Tally& sum = sums[{tally.topic, tally.name}];
    sum = {tally.topic, tally.name, sum.programs + tally.programs, sum.compared + tally.compared};
  });
  std::vector<Tally> all;
  for (auto& [key, sum] : sums) all.push_back(std::move(sum));
  return all;
}

RunRecord Corpus::begin_run(RunRecord run) {
  run.started = run.updated = current_time();
  run.id = fmt::format("{:016x}", mix(mix(run.started, getpid()), mix(run.seed, hash_text(run.options))));
  update_run(run);
  return run;
}

void Corpus::update_run(const RunRecord& run) {
  const Counts& counts = run.counts;
  put(*database_, Table::Runs,
      {run.id, run.command, run.options, static_cast<int64_t>(run.seed), run.build.target, run.build.version,
       run.build.id, run.build.device, run.started, std::max(run.updated, current_time()), counts.programs,
       counts.compared, counts.inconclusive, counts.invalid, counts.diverged, run.cpu_seconds,
       run.build.baseline});
}

void Corpus::add_progress(const std::string& run, const Progress& point) {
  put(*database_, Table::Progress, {run, point.seconds, point.programs, point.findings, point.features});
}

void Corpus::add_tallies(const std::string& run, const std::vector<Tally>& tallies) {
  database_->write([&] {
    for (const Tally& tally : tallies) {
      database_->run(R"(INSERT INTO tallies VALUES (?, ?, ?, ?, ?) ON CONFLICT (run, topic, name) DO UPDATE
                        SET programs = programs + excluded.programs, compared = compared + excluded.compared)",
                     {run, static_cast<int>(tally.topic), tally.name, tally.programs, tally.compared});
    }
  });
}

std::vector<LineRecord> Corpus::changed_lines(const Build& build) const {
  std::vector<LineRecord> lines;
  database_->query(
      "SELECT file, line, function, text, reached FROM changed_lines WHERE change = ? ORDER BY file, line",
      {change_id(build)}, [&](Row& row) {
        lines.push_back({row.text(), static_cast<int>(row.integer()), row.text(), row.text(), row.integer()});
      });
  return lines;
}

void Corpus::add_changed_lines(const Build& build, const std::vector<LineRecord>& lines) {
  database_->write([&] {
    for (const LineRecord& line : lines) {
      put(*database_, Table::ChangedLines,
          {change_id(build), line.file, line.number, line.function, line.text, line.reached});
    }
  });
}

}  // namespace diverge
