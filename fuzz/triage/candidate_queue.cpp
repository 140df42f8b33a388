#include "fuzz/triage/candidate_queue.h"

#include <algorithm>
#include "oracles/likeness.h"

namespace diverge {
namespace {

// Confirming, blaming and shrinking the inputs cost about as much as removing this many ops.
constexpr double kFixedCostInOps = 10;
// Each run that shows one has to be waited out.
constexpr double kCostOfHangs = 10;

double worth(const Verdict& verdict) {
  const double of_kind = is_minor(verdict.kind)                                   ? 0.1
                         : is_silent(verdict.kind) || verdict.kind == Kind::Crash ? 1.5
                                                                                  : 1;
  return verdict.standing == Standing::Regression ? 20 * of_kind : of_kind;
}

}  // namespace

void CandidateQueue::push(Candidate candidate) {
  candidates_.push_back(std::move(candidate));
  if (candidates_.size() <= kCapacity) return;
  candidates_.erase(
      std::max_element(candidates_.begin(), candidates_.end(),
                       [&](const auto& a, const auto& b) { return cost_per_bug(a) < cost_per_bug(b); }));
}

Candidate CandidateQueue::pop() {
  const auto position = candidates_.begin() + static_cast<int>(best());
  Candidate candidate = std::move(*position);
  candidates_.erase(position);
  return candidate;
}

Candidate* CandidateQueue::with_symptom(const Verdict& verdict) {
  for (Candidate& candidate : candidates_) {
    if (candidate.verdict.kind == verdict.kind && same_failure(candidate.verdict, verdict)) return &candidate;
  }
  return nullptr;
}

void CandidateQueue::record(const Verdict& verdict, bool was_new) {
  Yield& yield = yields_[{verdict.kind, verdict.symptom}];
  ++yield.investigated;
  yield.fruitful += was_new;
}

double CandidateQueue::cost_per_bug(const Candidate& candidate) const {
  const auto found = yields_.find({candidate.verdict.kind, candidate.verdict.symptom});
  const Yield yield = found == yields_.end() ? Yield{} : found->second;
  const double chance = (yield.fruitful + 1.0) / (yield.investigated + 1.0);
  const double per_op = candidate.verdict.kind == Kind::Hang ? kCostOfHangs : 1;
  return per_op * (count_ops(candidate.program) + kFixedCostInOps) / (chance * worth(candidate.verdict));
}

size_t CandidateQueue::best() const {
  const auto rank = [&](const Candidate& candidate) {
    return std::pair(candidate.screened, cost_per_bug(candidate));
  };
  const auto position = std::min_element(candidates_.begin(), candidates_.end(),
                                         [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  return position - candidates_.begin();
}

}  // namespace diverge
