#include "fuzz/replay.h"

#include <algorithm>
#include <array>

#include "engine/ir/text_format.h"
#include "fuzz/investigate.h"
#include "fuzz/signature.h"

namespace diverge {
namespace {

// To call a flaky finding fixed takes more runs that pass.
constexpr int kFlakyAttempts = 8;

// Empty if there is none.
std::string obstacle(Target& target, const Finding& finding) {
  const Build build = target.build();
  const Build& found_on = finding.best.build;
  if (found_on.target != build.target) {
    return found_on.target == "torch" ? "it was found on PyTorch; give --python"
                                      : "it was found on the engine";
  }
  if (found_on.device != build.device) return fmt::format("it was found with --device {}", found_on.device);
  const std::string backend = parse_program(finding.best.program, finding.id).options.backend;
  const std::vector<std::string> backends = target.backends();
  if (!backend.empty() && std::find(backends.begin(), backends.end(), backend) == backends.end()) {
    return fmt::format("this target lacks the backend '{}'; is --preload missing?", backend);
  }
  return "";
}

void note_drift(Corpus& corpus, const RunRecord& run, const Finding& finding, Occurrence occurrence,
                const Confirmation& now) {
  if (now.verdict.kind != occurrence.verdict.kind || !symptom_identifies(run.build, now.verdict)) return;
  const std::string signature = symptom_signature(run.build, now.verdict);
  const auto is_it = [&](const Alias& alias) { return alias.signature == signature; };
  if (std::any_of(finding.aliases.begin(), finding.aliases.end(), is_it)) return;
  occurrence.verdict = now.verdict;
  occurrence.build = run.build;
  occurrence.attempts = now.attempts;
  occurrence.failures = now.failures;

  corpus.add_occurrence(run.id, signature, occurrence, finding.id);
}

Replayed replay_one(Corpus& corpus, Target& target, const RunRecord& run, const Finding& finding) {
  std::map<std::string, bool> failed;
  Confirmation result;
  for (const Occurrence& occurrence : corpus.occurrences(finding.id)) {
    // A program that was never minimized may hold other bugs too.
    if (failed.contains(occurrence.id) || (finding.best.minimized && !occurrence.minimized)) continue;
    const Program program = parse_program(occurrence.program, finding.id);
    result = confirm_repeatedly(target, program, occurrence.flaky() ? kFlakyAttempts : 1);
    // A pass is news, and so worth a second look.
    if (result.failures == 0 && !occurrence.passes_now && failed.empty() &&
        target.confirm(program).diverges()) {
      result = confirm_repeatedly(target, program, kFlakyAttempts);
      result.attempts += 2;
      result.failures += 1;
    }
    failed[occurrence.id] = result.failures > 0;
    if (result.failures == 0) continue;
    note_drift(corpus, run, finding, occurrence, result);
    break;
  }
  // A run that compared nothing, say for want of a C++ compiler, is no sign of a fix.
  if (result.verdict.outcome == Outcome::Inconclusive && !result.verdict.compared)
    throw BadInput("this build cannot judge it: {}", result.verdict.reason);
  corpus.add_replay(run.id, finding.id, failed);

  ReplayStatus status = result.failures < result.attempts ? ReplayStatus::Flaky : ReplayStatus::Failing;
  if (finding.state == State::Fixed) status = ReplayStatus::Regressed;
  if (result.failures == 0) status = ReplayStatus::Fixed;
  return {corpus.finding(finding.id), status, result.verdict};
}

}  // namespace

std::string_view name(ReplayStatus status) {
  constexpr std::array<std::string_view, 4> kNames = {"failing", "fixed", "regressed", "flaky"};
  return kNames.at(static_cast<int>(status));
}

void replay(Corpus& corpus, Target& target, const std::vector<Finding>& findings,
            const std::string& command_line, const ReplayListener& listener) {
  RunRecord run = corpus.begin_run({.command = "replay", .options = command_line, .build = target.build()});
  for (const Finding& finding : findings) {
    try {
      if (const std::string reason = obstacle(target, finding); !reason.empty()) {
        listener.on_skipped(finding, reason);
        continue;
      }
      const Replayed replayed = replay_one(corpus, target, run, finding);
      ++run.counts.programs;
      run.counts.compared += replayed.verdict.compared;
      run.counts.diverged += replayed.status != ReplayStatus::Fixed;
      listener.on_result(replayed);
    } catch (const BadInput& error) {
      listener.on_skipped(finding, error.what());
    }
  }
  run.cpu_seconds = cpu_seconds();
  corpus.update_run(run);
}

}  // namespace diverge
