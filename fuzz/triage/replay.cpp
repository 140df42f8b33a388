#include "fuzz/triage/replay.h"

#include <algorithm>
#include <array>

#include <filesystem>
#include "engine/ir/text_format.h"
#include "fuzz/triage/bisection.h"
#include "fuzz/triage/intake.h"
#include "fuzz/triage/investigate.h"
#include "fuzz/triage/signature.h"
#include "oracles/likeness.h"

namespace diverge {
namespace {

// To call a flaky finding fixed takes more runs that pass.
constexpr int kFlakyAttempts = 8;

// Empty if there is none.
std::string obstacle(Target& target, const Finding& finding) {
  const Build build = target.build();
  const Build& found_on = finding.best.build;
  if (found_on.target != build.target) return fmt::format("it was found with --target {}", found_on.target);
  if (found_on.device != build.device) return fmt::format("it was found with --device {}", found_on.device);
  const std::string backend = parse_program(finding.best.program, finding.id).options.backend;
  const std::vector<std::string> backends = target.backends();
  if (!backend.empty() && std::find(backends.begin(), backends.end(), backend) == backends.end()) {
    return fmt::format("this target lacks the backend '{}'; is a package or --preload missing?", backend);
  }
  return "";
}

// Why the program's passing would say nothing about the finding. Empty if it would.
std::string doubt(Target& target, const Occurrence& occurrence, const Program& program,
                  const std::string& forced) {
  const std::string own =
      program.options.backend.empty() ? target.backends().front() : program.options.backend;
  if (!forced.empty() && forced != own)
    return fmt::format("it passes with --backend {}, but was found with {}", forced, own);
  const auto file_name = [](const std::string& module) { return std::filesystem::path(module).filename(); };
  const std::vector<std::string> preloaded = target.build().preload;
  for (const std::string& module : occurrence.build.preload) {
    if (std::ranges::count(preloaded, file_name(module), file_name) == 0)
      return fmt::format("it passes, but was found with --preload {}", module);
  }
  return "";
}

// Whether two errors have the same words, or the same type and place.
bool has_drifted(const Verdict& before, const Verdict& now) {
  const auto parts = [](const std::string& symptom) {
    const size_t at = std::min(symptom.rfind(" @ "), symptom.size());
    return std::pair(symptom.substr(0, at), symptom.substr(0, symptom.find(':')) + symptom.substr(at));
  };
  const auto [old_words, old_place] = parts(before.symptom);
  const auto [new_words, new_place] = parts(now.symptom);
  return before.kind == now.kind && (old_words == new_words || old_place == new_place);
}

class Replayer {
 public:
  Replayer(Corpus& corpus, Target& target, const RunRecord& run, const std::string& backend)
      : corpus_(corpus), target_(target), run_(run), backend_(backend) {}

  // Throws BadInput for a finding that has to stay as it was.
  Replayed replay(const Finding& finding) {
    if (const std::string reason = obstacle(target_, finding); !reason.empty()) throw BadInput(reason);
    std::map<std::string, bool> failed;
    Confirmation result;
    std::string unproven;  // why the passes so far are no fix
    for (const Occurrence& occurrence : corpus_.occurrences(finding.id)) {
      // A program that was never minimized may hold other bugs too.
      if (failed.contains(occurrence.id) || (finding.best.minimized && !occurrence.minimized)) continue;
      const Program program = parse_program(occurrence.program, finding.id);
      const bool build_is_broken = is_broken(program.options.backend);
      result = run(occurrence, program, failed.empty());
      if (result.failures > 0 && is_the_finding(finding, occurrence, result, build_is_broken)) {
        failed[occurrence.id] = true;
        unproven.clear();
        if (result.verdict.standing == Standing::Regression)
          add_hunks(finding, occurrence, program, result.verdict);
        break;
      }
      failed[occurrence.id] = false;
      if (unproven.empty()) unproven = why_no_fix(occurrence, program, result.verdict);
    }
    if (!unproven.empty()) throw BadInput(unproven);
    corpus_.add_replay(run_.id, finding.id, failed);
    corpus_.set_standing(run_.id, finding.id, result.verdict.standing);

    ReplayStatus status = result.failures < result.attempts ? ReplayStatus::Flaky : ReplayStatus::Failing;
    if (finding.state == State::Fixed) status = ReplayStatus::Regressed;
    if (result.failures == 0) status = ReplayStatus::Fixed;
    return {corpus_.finding(finding.id), status, result.verdict,
            result.failures == 0 && fails_on_baseline(finding)};
  }

  // Makes findings of the programs that failed in a new way.
  void investigate_the_rest() {
    if (strangers_.empty()) return;
    Intake intake(corpus_, target_, {.run = run_.id, .backend = backend_, .owes_old_bugs = true}, {});
    for (Candidate& candidate : strangers_) intake.offer(std::move(candidate));
    intake.work(true);
    intake.finish();
  }

 private:
  bool fails_on_baseline(const Finding& finding) {
    const std::optional<Verdict> there =
        target_.confirm_on_baseline(parse_program(finding.best.program, finding.id));
    return there && same_sort(*there, finding.best.verdict);
  }

  void add_hunks(const Finding& finding, Occurrence occurrence, const Program& program,
                 const Verdict& verdict) {
    if (!occurrence.blame.hunks.empty() || target_.change().empty()) return;
    occurrence.blame = target_.blame(program, verdict);
    occurrence.build = run_.build;
    corpus_.add_occurrence(run_.id, finding.aliases.front().signature, occurrence);
  }

  bool is_broken(const std::string& backend) {
    if (!broken_.contains(backend))
      broken_[backend] = target_.self_test(Route::Alone, backend).broken.has_value();
    return broken_[backend];
  }

  Confirmation run(const Occurrence& occurrence, const Program& program, bool is_first) {
    Confirmation result = confirm_repeatedly(target_, program, occurrence.flaky() ? kFlakyAttempts : 1);
    // A pass is news, and so worth a second look.
    if (result.failures == 0 && !occurrence.passes_now && is_first) {
      if (Verdict again = target_.confirm(program); again.diverges()) {
        result = confirm_repeatedly(target_, program, kFlakyAttempts);
        result = {std::move(again), result.attempts + 2, result.failures + 1};
        doubt_flaky_regression(target_, program, result.verdict);
      }
    }
    return result;
  }

  // On a build that fails even the canary, any error would look like a drift.
  bool is_the_finding(const Finding& finding, Occurrence occurrence, const Confirmation& now,
                      bool build_is_broken) {
    const Verdict& verdict = now.verdict;
    if (is_silent(verdict.kind) || is_fatal(verdict.kind)) return same_sort(verdict, occurrence.verdict);
    const std::string signature = symptom_signature(run_.build, verdict);
    if (same_symptom(verdict, occurrence.verdict) ||
        std::ranges::count(finding.aliases, signature, &Alias::signature) > 0)
      return true;
    if (build_is_broken || !has_drifted(occurrence.verdict, verdict)) return false;
    occurrence.verdict = verdict;
    occurrence.build = run_.build;
    occurrence.attempts = now.attempts;
    occurrence.failures = now.failures;
    corpus_.add_occurrence(run_.id, signature, occurrence, finding.id);
    return true;
  }

  std::string why_no_fix(const Occurrence& occurrence, const Program& program, const Verdict& verdict) {
    if (verdict.diverges()) {
      strangers_.push_back({program, verdict});
      return fmt::format("it now fails in another way, which is a finding of its own: {}", verdict.title);
    }
    if (health_of(verdict, occurrence.verdict) != Health::Good)
      return fmt::format("{}: {}", kCannotJudge, verdict.reason);
    return doubt(target_, occurrence, program, backend_);
  }

  Corpus& corpus_;
  Target& target_;
  const RunRecord& run_;
  const std::string& backend_;
  std::map<std::string, bool> broken_;  // by backend
  std::vector<Candidate> strangers_;
};

}  // namespace

std::string_view name(ReplayStatus status) {
  constexpr std::array<std::string_view, 4> kNames = {"failing", "fixed", "regressed", "flaky"};
  return kNames.at(static_cast<int>(status));
}

void replay(Corpus& corpus, Target& target, const std::vector<Finding>& findings,
            const std::string& command_line, const std::string& backend, const ReplayListener& listener) {
  RunRecord run = corpus.begin_run({.command = "replay", .options = command_line, .build = target.build()});
  Replayer replayer(corpus, target, run, backend);
  std::set<std::string> reported;
  const auto report = [&](const Replayed& replayed) {
    reported.insert(replayed.finding.id);
    ++run.counts.programs;
    run.counts.compared += replayed.verdict.compared;
    run.counts.diverged += replayed.status != ReplayStatus::Fixed;
    listener.on_result(replayed);
  };
  for (const Finding& finding : findings) {
    try {
      report(replayer.replay(finding));
    } catch (const BadInput& error) {
      listener.on_skipped(finding, error.what());
    }
  }
  replayer.investigate_the_rest();
  for (const Finding& finding : corpus.findings_of(run.id)) {
    Verdict verdict = finding.best.verdict;
    verdict.standing = finding.standing;
    if (!reported.contains(finding.id)) report({finding, ReplayStatus::Failing, verdict});
  }
  run.cpu_seconds = cpu_seconds();
  corpus.update_run(run);
}

}  // namespace diverge
