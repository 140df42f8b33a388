#include "fuzz/intake.h"

#include <algorithm>
#include <utility>

#include "engine/ir/text_format.h"
#include "fuzz/signature.h"

namespace diverge {
namespace {

// A repro of the first size is short enough to stop at. One above the second is worth more of PyTorch's time.
constexpr int kSmallOps = 4;
constexpr int kTolerableOps = 6;
constexpr int kMaxRetries = 8;
// A job takes this many from the backlog, and so has time left to search.
constexpr int kResumed = 24;
// After this many candidates with one symptom have passed when run alone, the search is what causes it.
constexpr int kMaxUnreproduced = 3;
// The shares of a run on PyTorch that may go to investigating, and to investigating minor kinds. Searching
// for longer than it takes to fill the queue lets the queue be choosy.
constexpr double kShare = 0.65;
constexpr double kMinorShare = 0.05;
// At least one candidate in two to this power is blamed.
constexpr int kLongestStreak = 9;
// Each costs a run.
constexpr int kMaxRemovals = 3;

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
  if (build.is_native()) return {3000, 2, 0.2, 0.1};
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
  for (const std::string& text : corpus_.take_from_backlog(build_.target, kResumed)) {
    try {
      // Its verdict is found when its turn comes, on what may be another build.
      queue_.push({.program = parse_program(text), .resumes = known_.with_program(text)});
    } catch (const BadInput&) {
      // It uses something that this release lacks.
    }
  }
}

void Intake::offer(Candidate candidate) {
  if (candidate.resumes && candidate.resumes->kind != candidate.verdict.kind) candidate.resumes = nullptr;
  if (!candidate.resumes && symptom_identifies(build_, candidate.verdict)) {
    if (count_hit(known_.with_signature(symptom_signature(build_, candidate.verdict)))) return;
    // Of the candidates that wait with one symptom, only the smallest is of use.
    if (Candidate* other = queue_.with_symptom(candidate.verdict)) {
      if (count_ops(candidate.program) < count_ops(other->program)) *other = std::move(candidate);
      return;
    }
  }
  if (!options_.minimize) return store_raw(candidate);
  queue_.push(std::move(candidate));
}

bool Intake::is_due(const Candidate& candidate) const {
  if (!candidate.screened || build_.is_native()) return true;
  const double elapsed = clock_seconds() - started_;
  return seconds_ <= kShare * elapsed &&
         (!is_minor(candidate.verdict.kind) || minor_seconds_ <= kMinorShare * elapsed);
}

void Intake::work(bool all) {
  while (!queue_.empty() && (all || is_due(queue_.front()))) {
    Candidate candidate = queue_.pop();
    try {
      hooks_.on_run({&candidate.program, 1});
      if (!candidate.verdict.diverges()) {
        candidate.verdict = target_.search({&candidate.program, 1}).front().verdict;
        if (candidate.verdict.diverges()) offer(std::move(candidate));
      } else if (recognize(candidate)) {
        continue;
      } else if (!std::exchange(candidate.screened, true)) {
        queue_.push(std::move(candidate));
      } else {
        const double start = clock_seconds();
        const bool was_new = investigate(candidate);
        queue_.record(candidate.verdict, was_new);
        ++investigated_;
        seconds_ += clock_seconds() - start;
        if (is_minor(candidate.verdict.kind)) minor_seconds_ += clock_seconds() - start;
      }
    } catch (const Interrupted&) {
      queue_.push(std::move(candidate));  // by now it is the smallest program so far
      throw;
    }
  }
}

// The minimizer can get stuck, and another start often gets further.
bool Intake::deserves_retry(const KnownBug& bug) const {
  if (!options_.minimize || is_minor(bug.kind) || bug.kind == Kind::Hang) return false;
  return build_.is_native() ? bug.ops > kSmallOps && bug.retries < kMaxRetries
                            : bug.ops > kTolerableOps && bug.retries == 0;
}

bool Intake::count_hit(KnownBug* bug) {
  if (!bug || deserves_retry(*bug)) return false;
  ++bug->hits;
  ++bug->unsaved_hits;
  hooks_.on_known(bug->smallest);
  return true;
}

bool Intake::recognize(Candidate& candidate) {
  if (candidate.resumes) return false;
  if (!symptom_identifies(build_, candidate.verdict)) {
    if (build_.is_native()) return !candidate.screened && recognize_by_pass(candidate);
    known_.reload();
    return recognize_by_removal(candidate);
  }
  const std::string signature = symptom_signature(build_, candidate.verdict);
  if (unreproduced_[signature] >= kMaxUnreproduced) {
    hooks_.on_dropped();
    return true;
  }
  if (!hooks_.claim(signature)) return true;
  known_.reload();
  return count_hit(known_.with_signature(signature));
}

// Blaming costs as much as searching a hundred programs. So while a symptom keeps leading to one bug, ever
// more of its candidates are taken on trust.
bool Intake::recognize_by_pass(const Candidate& candidate) {
  Streak& streak = streaks_[symptom_signature(build_, candidate.verdict)];
  if (streak.trusted > 0) {
    --streak.trusted;
    return count_hit(streak.bug);
  }
  const Blame blame = target_.blame(candidate.program, candidate.verdict);
  const std::string signature = blame_signature(build_, candidate.verdict, blame, candidate.program);
  if (!known_.with_signature(signature)) known_.reload();
  KnownBug* bug = known_.with_signature(signature);
  streak = {bug, bug && bug == streak.bug ? streak.length + 1 : 0};
  if (streak.length > 1) streak.trusted = 1 << std::min(streak.length, kLongestStreak);
  return count_hit(bug);
}

// If the program still diverges without a known pattern, the candidate goes on without it, so that the
// minimizer cannot slide into the known bug.
bool Intake::recognize_by_removal(Candidate& candidate) {
  std::set<std::string>& tried = candidate.ruled_out;
  while (tried.size() < kMaxRemovals) {
    const auto values = target_.inspect(candidate.program);
    if (!values) return false;
    auto matches = known_.matches(describe_statements(candidate.program, *values), candidate.verdict);
    std::erase_if(matches,
                  [&](const KnownBugs::Match& match) { return tried.contains(match.pattern->front()); });
    if (matches.empty()) return false;
    const auto [bug, pattern] = matches.front();
    tried.insert(pattern->front());
    Program rest = take_out(candidate.program, *values, pattern->front());
    const Verdict verdict = target_.search({&rest, 1}).front().verdict;
    if (verdict.outcome == Outcome::Agree) return count_hit(bug);
    if (!same_sort(verdict, candidate.verdict)) continue;
    candidate.program = std::move(rest);
    candidate.verdict = verdict;
  }
  return false;
}

// Runs the candidate alone, and takes that verdict for it.
bool Intake::reproduce(Candidate& candidate) {
  Verdict alone = target_.confirm(candidate.program);
  if (!alone.diverges()) {
    // A failure that the search repeats comes from its shortcuts; one that it does not may be flaky.
    const bool fatal = is_fatal(candidate.verdict.kind);
    if (fatal || !target_.search({&candidate.program, 1}).front().verdict.diverges()) {
      alone = target_.confirm(candidate.program);
    }
  }
  if (!alone.diverges()) {
    ++unreproduced_[symptom_signature(build_, candidate.verdict)];
    hooks_.on_dropped();
    return false;
  }
  const bool changed = !same_symptom(alone, candidate.verdict);
  if (changed) ++unreproduced_[symptom_signature(build_, candidate.verdict)];
  candidate.verdict = std::move(alone);
  return !changed || !recognize(candidate);
}

bool Intake::investigate(Candidate& candidate) {
  // Running alone is dear on PyTorch, and the search is seldom wrong about a value. Its minimized program
  // still has to fail alone.
  int& unreproduced = unreproduced_[symptom_signature(build_, candidate.verdict)];
  const bool trusted =
      !build_.is_native() && is_silent(candidate.verdict.kind) && unreproduced < kMaxUnreproduced;
  if (!trusted && !reproduce(candidate)) return false;

  const Allowance allowed = allowance(build_, candidate.verdict.kind);
  const bool by_pattern = !build_.is_native() && !symptom_identifies(build_, candidate.verdict);
  KnownBug* twin = nullptr;
  ShrinkOptions options{.budget = allowed.candidates,
                        .deadline = options_.deadline - allowed.concluding_seconds,
                        .backend = options_.backend,
                        .on_run = hooks_.on_run};
  options.on_progress = [&](const Program& program) {
    twin = by_pattern ? known_.resembling(program, candidate.verdict) : nullptr;
    if (twin && (twin == candidate.resumes || deserves_retry(*twin))) twin = nullptr;
    return !twin;
  };

  Reduction reduction = shrink(target_, candidate.program, candidate.verdict, options, allowed.confirmations);
  candidate.program = std::move(reduction.program);
  if (count_hit(twin)) {
    known_.learn(*twin, candidate.program, candidate.verdict);
    return false;
  }
  if (reduction.confirmation.attempts == 0 ||
      (!reduction.finished && count_ops(candidate.program) > kSmallOps))
    throw Interrupted();
  if (reduction.confirmation.failures > 0) {
    if (!reduction.finished) cut_short_.push_back(to_text(candidate.program));
    return conclude(candidate, reduction.confirmation);
  }
  if (trusted) ++unreproduced;
  hooks_.on_dropped();
  return false;
}

bool Intake::conclude(const Candidate& candidate, const Confirmation& confirmation) {
  const Program& program = candidate.program;
  const Verdict& verdict = confirmation.verdict;
  Occurrence occurrence = occurrence_of(program, verdict, build_);
  occurrence.minimized = true;
  occurrence.attempts = confirmation.attempts;
  occurrence.failures = confirmation.failures;
  hooks_.on_run({&program, 1});
  occurrence.blame = target_.blame(program, verdict);

  const bool by_symptom = symptom_identifies(build_, verdict);
  const auto signature_of = [&](const Program& shown, const Verdict& seen) {
    return by_symptom ? symptom_signature(build_, seen)
                      : blame_signature(build_, seen, occurrence.blame, shown);
  };
  const std::string signature = signature_of(program, verdict);
  const std::optional<Candidate> general =
      build_.is_native() ? std::nullopt : generalize(target_, program, verdict, occurrence.blame);
  const std::string general_signature =
      general ? signature_of(general->program, general->verdict) : signature;
  known_.reload();
  KnownBug* bug = known_.with_signature(signature);
  if (!bug) bug = known_.with_signature(general_signature);
  // Shrinking a stored program further can change its signature.
  if (!bug) bug = candidate.resumes;
  // One broken pass of the engine has many symptoms.
  if (!bug && build_.is_native()) bug = known_.in_stage(occurrence.blame.stage);
  const std::string id = corpus_.add_occurrence(options_.run, signature, occurrence, bug ? bug->id : "");
  if (general_signature != signature && !known_.with_signature(general_signature)) {
    corpus_.add_occurrence(options_.run, general_signature,
                           occurrence_of(general->program, general->verdict, build_), id);
  }
  hooks_.on_stored();
  known_.reload();
  if (!bug) return true;
  ++bug->retries;
  if (!by_symptom) known_.learn(*bug, program, verdict);
  return false;
}

void Intake::store_raw(const Candidate& candidate) {
  const std::string signature = symptom_signature(build_, candidate.verdict);
  RawHits& raw = raw_[signature];
  if (raw.stored == Corpus::kMaxOccurrences) {
    ++raw.unsaved;
    return;
  }
  raw.id = corpus_.add_occurrence(options_.run, signature,
                                  occurrence_of(candidate.program, candidate.verdict, build_));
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

int Intake::finish() {
  std::vector<std::string> programs = std::exchange(cut_short_, {});
  const int waiting = static_cast<int>(this->waiting());
  while (!queue_.empty()) programs.push_back(to_text(queue_.pop().program));
  if (!programs.empty()) corpus_.add_to_backlog(build_.target, programs);
  save_hits();
  return waiting;
}

double Intake::seconds_per_candidate() const {
  if (!options_.minimize) return 0;
  return (seconds_ + allowance(build_, Kind::WrongValue).typical_seconds) / (investigated_ + 1);
}

}  // namespace diverge
