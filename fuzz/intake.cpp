#include "fuzz/intake.h"

#include <algorithm>
#include <utility>

#include "engine/ir/text_format.h"
#include "fuzz/signature.h"

namespace diverge {
namespace {

// A repro of this size is short enough to stop at.
constexpr int kSmallOps = 4;
constexpr int kMaxRetries = 8;
constexpr size_t kMaxWaiting = 64;
// After this many candidates with one symptom have passed when run alone, the search is what causes it.
constexpr int kMaxUnreproduced = 3;
// The share of a run that may go to missing and data-dependent errors.
constexpr double kMinorShare = 0.05;
// Once a bug of the engine has been hit this often, only every such hit is checked.
constexpr int64_t kTrustedHits = 16;
// Each costs a run.
constexpr int kMaxRemovals = 3;

bool is_minor(Kind kind) { return kind == Kind::MissingError || kind == Kind::DataDependent; }

// What an investigation may spend. A run costs under a millisecond on the engine, and most of a second on
// PyTorch.
struct Allowance {
  int candidates;
  int confirmations;
  double typical_seconds;     // until there are measurements
  double concluding_seconds;  // to confirm and blame
};

Allowance allowance(const Build& build, Kind kind) {
  if (kind == Kind::Hang) return {6, 1, 60, 60};
  if (build.target == "native") return {3000, 2, 0.2, 0.1};
  if (is_minor(kind)) return {50, 1, 20, 4};
  return is_silent(kind) ? Allowance{200, 2, 20, 8} : Allowance{120, 1, 20, 6};
}

}  // namespace

Intake::Intake(Corpus& corpus, Target& target, IntakeOptions options, IntakeHooks hooks)
    : corpus_(corpus),
      target_(target),
      build_(target.build()),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      known_(corpus, target) {
  known_.reload();
  for (const auto& [id, bug] : known_.all()) hooks_.on_known(bug.smallest);
}

void Intake::resume() {
  if (!options_.minimize) return;
  for (const Finding& finding : corpus_.findings()) {
    const Occurrence& best = finding.best;
    if (best.minimized || best.build.id != build_.id || !finding.needs_attention()) continue;
    if (waiting_.size() == kMaxWaiting) break;
    try {
      waiting_.push_back({parse_program(best.program), best.verdict, finding.id});
    } catch (const BadInput&) {
      // Its program uses something that this release lacks. `replay` reports that.
    }
  }
}

void Intake::offer(Candidate candidate) {
  if (symptom_identifies(build_, candidate.verdict)) {
    const std::string signature = symptom_signature(build_, candidate.verdict);
    if (count_hit(known_.with_signature(signature))) return;
    // Of the candidates that wait with one symptom, only the smallest is of use.
    for (Candidate& other : waiting_) {
      if (symptom_signature(build_, other.verdict) != signature) continue;
      if (count_ops(candidate.program) < count_ops(other.program)) other = std::move(candidate);
      return;
    }
  }
  if (!options_.minimize || (waiting_.size() >= kMaxWaiting && is_minor(candidate.verdict.kind))) {
    return store_raw(candidate);
  }
  waiting_.push_back(std::move(candidate));
}

void Intake::work(bool all) {
  while (!waiting_.empty()) {
    const auto next = std::min_element(waiting_.begin(), waiting_.end(), [](const auto& a, const auto& b) {
      return a.verdict.kind < b.verdict.kind;
    });
    const double start = clock_seconds();
    const bool minor = is_minor(next->verdict.kind) && build_.target != "native";
    if (minor && !all && minor_seconds_ > kMinorShare * (start - started_)) return;
    // It stays in the queue meanwhile, so that `finish` stores the best so far after an interruption.
    if (!recognize(*next)) investigate(*next);
    waiting_.erase(next);
    if (minor) minor_seconds_ += clock_seconds() - start;
  }
}

bool Intake::count_hit(KnownBug* bug) {
  if (!bug) return false;
  // The minimizer can get stuck, and another start often gets further.
  const int retries = build_.target == "native" ? kMaxRetries : 1;
  if (options_.minimize && bug->ops > kSmallOps && bug->retries < retries && !is_minor(bug->kind))
    return false;
  ++bug->hits;
  ++bug->unsaved_hits;
  hooks_.on_known(bug->smallest);
  return true;
}

bool Intake::recognize(Candidate& candidate) {
  if (!candidate.origin.empty()) return false;
  if (!symptom_identifies(build_, candidate.verdict)) {
    hooks_.on_run({&candidate.program, 1});
    if (build_.target == "native") return recognize_by_pass(candidate);
    known_.reload();
    return recognize_by_removal(candidate);
  }
  const std::string signature = symptom_signature(build_, candidate.verdict);
  if (unreproduced_[signature] >= kMaxUnreproduced || !hooks_.claim(signature)) return true;
  known_.reload();
  return count_hit(known_.with_signature(signature));
}

bool Intake::recognize_by_pass(const Candidate& candidate) {
  if (const auto values = target_.inspect(candidate.program)) {
    const auto matches =
        known_.matches(describe_statements(candidate.program, *values), candidate.verdict.kind);
    const int64_t hits = matches.empty() ? 0 : matches.front().bug->hits;
    if (hits > kTrustedHits && hits % kTrustedHits != 0) return count_hit(matches.front().bug);
  }
  const Blame blame = target_.blame(candidate.program, candidate.verdict);
  const std::string signature = blame_signature(build_, candidate.verdict, blame, candidate.program);
  if (!known_.with_signature(signature)) known_.reload();
  return count_hit(known_.with_signature(signature));
}

// If the program still diverges without a known pattern, the candidate goes on without it, so that the
// minimizer cannot slide into the known bug.
bool Intake::recognize_by_removal(Candidate& candidate) {
  std::set<std::string> tried;
  while (tried.size() < kMaxRemovals) {
    const auto values = target_.inspect(candidate.program);
    if (!values) return false;
    auto matches = known_.matches(describe_statements(candidate.program, *values), candidate.verdict.kind);
    std::erase_if(matches,
                  [&](const KnownBugs::Match& match) { return tried.contains(match.pattern->front()); });
    if (matches.empty()) return false;
    const auto [bug, pattern] = matches.front();
    tried.insert(pattern->front());
    std::optional<Program> rest = take_out(candidate.program, *values, pattern->front());
    if (!rest) continue;
    const Verdict verdict = target_.search({&*rest, 1}).front().verdict;
    if (verdict.outcome == Outcome::Agree) return count_hit(bug);
    if (verdict.diverges() && same_sort(verdict, candidate.verdict)) candidate = {std::move(*rest), verdict};
  }
  return false;
}

// Runs the candidate alone, and takes that verdict for it.
bool Intake::reproduce(Candidate& candidate) {
  Verdict alone = target_.confirm(candidate.program);
  if (!alone.diverges()) {
    // A failure that the search repeats comes from its shortcuts; one that it does not may be flaky.
    const bool fatal = candidate.verdict.kind == Kind::Crash || candidate.verdict.kind == Kind::Hang;
    if (fatal || !target_.search({&candidate.program, 1}).front().verdict.diverges()) {
      alone = target_.confirm(candidate.program);
    }
  }
  if (!alone.diverges()) {
    ++unreproduced_[symptom_signature(build_, candidate.verdict)];
    hooks_.on_dropped();
    return false;
  }
  const bool changed = !same_sort(alone, candidate.verdict) || alone.symptom != candidate.verdict.symptom;
  if (changed) ++unreproduced_[symptom_signature(build_, candidate.verdict)];
  candidate.verdict = std::move(alone);
  return !changed || !recognize(candidate);
}

void Intake::investigate(Candidate& candidate) {
  const double start = clock_seconds();
  hooks_.on_run({&candidate.program, 1});
  if (!reproduce(candidate)) return;

  const Allowance allowed = allowance(build_, candidate.verdict.kind);
  const bool by_pattern = build_.target != "native" && !symptom_identifies(build_, candidate.verdict);
  KnownBug* twin = nullptr;
  ShrinkOptions options{.budget = allowed.candidates,
                        .deadline = options_.deadline - allowed.concluding_seconds,
                        .on_run = hooks_.on_run};
  options.on_progress = [&](const Program& program) {
    twin = by_pattern ? known_.resembling(program, candidate.verdict.kind) : nullptr;
    if (twin && twin->ops > kSmallOps && twin->retries == 0) twin = nullptr;
    return !twin;
  };

  Reduction reduction = shrink(target_, candidate.program, candidate.verdict, options, allowed.confirmations);
  candidate.program = std::move(reduction.program);
  if (count_hit(twin)) {
    known_.learn(*twin, candidate.program);
    if (!candidate.origin.empty()) corpus_.join(twin->id, candidate.origin);
  } else if (reduction.confirmation.attempts == 0 ||
             (!reduction.finished && count_ops(candidate.program) > kSmallOps)) {
    store_raw(candidate);
  } else if (reduction.confirmation.failures == 0) {
    hooks_.on_dropped();
  } else {
    conclude(candidate, reduction.confirmation);
    seconds_ += clock_seconds() - start;
    ++investigated_;
  }
}

void Intake::conclude(const Candidate& candidate, const Confirmation& confirmation) {
  Occurrence occurrence = occurrence_of(candidate.program, confirmation.verdict, build_);
  occurrence.minimized = true;
  occurrence.attempts = confirmation.attempts;
  occurrence.failures = confirmation.failures;
  hooks_.on_run({&candidate.program, 1});
  occurrence.blame = target_.blame(candidate.program, occurrence.verdict);

  const std::string signature =
      symptom_identifies(build_, occurrence.verdict)
          ? symptom_signature(build_, occurrence.verdict)
          : blame_signature(build_, occurrence.verdict, occurrence.blame, candidate.program);
  known_.reload();
  KnownBug* bug = known_.with_signature(signature);
  // One broken pass of the engine has many symptoms.
  if (!bug && build_.target == "native") bug = known_.in_stage(occurrence.blame.stage);
  if (bug) ++bug->retries;
  const std::string id =
      corpus_.add_occurrence(options_.run, signature, occurrence, bug ? bug->id : candidate.origin);
  if (!candidate.origin.empty()) corpus_.join(id, candidate.origin);
  hooks_.on_stored();
  known_.reload();
  if (KnownBug* stored = known_.with_signature(signature)) known_.learn(*stored, candidate.program);
}

void Intake::store_raw(const Candidate& candidate) {
  const Occurrence occurrence = occurrence_of(candidate.program, candidate.verdict, build_);
  const std::string signature =
      symptom_identifies(build_, candidate.verdict)
          ? symptom_signature(build_, candidate.verdict)
          : provisional_signature(build_, candidate.verdict, options_.minimize ? occurrence.program : "");
  if (!candidate.origin.empty()) return;
  RawHits& raw = raw_[signature];
  if (raw.stored == Corpus::kMaxOccurrences) {
    ++raw.unsaved;
    return;
  }
  raw.id = corpus_.add_occurrence(options_.run, signature, occurrence);
  ++raw.stored;
  hooks_.on_stored();
}

void Intake::save_hits() {
  known_.save_hits(options_.run);
  std::map<std::string, int64_t> hits;
  for (auto& [signature, raw] : raw_) {
    if (raw.unsaved > 0) hits[raw.id] = std::exchange(raw.unsaved, 0);
  }
  if (!hits.empty()) corpus_.add_hits(options_.run, hits);
}

void Intake::finish() {
  for (const Candidate& candidate : std::exchange(waiting_, {})) store_raw(candidate);
  save_hits();
}

double Intake::seconds_per_candidate() const {
  if (!options_.minimize) return 0;
  return (seconds_ + allowance(build_, Kind::WrongValue).typical_seconds) / (investigated_ + 1);
}

}  // namespace diverge
