#include "fuzz/known_bugs.h"

#include <algorithm>
#include <utility>

#include "engine/ir/text_format.h"
#include "fuzz/signature.h"

namespace diverge {
namespace {

// Whether the bug could be behind the divergence. A wrong forward result can spoil a gradient, but not the
// other way round. Wrong aliasing needs only the commonest ops, whose removal would cure many other bugs too.
bool could_cause(const KnownBug& bug, const Verdict& seen) {
  if (bug.aspect == Aspect::Aliasing) return seen.aspect == Aspect::Aliasing;
  return bug.kind == seen.kind ||
         (is_silent(bug.kind) && is_silent(seen.kind) && bug.kind != Kind::WrongGrad);
}

}  // namespace

void KnownBugs::reload() {
  for (const Finding& finding : corpus_.findings()) {
    if (finding.best.build.target != build_.target) continue;
    if (finding.state == State::Fixed || !finding.best.minimized) continue;
    try {
      load(finding);
    } catch (const BadInput&) {
      // Its program uses something that this release lacks, so no generated one can match it.
    }
  }
}

void KnownBugs::load(const Finding& finding) {
  if (!bugs_.contains(finding.id) || !loaded_.contains(finding.best.id)) {
    Program smallest = parse_program(finding.best.program);
    KnownBug& bug = bugs_[finding.id];
    bug.id = finding.id;
    bug.kind = finding.kind();
    bug.aspect = finding.best.verdict.aspect;
    bug.stage = finding.best.blame.stage;
    bug.smallest = std::move(smallest);
    bug.ops = finding.best.ops;
    for (const Occurrence& occurrence : corpus_.occurrences(finding.id)) {
      const bool is_new = loaded_.insert(occurrence.id).second;
      if (is_new && occurrence.minimized && !symptom_identifies(build_, occurrence.verdict)) {
        learn(bug, parse_program(occurrence.program), occurrence.verdict);
      }
    }
  }
  for (const Alias& alias : finding.aliases) signatures_[alias.signature] = finding.id;
}

void KnownBugs::learn(KnownBug& bug, const Program& program, const Verdict& verdict) {
  if (build_.is_native()) return;  // its bugs are recognized by their pass
  bug.essences.insert(essence(program, verdict));
  if (const auto values = target_.inspect(program)) bug.patterns.insert(pattern_of(program, *values));
}

void KnownBugs::save_hits(const std::string& run) {
  std::map<std::string, int64_t> hits;
  for (auto& [id, bug] : bugs_) {
    if (bug.unsaved_hits > 0) hits[id] = std::exchange(bug.unsaved_hits, 0);
  }
  if (!hits.empty()) corpus_.add_hits(run, hits);
}

KnownBug* KnownBugs::with_signature(const std::string& signature) {
  const auto found = signatures_.find(signature);
  return found == signatures_.end() ? nullptr : &bugs_.at(found->second);
}

KnownBug* KnownBugs::in_stage(const std::string& stage) {
  for (auto& [id, bug] : bugs_) {
    if (!stage.empty() && bug.stage == stage) return &bug;
  }
  return nullptr;
}

KnownBug* KnownBugs::with_program(const std::string& text) {
  for (auto& [id, bug] : bugs_) {
    if (to_text(bug.smallest) == text) return &bug;
  }
  return nullptr;
}

KnownBug* KnownBugs::resembling(const Program& program, const Verdict& verdict) {
  const int ops = count_ops(program);
  const std::string essential = essence(program, verdict);
  for (auto& [id, bug] : bugs_) {
    if (could_cause(bug, verdict) && ops <= bug.ops + 1 && bug.essences.contains(essential)) return &bug;
  }
  return nullptr;
}

std::vector<KnownBugs::Match> KnownBugs::matches(const std::vector<std::string>& statements,
                                                 const Verdict& verdict) {
  std::vector<Match> found;
  for (auto& [id, bug] : bugs_) {
    if (!could_cause(bug, verdict)) continue;
    for (const Pattern& pattern : bug.patterns) {
      if (contains(statements, pattern)) found.push_back({&bug, &pattern});
    }
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Match& a, const Match& b) { return a.bug->hits > b.bug->hits; });
  return found;
}

}  // namespace diverge
