#include "fuzz/investigate.h"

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
  for (const Program& candidate : candidates) {
    const Verdict seen = target.confirm(candidate);
    results.push_back(seen.diverges() && same_sort(seen, verdict) && seen.symptom == verdict.symptom);
  }
  return results;
}

Reduction shrink_and_confirm(Target& target, const Program& program, const Verdict& verdict,
                             const ShrinkOptions& options, int confirmations, bool alone) {
  Reduction result;
  bool abandoned = false;
  const Predicate searching = same_bug(target, verdict);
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
  try {
    if (!abandoned) result.confirmation = confirm_repeatedly(target, result.program, confirmations);
  } catch (const Interrupted&) {
    result.finished = false;
  }
  return result;
}

}  // namespace

bool same_sort(const Verdict& a, const Verdict& b) {
  return a.kind == b.kind || (is_silent(a.kind) && is_silent(b.kind));
}

Confirmation confirm_repeatedly(Target& target, const Program& program, int attempts) {
  Confirmation result;
  while (result.attempts < attempts) {
    Verdict verdict = target.confirm(program);
    ++result.attempts;
    result.failures += verdict.diverges();
    if (!result.verdict.diverges()) result.verdict = std::move(verdict);
    if (result.failures != 0 && result.failures != result.attempts)
      attempts = std::max(attempts, kAttemptsForRate);
  }
  return result;
}

Reduction shrink(Target& target, const Program& program, const Verdict& verdict, const ShrinkOptions& options,
                 int confirmations) {
  Reduction quick = shrink_and_confirm(target, program, verdict, options, confirmations, false);
  const bool hidden = quick.finished && to_text(quick.program) == to_text(program) &&
                      !same_bug(target, verdict).holds({&program, 1}).front();
  const bool lost = quick.confirmation.attempts > 0 && quick.confirmation.failures == 0;
  return hidden || lost ? shrink_and_confirm(target, program, verdict, options, confirmations, true) : quick;
}

Occurrence occurrence_of(const Program& program, const Verdict& verdict, const Build& build) {
  return {.program = to_text(program), .ops = count_ops(program), .verdict = verdict, .build = build};
}

}  // namespace diverge
