#include "fuzz/triage/recognize.h"

#include "fuzz/triage/isolate.h"
#include "fuzz/triage/signature.h"
#include "oracles/likeness.h"

namespace diverge {
namespace {

// Each costs two runs.
constexpr size_t kMostTrials = 3;

// That the divergence goes with the ops is not enough: a new bug that only needs their result goes too.
KnownBug* by_isolation(Candidate& candidate, KnownBugs& known, Target& target) {
  while (candidate.trials < kMostTrials) {
    const auto values = target.inspect(candidate.program);
    if (!values) return nullptr;
    std::optional<Program> part;
    KnownBugs::Match match{};
    for (const KnownBugs::Match& next :
         known.matches(traits_of(candidate.program, *values), candidate.verdict)) {
      if (!candidate.ruled_out.insert(next.traits).second) continue;
      part = strip_to(next.traits, target, candidate.program, *values, candidate.verdict);
      match = next;
      if (part && known.can_explain(*match.bug, candidate.verdict.standing) &&
          known.fails_on_path_of(*match.bug, *part))
        break;
      part.reset();
    }
    if (!part) return nullptr;

    ++candidate.trials;
    const std::string key = rarest(match.traits.statements);
    std::vector<Program> halves = {
        std::move(*part),
        take_out(candidate.program, *values, [&](const auto& statement) { return statement == key; })};
    const std::vector<Run> runs = target.search(halves);
    const Verdict& alone = runs[0].verdict;
    const Verdict& rest = runs[1].verdict;
    const Standing standing = candidate.verdict.standing;
    if (!alone.diverges() || manner_of(alone) != manner_of(candidate.verdict) || alone.standing != standing)
      continue;
    // With no op left there is no graph, and so nothing that could be wrong.
    if (rest.outcome == Outcome::Agree || count_ops(halves[1]) == 0) return match.bug;
    if (!rest.diverges()) continue;
    if (rest.standing == Standing::Old && standing == Standing::Regression) return match.bug;
    candidate.program = std::move(halves[1]);
    candidate.verdict = rest;
    if (target.symptom_identifies(rest)) return recognize(candidate, known, target);
  }
  return nullptr;
}

}  // namespace

KnownBug* recognize(Candidate& candidate, KnownBugs& known, Target& target) {
  if (KnownBug* bug = known.cured_with(candidate.program, candidate.verdict)) return bug;
  if (target.symptom_identifies(candidate.verdict))
    return known.place_of(symptom_signature(target.build(), candidate.verdict), candidate.verdict.standing)
        .live_bug();
  // Where minimizing is cheap, it is the better evidence.
  return target.profile().runs_are_cheap ? nullptr : by_isolation(candidate, known, target);
}

}  // namespace diverge
