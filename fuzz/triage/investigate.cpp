#include "fuzz/triage/investigate.h"

#include "engine/ir/edit.h"
#include "engine/ir/text_format.h"
#include "oracles/minimize/minimize.h"

namespace diverge {
namespace {

constexpr int kAttemptsForRate = 5;
// Roughly, in runs while searching.
constexpr int kCostOfRunningAlone = 4;

std::vector<bool> each_fails_alone(Target& target, std::span<const Program> candidates,
                                   const Verdict& verdict) {
  std::vector<bool> results;
  for (const Program& candidate : candidates)
    results.push_back(same_failure(target.confirm(candidate), verdict));
  return results;
}

Predicate on_backend(const Predicate& whole, const std::string& backend) {
  Predicate fixed = whole;
  fixed.batch_size = 1;  // there is no run of the C++ compiler to share
  fixed.holds = [whole, backend](std::span<const Program> candidates) {
    std::vector<Program> moved(candidates.begin(), candidates.end());
    for (Program& candidate : moved) candidate.options.backend = backend;
    return whole.holds(moved);
  };
  return fixed;
}

// How a minimizer's candidates are run.
enum class Means : uint8_t { Cheapest, AsNamed, Alone };

// A compiler's early stages are cheaper, and answer the question for a bug that lies in them. So is a backend
// that the program names, which is therefore the last thing to go.
std::string cheapest_backend(Target& target, const Program& program, const Verdict& verdict) {
  const Profile& profile = target.profile();
  const std::string& named = program.options.backend;
  if (profile.early_backend.empty() || (!named.empty() && named != profile.quick_backend)) return named;
  const auto fails_on = [&](const std::string& backend) {
    return std::ranges::count(target.backends(), backend) > 0 &&
           on_backend(same_bug(target, verdict), backend).holds({&program, 1}).front();
  };
  if (fails_on(profile.early_backend)) return profile.early_backend;
  return named.empty() && fails_on(profile.quick_backend) ? profile.quick_backend : named;
}

Reduction shrink_and_confirm(Target& target, const Program& program, const Verdict& verdict,
                             const ShrinkOptions& options, int confirmations, Means means) {
  Reduction result;
  bool abandoned = false;
  const bool alone = means == Means::Alone;
  const bool held_backend = !alone && options.backend.empty() && !target.profile().early_backend.empty();
  const std::string backend = held_backend && means == Means::Cheapest
                                  ? cheapest_backend(target, program, verdict)
                                  : program.options.backend;
  result.was_moved = backend != program.options.backend;
  const Predicate searching = held_backend && !backend.empty()
                                  ? on_backend(same_bug(target, verdict), backend)
                                  : same_bug(target, verdict);
  Predicate predicate = searching;
  if (alone) predicate.batch_size = 1;
  predicate.holds = [&](std::span<const Program> candidates) {
    result.finished = false;
    if (clock_seconds() > options.deadline || stop_signal() != 0) throw Interrupted();
    options.on_run(candidates);
    std::vector<bool> holds =
        alone ? each_fails_alone(target, candidates, verdict) : searching.holds(candidates);
    result.finished = true;
    return holds;
  };
  const auto on_progress = [&](const Program& smaller) {
    abandoned = !options.on_progress(smaller);
    return !abandoned;
  };
  const int budget = alone ? options.budget / kCostOfRunningAlone + 1 : options.budget;
  result.program = minimize(program, predicate, {.budget = budget, .on_progress = on_progress});
  const Program plainer = result.program;
  if (held_backend) result.program.options.backend = program.options.backend;
  if (!options.backend.empty()) result.program.options.backend = options.backend;
  try {
    if (held_backend && !abandoned && result.finished && plainer.options.backend != program.options.backend &&
        same_bug(target, verdict).holds({&plainer, 1}).front())
      result.program = plainer;
    const bool is_confirmed =
        options.has_failed_alone && confirmations == 1 && to_text(result.program) == to_text(program);
    if (!abandoned)
      result.confirmation = is_confirmed ? Confirmation{verdict, 1, 1}
                                         : confirm_repeatedly(target, result.program, confirmations);
  } catch (const Interrupted&) {
    result.finished = false;
  }
  return result;
}

}  // namespace

void doubt_flaky_regression(Target& target, const Program& program, Verdict& verdict) {
  constexpr int kAttempts = 20;
  for (int i = 0; i < kAttempts && verdict.standing == Standing::Regression; ++i) {
    if (target.confirm_on_baseline(program).value_or(Verdict{}).diverges()) verdict.standing = Standing::Old;
  }
}

Confirmation confirm_repeatedly(Target& target, const Program& program, int attempts) {
  Confirmation result;
  while (result.attempts < attempts) {
    Verdict verdict = target.confirm(program);
    ++result.attempts;
    result.failures += verdict.diverges();
    // It is old if the baseline fails even once.
    if (verdict.standing == Standing::Old) result.verdict.standing = Standing::Old;
    if (!result.verdict.diverges()) result.verdict = std::move(verdict);
    if (result.failures != 0 && result.failures != result.attempts)
      attempts = std::max(attempts, kAttemptsForRate);
  }
  if (result.failures < result.attempts) doubt_flaky_regression(target, program, result.verdict);
  return result;
}

Reduction shrink(Target& target, const Program& program, const Verdict& verdict, const ShrinkOptions& options,
                 int confirmations) {
  Reduction quick = shrink_and_confirm(target, program, verdict, options, confirmations, Means::Cheapest);
  const auto is_kept = [&] {
    const Verdict& alone = quick.confirmation.verdict;
    return same_sort(alone, verdict) && alone.standing == verdict.standing;
  };
  // The cheaper backend may have had a bug of its own there.
  if (quick.was_moved && quick.confirmation.attempts > 0 && !is_kept())
    quick = shrink_and_confirm(target, program, verdict, options, confirmations, Means::AsNamed);
  // Host code can meet what earlier programs have left in a worker, and so stop failing there at any point.
  // A hang is too dear to try again for that.
  const bool may_be_stuck = quick.confirmation.attempts > 0 && verdict.kind != Kind::Hang &&
                            (has_host_code(program) || to_text(quick.program) == to_text(program));
  const bool hidden =
      quick.finished && may_be_stuck && !same_bug(target, verdict).holds({&quick.program, 1}).front();
  const bool lost = quick.confirmation.attempts > 0 && !is_kept() &&
                    each_fails_alone(target, {&program, 1}, verdict).front();
  if (!lost && !(hidden && is_kept())) return quick;
  return shrink_and_confirm(target, lost ? program : quick.program, verdict, options, confirmations,
                            Means::Alone);
}

Occurrence occurrence_of(const Program& program, const Verdict& verdict, const Build& build) {
  return {.program = to_text(program), .ops = count_ops(program), .verdict = verdict, .build = build};
}

}  // namespace diverge
