#include "fuzz/triage/intake.h"

#include <algorithm>
#include <utility>

#include "engine/ir/text_format.h"
#include "fuzz/triage/generalize.h"
#include "fuzz/triage/recognize.h"
#include "fuzz/triage/signature.h"
#include "fuzz/triage/title.h"
#include "fuzz/triage/unmask.h"

namespace diverge {
namespace {

// A repro of this size is short enough to report before it is fully shrunk.
constexpr int kSmallOps = 4;
// After this many candidates with one symptom have passed when run alone, the search is what causes it.
constexpr int kMaxUnreproduced = 3;
// Where runs are dear, the shares of the time that may go to investigating, and to investigating minor kinds.
// Searching for longer than it takes to fill the queue lets the queue be choosy.
constexpr double kShare = 0.65;
constexpr double kMinorShare = 0.05;
// And to old bugs, during the search and when it is over.
constexpr double kSpareShare = 0.04;
constexpr double kSpareShareAtEnd = 0.2;
// A hang shows only once its limit is up, which is a minute.
constexpr Allowance kForHangs = {6, 1};
constexpr double kSecondsToConcludeHang = 60;

Allowance allowance(const Profile& profile, Kind kind) {
  if (kind == Kind::Hang) return kForHangs;
  return is_minor(kind) ? profile.minor : is_silent(kind) ? profile.silent : profile.loud;
}

}  // namespace

Intake::Intake(Corpus& corpus, Target& target, IntakeOptions options, IntakeHooks hooks)
    : corpus_(corpus),
      target_(target),
      build_(target.build()),
      profile_(target.profile()),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      known_(corpus, target, options_.backend),
      backlogs_{{{corpus, with_standing(build_.target, Standing::Unknown)},
                 {corpus, with_standing(build_.target, Standing::Old)},
                 {corpus, with_standing(build_.target, Standing::Regression)}}} {
  known_.reload();
  for (const auto& [id, bug] : known_.all()) {
    if (!bug.is_fixed) hooks_.on_known(bug);
  }
}

void Intake::resume(int job, int jobs, bool only_regressions) {
  // So many leave a job time to search. A regression comes before searching.
  constexpr int kShare = 24;
  if (!options_.minimize) return;
  for (size_t index = 0; index < backlogs_.size(); ++index) {
    const Standing standing = build_.baseline.empty() ? Standing::Unknown : static_cast<Standing>(index);
    const bool are_regressions = standing == Standing::Regression;
    if (only_regressions && !are_regressions) continue;
    for (const std::string& text :
         backlogs_.at(index).take_up(job, jobs, are_regressions ? Corpus::kMaxBacklog : kShare)) {
      try {
        // Its verdict is found when its turn comes, on what may be another build.
        requeue({.program = parse_program(text),
                 .verdict = {.standing = standing},
                 .resumes = known_.with_program(text)});
      } catch (const BadInput&) {
        // It uses something that this release lacks.
      }
    }
  }
}

std::string Intake::key_of(const Verdict& verdict) const {
  return with_standing(symptom_signature(build_, verdict), verdict.standing);
}

void Intake::requeue(Candidate candidate) {
  const Verdict& verdict = candidate.verdict;
  const bool is_old = verdict.standing == Standing::Old && (candidate.unmasked || !verdict.unlike_baseline);
  (is_old ? old_queue_ : queue_).push(std::move(candidate));
}

void Intake::offer(Candidate candidate) {
  const Verdict& verdict = candidate.verdict;
  if (candidate.resumes &&
      (candidate.resumes->kind != verdict.kind || !known_.can_explain(*candidate.resumes, verdict.standing)))
    candidate.resumes = nullptr;
  if (!candidate.resumes && !verdict.unlike_baseline && target_.symptom_identifies(verdict)) {
    if (count_hit(known_.place_of(symptom_signature(build_, verdict), verdict.standing).live_bug())) return;
    // Of the candidates that wait with one symptom, only the smallest is of use.
    if (Candidate* other = (verdict.standing == Standing::Old ? old_queue_ : queue_).with_symptom(verdict)) {
      if (count_ops(candidate.program) < count_ops(other->program)) *other = std::move(candidate);
      return;
    }
  }
  if (!options_.minimize) return store_raw(candidate);
  requeue(std::move(candidate));
}

void Intake::offer_all(std::span<const Candidate> candidates) {
  try {
    for (; !candidates.empty(); candidates = candidates.subspan(1)) offer(candidates.front());
  } catch (const Interrupted&) {
    for (const Candidate& candidate : candidates) requeue(candidate);
    throw;
  }
}

CandidateQueue* Intake::due_queue(bool all) {
  const double elapsed = clock_seconds() - started_;
  if (!queue_.empty()) {
    const Candidate& next = queue_.front();
    const bool is_minor_due = !is_minor(next.verdict.kind) || minor_seconds_ <= kMinorShare * elapsed;
    if (all || !next.screened || profile_.runs_are_cheap || (seconds_ <= kShare * elapsed && is_minor_due))
      return &queue_;
  }
  // The first one too has to be earned, or a short run would go to it.
  const double cost = all ? 0 : profile_.seconds_per_finding;
  const bool has_time = old_seconds_ + cost <= (all ? kSpareShareAtEnd : kSpareShare) * elapsed;
  return !old_queue_.empty() && (has_time || options_.owes_old_bugs) ? &old_queue_ : nullptr;
}

void Intake::work(bool all) {
  if (!profile_.runs_are_cheap) save_backlog(nullptr);
  while (CandidateQueue* queue = due_queue(all)) {
    Candidate candidate = queue->pop();
    const double start = clock_seconds();
    try {
      hooks_.on_run({&candidate.program, 1});
      const Candidate taken = {.verdict = candidate.verdict, .origin = candidate.origin};
      const bool was_new = advance(candidate);
      hooks_.on_worked(taken, clock_seconds() - start, was_new);
    } catch (const BadInput&) {
      // A program from the backlog may need an op or a setting that this run lacks. Its own run can take it.
      if (candidate.verdict.diverges()) throw;
      cut_short_.push_back(to_text(candidate.program));
    } catch (const Interrupted&) {
      requeue(std::move(candidate));  // by now it is the smallest program so far
      throw;
    }
    if (queue == &old_queue_) old_seconds_ += clock_seconds() - start;
  }
}

// Takes the candidate one step further. If there is another, it is queued again.
bool Intake::advance(Candidate& candidate) {
  if (!candidate.verdict.diverges()) {
    candidate.verdict = target_.search({&candidate.program, 1}).front().verdict;
    if (candidate.verdict.diverges()) offer(candidate);
    return false;
  }
  const Standing standing = candidate.verdict.standing;
  const bool may_hide = standing == Standing::Old && candidate.verdict.unlike_baseline && !candidate.unmasked;
  if (!may_hide && screen(candidate)) return false;
  if (may_hide || (standing == Standing::Unknown && !build_.baseline.empty() && !candidate.unmasked)) {
    candidate = unmask(target_, candidate.program, candidate.verdict).value_or(candidate);
    candidate.unmasked = true;
    requeue(std::move(candidate));
    return false;
  }
  if (!std::exchange(candidate.screened, true)) {
    requeue(std::move(candidate));
    return false;
  }

  if (!profile_.runs_are_cheap) save_backlog(&candidate);
  const double start = clock_seconds();
  const bool was_new = investigate(candidate);
  (standing == Standing::Old ? old_queue_ : queue_).record(candidate.verdict, was_new);
  if (standing == Standing::Old) return was_new;
  ++investigated_;
  seconds_ += clock_seconds() - start;
  if (is_minor(candidate.verdict.kind)) minor_seconds_ += clock_seconds() - start;
  return was_new;
}

// The minimizer can get stuck, and another start often gets further.
bool Intake::deserves_retry(const KnownBug& bug) const {
  if (!options_.minimize || is_minor(bug.kind) || bug.kind == Kind::Hang) return false;
  return bug.ops > profile_.tolerable_ops && bug.retries < profile_.retries;
}

bool Intake::count_hit(KnownBug* bug) {
  if (!bug || deserves_retry(*bug)) return false;
  ++bug->hits;
  ++bug->unsaved_hits;
  hooks_.on_known(*bug);
  hooks_.on_placed(bug->id);
  return true;
}

bool Intake::screen(Candidate& candidate) {
  if (candidate.resumes) return false;
  if (KnownBug* bug = recognize(candidate, known_, target_)) return count_hit(bug);
  if (target_.symptom_identifies(candidate.verdict)) {
    const std::string signature = key_of(candidate.verdict);
    if (unreproduced_[signature] >= kMaxUnreproduced) {
      hooks_.on_dropped();
      return true;
    }
    if (!hooks_.claim(signature)) return true;
  }
  // Another job may have stored it meanwhile.
  known_.reload();
  return count_hit(recognize(candidate, known_, target_));
}

// Runs the candidate alone, and takes that verdict for it.
bool Intake::reproduce(Candidate& candidate) {
  Verdict alone = target_.confirm(candidate.program);
  if (!alone.diverges()) {
    // A failure that the search repeats comes from its shortcuts; one that it does not may be flaky.
    // A hang that ends when it is given more time is only slow.
    const Kind kind = candidate.verdict.kind;
    if (kind == Kind::Crash ||
        (kind != Kind::Hang && !target_.search({&candidate.program, 1}).front().verdict.diverges()))
      alone = target_.confirm(candidate.program);
  }
  if (!alone.diverges()) {
    ++unreproduced_[key_of(candidate.verdict)];
    hooks_.on_dropped();
    return false;
  }
  const bool changed = !same_failure(alone, candidate.verdict);
  if (changed) ++unreproduced_[key_of(candidate.verdict)];
  candidate.verdict = std::move(alone);
  if (changed && candidate.verdict.standing == Standing::Old) {
    old_queue_.push({candidate.program, candidate.verdict});
    return false;
  }
  return !changed || !screen(candidate);
}

bool Intake::investigate(Candidate& candidate) {
  // The search is seldom wrong about a value or an error, and the minimized program still has to fail alone.
  int& unreproduced = unreproduced_[key_of(candidate.verdict)];
  const bool trusted =
      !profile_.runs_are_cheap && !is_fatal(candidate.verdict.kind) && unreproduced < kMaxUnreproduced;
  if (!trusted && !reproduce(candidate)) return false;

  const Allowance allowed = allowance(profile_, candidate.verdict.kind);
  const bool by_traits = !profile_.runs_are_cheap && !target_.symptom_identifies(candidate.verdict);
  const double to_conclude =
      candidate.verdict.kind == Kind::Hang ? kSecondsToConcludeHang : profile_.seconds_to_conclude;
  KnownBug* twin = nullptr;
  ShrinkOptions options{.budget = allowed.candidates,
                        .deadline = options_.deadline - to_conclude,
                        .backend = options_.backend,
                        .has_failed_alone = !trusted,
                        .on_run = hooks_.on_run};
  options.on_progress = [&](const Program& program) {
    const auto values = by_traits ? target_.inspect(program) : std::nullopt;
    twin = values ? known_.twin_of(program, traits_of(program, *values), candidate.verdict) : nullptr;
    if (twin && (twin == candidate.resumes || deserves_retry(*twin))) twin = nullptr;
    return !twin;
  };

  Reduction reduction = shrink(target_, candidate.program, candidate.verdict, options, allowed.confirmations);
  candidate.program = std::move(reduction.program);
  if (count_hit(twin)) return false;
  if (reduction.confirmation.attempts == 0 ||
      (!reduction.finished && count_ops(candidate.program) > kSmallOps))
    throw Interrupted();
  if (reduction.confirmation.failures > 0) {
    // What the baseline cannot run may have been kept for that reason alone.
    const Verdict& verdict = reduction.confirmation.verdict;
    const bool is_unknown = verdict.standing == Standing::Unknown && !build_.baseline.empty();
    if (std::optional<Candidate> part =
            is_unknown && !candidate.is_a_part ? unmask(target_, candidate.program, verdict) : std::nullopt) {
      part->unmasked = part->is_a_part = true;
      requeue(std::move(*part));
      return false;
    }
    if (!reduction.finished) cut_short_.push_back(to_text(candidate.program));
    return conclude(candidate, reduction.confirmation);
  }
  if (trusted) ++unreproduced;
  hooks_.on_dropped();
  return false;
}

std::string Intake::signature_of(const Program& program, const Verdict& verdict, const Blame& blame) {
  if (target_.undoing_cures(blame, program, verdict.kind)) return change_signature(build_, blame);
  if (target_.symptom_identifies(verdict)) return symptom_signature(build_, verdict);
  const auto values = target_.inspect(program).value_or(std::vector<CallValues>{});
  return traits_signature(build_, verdict, blame, traits_for(blame, program, values));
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
  occurrence.verdict.title = title_of(program, target_.inspect(program).value_or(std::vector<CallValues>{}),
                                      verdict, occurrence.blame);

  const std::optional<Generalization> general = profile_.runs_are_cheap || !occurrence.blame.cure.empty()
                                                    ? std::nullopt
                                                    : generalize(target_, program, verdict, occurrence.blame);
  known_.reload();
  const KnownBugs::Place own =
      known_.place_of(signature_of(program, verdict, occurrence.blame), verdict.standing);
  const KnownBugs::Place wider =
      general ? known_.place_of(signature_of(general->program, general->verdict, general->blame),
                                verdict.standing)
              : own;
  KnownBug* bug = own.bug ? own.bug : wider.bug;
  // Shrinking a stored program further can change its signature.
  if (!bug && candidate.resumes && known_.can_explain(*candidate.resumes, verdict.standing))
    bug = candidate.resumes;
  if (!bug) bug = known_.cured_with(program, verdict);
  const bool is_news = !bug || bug->is_fixed;
  if (!is_news) occurrence.verdict.standing = bug->standing;

  const std::string id = corpus_.add_occurrence(options_.run, own.signature, occurrence, bug ? bug->id : "");
  if (general && wider.signature != own.signature && !wider.bug) {
    corpus_.add_occurrence(options_.run, wider.signature,
                           occurrence_of(general->program, general->verdict, build_), id);
  }
  hooks_.on_placed(bug ? bug->id : id);
  hooks_.on_stored();
  known_.reload();
  if (bug) ++bug->retries;
  if (!bug && verdict.standing == Standing::Regression)
    hooks_.on_known(known_.all().at(corpus_.finding(id).id));
  return is_news;
}

void Intake::store_raw(const Candidate& candidate) {
  const std::string signature = key_of(candidate.verdict);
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

void Intake::save_backlog(const Candidate* at_hand) {
  std::array<std::set<std::string>, 3> programs = {{{cut_short_.begin(), cut_short_.end()}}};
  const auto keep = [&](const Candidate& candidate) {
    programs.at(static_cast<int>(candidate.verdict.standing)).insert(to_text(candidate.program));
  };
  std::ranges::for_each(queue_.all(), keep);
  std::ranges::for_each(old_queue_.all(), keep);
  if (at_hand != nullptr) keep(*at_hand);
  for (size_t index = 0; index < programs.size(); ++index)
    backlogs_.at(index).keep_only(std::move(programs.at(index)));
}

void Intake::save() {
  save_backlog(nullptr);
  known_.save_hits(options_.run);
  std::map<std::string, int64_t> hits;
  for (auto& [signature, raw] : raw_) {
    if (raw.unsaved > 0) hits[raw.id] = std::exchange(raw.unsaved, 0);
  }
  if (!hits.empty()) corpus_.add_hits(options_.run, hits);
}

int Intake::finish() {
  save();
  return waiting();
}

int Intake::waiting_regressions() const {
  return static_cast<int>(
      std::ranges::count(queue_.all(), Standing::Regression,
                         [](const Candidate& candidate) { return candidate.verdict.standing; }));
}

double Intake::seconds_per_candidate() const {
  if (!options_.minimize) return 0;
  return (seconds_ + profile_.seconds_per_finding) / (investigated_ + 1);
}

}  // namespace diverge
