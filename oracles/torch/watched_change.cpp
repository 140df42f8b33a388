#include "oracles/torch/watched_change.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "engine/core/rng.h"
#include "engine/ir/text_format.h"
#include "oracles/torch/python/settings.h"
#include "oracles/torch/trial.h"

namespace diverge {
namespace {

using nlohmann::json;

// Comparing two releases takes about half a minute.
constexpr Limits kDiffLimits = {.cpu_seconds = 300};
// Each costs a compilation.
constexpr size_t kMostSuspects = 16;
constexpr size_t kMostShown = 6;
constexpr size_t kMostRemembered = 2000;

bool may_be_set(const std::string& name, bool value) {
  try {
    return !python::settings_of({.settings = {{name, value}}}).empty();
  } catch (const BadInput&) {
    return false;
  }
}

Hunk decode_hunk(const json& entry) {
  Hunk hunk{.key = entry.at("key"),
            .file = entry.at("file"),
            .function = entry.at("function"),
            .text = entry.at("text"),
            .words = entry.at("words"),
            .can_be_undone = !entry.at("undo").is_null()};
  for (const json& line : entry.at("lines")) hunk.lines.push_back({line.at(0), line.at(1)});
  for (const auto& [name, value] : entry.at("settings").items()) {
    if (may_be_set(name, value)) hunk.settings[name] = value;
  }
  return hunk;
}

}  // namespace

WatchedChange::WatchedChange(Runtime& runtime, const Build& baseline)
    : runtime_(runtime), baseline_commit_(baseline.commit) {
  const Build& build = runtime.build();
  const json request = {
      {"root", build.folder},
      {"baseline", baseline.folder},
      {"builds", {build.id, baseline.id}},
      {"own_files", baseline.preload.empty() ? json(runtime.preloaded_files()) : json::array()}};
  const Reply reply = runtime.run(Lane::Fresh, "change.hunks.describe", request, kDiffLimits);
  if (reply.death) throw EnvironmentError("cannot compare the two builds' sources: {}", reply.death->type);
  const std::string path = reply.messages.at(0).head.at("path");
  const json entries = json::parse(std::ifstream(path), nullptr, false);
  if (!entries.is_array()) throw EnvironmentError("{} is damaged; remove it", path);
  for (const json& entry : entries) hunks_.push_back(decode_hunk(entry));
  runtime.watch({path, [this](const Program& program, const Run& run) { note(program, run); }});
}

WatchedChange::~WatchedChange() { runtime_.watch({}); }

void WatchedChange::note(const Program& program, const Run& run) {
  for (int index : run.hunks) ++hunks_.at(index).programs;
  for (const HunkMark& mark : run.marks) {
    std::vector<ChangedLine>& lines = hunks_.at(mark.hunk).lines;
    const auto line = std::ranges::lower_bound(lines, mark.what, {}, &ChangedLine::number);
    if (line != lines.end() && line->number == mark.what) line->reached = true;
  }
  if (!run.verdict.diverges()) return;
  if (hunks_of_failures_.size() == kMostRemembered) hunks_of_failures_.clear();
  hunks_of_failures_[hash_text(to_text(program))] = run.hunks;
}

std::optional<int> WatchedChange::find_cure(const std::vector<int>& suspects, const Program& program,
                                            Kind kind) {
  std::vector<Trial> trials(suspects.size(), {program, runtime_.describe(program)});
  for (size_t i = 0; i < suspects.size(); ++i) trials[i].description["undo"] = suspects[i];
  const std::vector<Run> runs = run_trials(runtime_, Lane::Search, trials);
  for (size_t i = 0; i < suspects.size(); ++i) {
    if (runs[i].verdict.outcome == (kind == Kind::MissingError ? Outcome::Invalid : Outcome::Agree))
      return suspects[i];
  }
  return std::nullopt;
}

bool WatchedChange::undoing_cures(const std::string& key, const Program& program, Kind kind) {
  const auto is_it = [&](const Hunk& hunk) { return hunk.key == key && hunk.can_be_undone; };
  const auto hunk = std::ranges::find_if(hunks_, is_it);
  if (hunk == hunks_.end()) return false;
  // A pass says nothing unless the program fails here with nothing undone.
  const uint64_t name = hash_text(to_text(program));
  const Trial trial{program, runtime_.describe(program)};
  if (!hunks_of_failures_.contains(name)) run_trials(runtime_, Lane::Search, {&trial, 1});
  const auto reached = hunks_of_failures_.find(name);
  if (reached == hunks_of_failures_.end() ||
      std::ranges::none_of(reached->second, [&](int index) { return is_it(hunks_[index]); }))
    return false;
  return find_cure({static_cast<int>(hunk - hunks_.begin())}, program, kind).has_value();
}

void WatchedChange::blame(const Program& program, const Verdict& verdict, Blame& blame) {
  const Trial trial{program, runtime_.describe(program)};
  const Run run = run_trials(runtime_, Lane::Search, {&trial, 1}).front();
  // What few programs run through is the likeliest.
  std::vector<int> reached = run.hunks;
  std::ranges::stable_sort(reached, {}, [&](int index) { return hunks_[index].programs; });

  std::vector<int> suspects;
  std::set<std::string> keys;
  for (int index : reached) {
    if (suspects.size() < kMostSuspects && hunks_[index].can_be_undone &&
        keys.insert(hunks_[index].key).second)
      suspects.push_back(index);
  }
  const auto cure = run.verdict.diverges() ? find_cure(suspects, program, verdict.kind) : std::nullopt;
  if (cure) {
    blame.cure = hunks_[*cure].key;
    std::ranges::stable_partition(reached, [&](int index) { return hunks_[index].key == blame.cure; });
  }
  describe(reached, blame);
}

void WatchedChange::describe(const std::vector<int>& hunks, Blame& blame) {
  const std::span shown(hunks.data(), std::min(hunks.size(), kMostShown));
  json places = json::array();
  for (int index : shown) {
    const Hunk& hunk = hunks_[index];
    places.push_back({hunk.file, hunk.lines.front().number, hunk.lines.back().number});
  }
  const Reply reply =
      runtime_.run(Lane::Eager, "change.history.commits",
                   {{"root", runtime_.build().folder}, {"baseline", baseline_commit_}, {"places", places}});
  const json history = reply.messages.empty() ? json::object() : reply.messages.front().head;
  blame.commits = history.value("range", "");
  for (size_t i = 0; i < shown.size(); ++i) {
    const Hunk& hunk = hunks_[shown[i]];
    blame.hunks += fmt::format("@@ {}:{} {}{}\n", hunk.file, hunk.lines.front().number, hunk.function,
                               hunk.key == blame.cure ? " (it passes with this hunk undone)" : "");
    for (const json& commit : blame.commits.empty() ? json::array() : history.at("commits").at(i))
      blame.hunks += fmt::format("commit {}\n", commit.get<std::string>());
    blame.hunks += hunk.text + "\n";
  }
  if (hunks.size() > shown.size())
    blame.hunks +=
        fmt::format("@@ and {} hunks that more programs run through\n", hunks.size() - shown.size());
}

}  // namespace diverge
