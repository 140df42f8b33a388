// Turns an eager and a compiled trace into a verdict. docs/verdicts.md gives the rules.
#pragma once

#include "oracles/trace.h"
#include "oracles/verdict.h"

namespace diverge {

// Another legitimate eager run of the program.
struct Sample {
  Trace trace;
  // What the run met, besides rounding, that PyTorch leaves open, such as "ties", "random numbers" or
  // "overlapping writes".
  std::vector<std::string> hazards;
};

// Says how far a correct result may lie from eager's. The judge asks only when the two sides differ by
// more than PyTorch's default tolerances, so neither function needs to be quick.
class Reference {
 public:
  virtual ~Reference() = default;

  // The eager run with every floating-point type widened to 64 bits; nothing if the program cannot run so.
  virtual std::optional<Trace> baseline() = 0;

  // An eager run in the program's own dtypes in which every choice left open to an implementation is made
  // at random: results that round move by some ulps, ties break either way, undefined elements are
  // arbitrary. Deterministic in `index`. Nothing once there are no more samples.
  virtual std::optional<Sample> sample(int index) = 0;
};

// For traces whose difference no other run could explain, such as a crash.
class NoReference final : public Reference {
 public:
  std::optional<Trace> baseline() override { return std::nullopt; }
  std::optional<Sample> sample(int /*index*/) override { return std::nullopt; }
};

// Throws EnvironmentError if a step failed through the machine's fault.
Verdict judge(const Trace& eager, const Trace& compiled, Reference& reference);

// The part of an error message that identifies its cause: the first line that says something, without
// numbers, symbols' names, addresses, paths or quoted shapes.
std::string normalize_message(std::string_view message);

}  // namespace diverge
