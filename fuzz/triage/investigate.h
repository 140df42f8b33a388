// What is done to one divergent program before it is called a finding: shrinking it, and running it alone.
#pragma once

#include <functional>

#include "corpus/records.h"
#include "fuzz/stop.h"
#include "fuzz/triage/candidate_queue.h"
#include "oracles/likeness.h"

namespace diverge {

struct Confirmation {
  Verdict verdict;  // of a run that failed, or of the last one if none did
  int attempts = 0;
  int failures = 0;
};

// Runs the program alone `attempts` times. If the runs disagree, goes on until there is a rate to report.
Confirmation confirm_repeatedly(Target& target, const Program& program, int attempts);

// What fails only now and then here may have passed on the baseline by chance, so this tries there many
// times.
void doubt_flaky_regression(Target& target, const Program& program, Verdict& verdict);

struct ShrinkOptions {
  int budget = 400;
  double deadline = kNever;  // of clock_seconds
  // What the target compiles every program with, if anything. The result records it.
  std::string backend;
  bool has_failed_alone = false;  // the program, just now
  // As for `minimize`.
  std::function<bool(const Program&)> on_progress = [](const Program&) { return true; };
  // Told of candidates before they run.
  std::function<void(std::span<const Program>)> on_run = [](std::span<const Program>) {};
};

struct Reduction {
  Program program;
  bool finished = true;    // false if it was interrupted, or ran into the deadline
  bool was_moved = false;  // it was shrunk on another backend than its own
  // Has no attempts if `on_progress` ended the search or it was interrupted.
  Confirmation confirmation;
};

// Shrinks a program that fails as `verdict` says, and confirms the result. The search uses the target's
// shortcuts. If they hide the bug, or the result needs them to fail and the program does not, it starts again
// without them.
Reduction shrink(Target& target, const Program& program, const Verdict& verdict, const ShrinkOptions& options,
                 int confirmations);

// With the text and size of the program filled in.
Occurrence occurrence_of(const Program& program, const Verdict& verdict, const Build& build);

}  // namespace diverge
