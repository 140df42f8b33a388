// Shrinks a program while a predicate holds. Passes only propose; one object accepts.
#pragma once

#include <functional>

#include "oracles/target.h"

namespace diverge {

// All that the minimizer knows of a bug.
struct Predicate {
  // The eager values of a candidate, or nothing if eager rejects it. Far cheaper than `holds`.
  std::function<std::optional<std::vector<CallValues>>(const Program&)> inspect;
  // Whether each candidate still shows the bug.
  std::function<std::vector<bool>(std::span<const Program>)> holds;
  // How many candidates `holds` can judge for about the price of one.
  int batch_size = 1;
  // False if the bug needs a program that eager rejects.
  bool needs_valid = true;
  // Where the bug shows in the original program, if that is known. These only guide the first guess.
  int step = -1;
  std::vector<int> outputs;
};

// The predicate "diverges on `target` with the symptom and the standing of `verdict`". `target` must outlive
// it.
Predicate same_bug(Target& target, const Verdict& verdict);

struct MinimizeOptions {
  int budget = 400;  // candidates that `holds` may be asked about
  // Called with each improvement. Returning false ends the search there.
  std::function<bool(const Program&)> on_progress;
};

// The smallest program found. If the predicate throws Interrupted, that is the best so far.
Program minimize(Program program, const Predicate& predicate, const MinimizeOptions& options = {});

}  // namespace diverge
