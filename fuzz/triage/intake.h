// Turns a search's divergences into stored findings, one for each root cause.
//
// A known bug is recognized cheaply, and only counted. Anything else waits its turn, and is then minimized,
// run alone, blamed and stored. What never fails alone is dropped. What there is no time for goes
// to the corpus's backlog, and is no finding until a later run has made it one. What fails on the baseline
// too waits apart, and gets only spare time.
#pragma once

#include <functional>
#include <vector>

#include <array>
#include "fuzz/triage/backlog.h"
#include "fuzz/triage/candidate_queue.h"
#include "fuzz/triage/investigate.h"
#include "fuzz/triage/known_bugs.h"

namespace diverge {

// What an intake tells its job.
struct IntakeHooks {
  // These programs are about to run.
  std::function<void(std::span<const Program>)> on_run = [](std::span<const Program>) {};
  // There is no need to hit this bug again.
  std::function<void(const KnownBug&)> on_known = [](const KnownBug&) {};
  // The candidate at hand belongs to the finding with this ID.
  std::function<void(const std::string&)> on_placed = [](const std::string&) {};
  // A step of the work on a candidate has taken so long, and may have given a new finding.
  std::function<void(const Candidate&, double, bool)> on_worked = [](const Candidate&, double, bool) {};
  std::function<void()> on_stored = [] {};
  std::function<void()> on_dropped = [] {};
  // Asks to be the one job that works on a signature, until the next claim. False if another is.
  std::function<bool(const std::string&)> claim = [](const std::string&) { return true; };
};

struct IntakeOptions {
  std::string run;
  bool minimize = true;
  double deadline = kNever;  // of clock_seconds; by then everything has to be stored
  std::string backend;       // as in ShrinkOptions
  bool owes_old_bugs =
      false;  // the user has asked for these very programs, so they get all the time they need
};

class Intake {
 public:
  // `corpus` and `target` must outlive this. Tells `on_known` of each of the corpus's bugs once.
  Intake(Corpus& corpus, Target& target, IntakeOptions options, IntakeHooks hooks);

  // Takes in one job's share of the backlog.
  void resume(int job = 0, int jobs = 1, bool only_regressions = false);
  void offer(Candidate candidate);
  // If that is interrupted, the rest are queued.
  void offer_all(std::span<const Candidate> candidates);
  // Queues it without looking at it.
  void postpone(Candidate candidate) { queue_.push(std::move(candidate)); }
  // Investigates candidates until searching is due its share of the time again; with `all`, until none is
  // left.
  void work(bool all = false);
  // Stores a candidate as it is, unconfirmed.
  void store_raw(const Candidate& candidate);
  // Writes the hits and the waiting candidates to the corpus.
  void save();
  // Saves, and says how many candidates are left to a later run.
  int finish();

  // Apart from those that are known to be old.
  int waiting() const { return static_cast<int>(queue_.size()); }
  int waiting_regressions() const;
  // About how long one more candidate would take.
  double seconds_per_candidate() const;

 private:
  // Each of these says whether the candidate has been dealt with.
  bool screen(Candidate& candidate);
  bool count_hit(KnownBug* bug);

  bool deserves_retry(const KnownBug& bug) const;
  std::string key_of(const Verdict& verdict) const;
  CandidateQueue* due_queue(bool all);
  void requeue(Candidate candidate);
  bool reproduce(Candidate& candidate);
  void save_backlog(const Candidate* at_hand);
  std::string signature_of(const Program& program, const Verdict& verdict, const Blame& blame);
  // These three say whether there is a new finding.
  bool advance(Candidate& candidate);
  bool investigate(Candidate& candidate);
  bool conclude(const Candidate& candidate, const Confirmation& confirmation);

  Corpus& corpus_;
  Target& target_;
  Build build_;
  const Profile& profile_;
  IntakeOptions options_;
  IntakeHooks hooks_;
  KnownBugs known_;
  CandidateQueue queue_;
  CandidateQueue old_queue_;
  std::array<Backlog, 3> backlogs_;  // by standing
  std::vector<std::string>
      cut_short_;  // programs that are left to a later run, such as findings that are half shrunk

  struct RawHits {
    std::string id;
    int64_t stored = 0;
    int64_t unsaved = 0;
  };
  std::map<std::string, RawHits> raw_;       // by signature
  std::map<std::string, int> unreproduced_;  // by signature
  double started_ = clock_seconds();
  int investigated_ = 0;
  double seconds_ = 0;        // spent on those
  double minor_seconds_ = 0;  // of which on the kinds that are ranked last
  double old_seconds_ = 0;    // spent on old bugs, besides
};

}  // namespace diverge
