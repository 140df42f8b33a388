// Turns a search's divergences into stored findings, one for each root cause.
//
// A known bug is recognized cheaply, and only counted. Anything else waits its turn, silent kinds first, and
// is then run alone, minimized, confirmed, blamed and stored. What never fails alone is dropped.
#pragma once

#include <functional>
#include <vector>

#include "fuzz/investigate.h"
#include "fuzz/known_bugs.h"

namespace diverge {

struct Candidate {
  Program program;
  Verdict verdict;
  std::string origin;  // the unminimized finding that it is taken from, if any
};

// What an intake tells its job.
struct IntakeHooks {
  // These programs are about to run.
  std::function<void(std::span<const Program>)> on_run = [](std::span<const Program>) {};
  // The bug with this minimized program was hit again.
  std::function<void(const Program&)> on_known = [](const Program&) {};
  std::function<void()> on_stored = [] {};
  std::function<void()> on_dropped = [] {};
  // Asks to be the one job that works on a signature, until the next claim. False if another is.
  std::function<bool(const std::string&)> claim = [](const std::string&) { return true; };
};

struct IntakeOptions {
  std::string run;
  bool minimize = true;
  double deadline = kNever;  // of clock_seconds; by then everything has to be stored
};

class Intake {
 public:
  // `corpus` and `target` must outlive this. Tells `on_known` of each of the corpus's bugs once.
  Intake(Corpus& corpus, Target& target, IntakeOptions options, IntakeHooks hooks);

  // Takes in what earlier runs had no time to minimize.
  void resume();
  void offer(Candidate candidate);
  // Investigates the candidates that are worth it now; with `all`, every one that there is time for.
  void work(bool all = false);
  // Stores a candidate as it is, unconfirmed.
  void store_raw(const Candidate& candidate);
  void save_hits();
  // Stores the candidates that still wait, unconfirmed.
  void finish();

  // About how long one more candidate would take.
  double seconds_per_candidate() const;

 private:
  bool recognize(Candidate& candidate);
  bool recognize_by_pass(const Candidate& candidate);
  bool recognize_by_removal(Candidate& candidate);
  bool count_hit(KnownBug* bug);
  void investigate(Candidate& candidate);
  bool reproduce(Candidate& candidate);
  void conclude(const Candidate& candidate, const Confirmation& confirmation);

  Corpus& corpus_;
  Target& target_;
  Build build_;
  IntakeOptions options_;
  IntakeHooks hooks_;
  KnownBugs known_;
  std::vector<Candidate> waiting_;

  struct RawHits {
    std::string id;
    int64_t stored = 0;
    int64_t unsaved = 0;
  };
  std::map<std::string, RawHits> raw_;       // by signature
  std::map<std::string, int> unreproduced_;  // by signature
  double started_ = clock_seconds();
  double minor_seconds_ = 0;  // spent on the kinds that are ranked last
  double seconds_ = 0;        // spent on all `investigated_`
  int investigated_ = 0;
};

}  // namespace diverge
