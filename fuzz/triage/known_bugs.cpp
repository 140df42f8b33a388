#include "fuzz/triage/known_bugs.h"

#include <algorithm>

#include "engine/ir/text_format.h"
#include "fuzz/triage/investigate.h"
#include "fuzz/triage/signature.h"
#include "oracles/likeness.h"

namespace diverge {

void KnownBugs::reload() {
  for (const Finding& finding : corpus_.findings()) {
    // One that was never minimized is looked at in full when a program shows it.
    if (finding.best.build.target != build_.target || !finding.best.minimized) continue;
    try {
      load(finding);
    } catch (const BadInput&) {
      // Its program uses something that this release lacks, so no generated one can match it.
    }
  }
}

void KnownBugs::load(const Finding& finding) {
  const bool has_news = !loaded_.contains({finding.id, finding.best.id});
  if (has_news) {
    Program smallest = parse_program(finding.best.program);
    KnownBug& bug = bugs_[finding.id];
    bug.id = finding.id;
    bug.kind = finding.kind();
    bug.blame = finding.best.blame;
    bug.smallest = std::move(smallest);
    bug.ops = finding.best.ops;
  }
  KnownBug& bug = bugs_.at(finding.id);
  const bool has_new_alias = std::ranges::any_of(
      finding.aliases, [&](const Alias& alias) { return !signatures_.contains(alias.signature); });
  for (const Alias& alias : finding.aliases) signatures_[alias.signature] = finding.id;
  bug.is_fixed = finding.state == State::Fixed;
  const bool is_of_this_device = finding.best.build.device == build_.device;
  bug.is_of_this_build = finding.best.build.id == build_.id && is_of_this_device;
  if (!is_of_this_device) {
    // It has to show that it fails here too.
  } else if (!build_.baseline.empty()) {
    if (finding.last_build.id == build_.id && finding.last_build.baseline == build_.baseline &&
        (finding.last_seen >= started_ || backend_ == bug.smallest.options.backend)) {
      bug.still_fails = true;
      bug.standing = finding.standing;
    }
  } else if (finding.last_seen >= started_ || finding.best.flaky() || bug.kind == Kind::Hang ||
             (bug.is_of_this_build && backend_ == bug.smallest.options.backend)) {
    // A run or two could not show that a flaky one has gone, and a hang takes a minute to show.
    bug.still_fails = true;
  }
  if (!has_news && !has_new_alias) return;
  for (const Occurrence& occurrence : corpus_.occurrences(finding.id)) {
    if (loaded_.emplace(finding.id, occurrence.id).second && occurrence.minimized)
      add_example(bug, occurrence);
  }
}

// The signature is worked out again, since the release that stored the program may have had other rules.
void KnownBugs::add_example(KnownBug& bug, const Occurrence& occurrence) {
  Example example{parse_program(occurrence.program), occurrence.verdict};
  if (!target_.symptom_identifies(example.verdict)) {
    const auto values = target_.inspect(example.program).value_or(std::vector<CallValues>{});
    example.traits = traits_of(example.program, values);
    const std::string signature = traits_signature(build_, example.verdict, occurrence.blame,
                                                   traits_for(occurrence.blame, example.program, values));
    signatures_.emplace(signature, bug.id);
  }
  bug.examples.push_back(std::move(example));
  bug.fails_on.clear();
}

bool KnownBugs::still_fails(KnownBug& bug) {
  const auto fails = [&](const Example& example) {
    const auto is_it = [&](const Verdict& now) {
      bug.standing = now.standing;
      return now.diverges() && manner_of(now) == manner_of(example.verdict);
    };
    const bool fails_warm =
        !is_fatal(example.verdict.kind) && is_it(target_.search({&example.program, 1}).front().verdict);
    if (fails_warm && bug.standing != Standing::Regression) return true;
    return is_it(confirm_repeatedly(target_, example.program, fails_warm ? 2 : 1).verdict);
  };
  if (bug.is_fixed) return false;
  try {
    if (!bug.still_fails) bug.still_fails = std::ranges::any_of(bug.examples, fails);
  } catch (const BadInput&) {
    bug.still_fails = false;  // this target cannot run it
  }
  return *bug.still_fails;
}

bool KnownBugs::can_explain(KnownBug& bug, Standing standing) {
  if (!still_fails(bug)) return false;
  return standing == bug.standing || (standing == Standing::Unknown && bug.standing == Standing::Regression);
}

bool KnownBugs::fails_on_path_of(KnownBug& bug, const Program& program) {
  const std::string& path = program.options.backend;
  const auto fails = [&](Example example) {
    if (std::exchange(example.program.options.backend, path) == path) return true;
    const Verdict now = target_.search({&example.program, 1}).front().verdict;
    return now.diverges() && manner_of(now) == manner_of(example.verdict);
  };
  if (!backend_.empty() || bug.kind == Kind::Hang) return true;
  if (!bug.fails_on.contains(path)) bug.fails_on[path] = std::ranges::any_of(bug.examples, fails);
  return bug.fails_on.at(path);
}

void KnownBugs::save_hits(const std::string& run) {
  std::map<std::string, int64_t> hits;
  for (auto& [id, bug] : bugs_) {
    if (bug.unsaved_hits > 0) hits[id] = std::exchange(bug.unsaved_hits, 0);
  }
  if (!hits.empty()) corpus_.add_hits(run, hits);
  for (const auto& [id, count] : hits) {
    if (!build_.baseline.empty()) corpus_.set_standing(run, id, bugs_.at(id).standing);
  }
}

KnownBugs::Place KnownBugs::place_of(const std::string& signature, Standing standing) {
  // A finding's standing changes as the baseline moves on, and its signature does not.
  std::string vacant;
  for (Standing stored : {Standing::Regression, Standing::Unknown, Standing::Old}) {
    std::string name = with_standing(signature, stored);
    for (; signatures_.contains(name); name += ", again") {
      KnownBug& bug = bugs_.at(signatures_.at(name));
      if (bug.is_fixed || can_explain(bug, standing)) return {name, &bug};
    }
    if (stored == standing) vacant = name;
  }
  return {vacant};
}

KnownBug* KnownBugs::with_program(const std::string& text) {
  for (auto& [id, bug] : bugs_) {
    if (!bug.is_fixed && to_text(bug.smallest) == text) return &bug;
  }
  return nullptr;
}

KnownBug* KnownBugs::cured_with(const Program& program, const Verdict& verdict) {
  if (verdict.standing == Standing::Old) return nullptr;
  for (auto& [id, bug] : bugs_) {
    if (bug.is_fixed || !bug.is_of_this_build) continue;
    if (!bug.is_a_change) bug.is_a_change = target_.undoing_cures(bug.blame, bug.smallest, bug.kind);
    if (*bug.is_a_change && target_.undoing_cures(bug.blame, program, verdict.kind) &&
        can_explain(bug, verdict.standing))
      return &bug;
  }
  return nullptr;
}

KnownBug* KnownBugs::twin_of(const Program& program, const Traits& traits, const Verdict& verdict) {
  const auto is_twin = [&, ops = count_ops(program), manner = manner_of(verdict)](const Example& example) {
    return example.traits == traits && ops <= count_ops(example.program) &&
           manner_of(example.verdict) == manner;
  };
  for (auto& [id, bug] : bugs_) {
    if (std::ranges::any_of(bug.examples, is_twin) && can_explain(bug, verdict.standing) &&
        fails_on_path_of(bug, program))
      return &bug;
  }
  return nullptr;
}

std::vector<KnownBugs::Match> KnownBugs::matches(const Traits& traits, const Verdict& verdict) {
  std::vector<Match> found;
  for (auto& [id, bug] : bugs_) {
    for (const Example& example : bug.examples) {
      if (!bug.is_fixed && !example.traits.statements.empty() &&
          manner_of(example.verdict) == manner_of(verdict) &&
          std::ranges::includes(traits.statements, example.traits.statements))
        found.push_back({&bug, example.traits});
    }
  }
  std::ranges::stable_sort(found, std::greater(), [](const Match& match) { return match.bug->hits; });
  return found;
}

}  // namespace diverge
