// Holds the engine's eager mode to PyTorch's. A difference here is a gap of the engine, never a PyTorch bug.
// docs/conformance.md lists those that remain.
#pragma once

#include "oracles/minimize/minimize.h"
#include "oracles/target.h"

namespace diverge::conformance {

// Judges PyTorch's eager run against the engine's, with the rules that a compiled run is judged by: rounding
// and whatever else PyTorch leaves open is no difference. `Invalid` means that both reject the program.
Verdict compare(const Program& program, Target& engine, Target& torch);

// The predicate "differs with the symptom of `verdict`". Both targets must outlive it.
Predicate same_difference(Target& engine, Target& torch, const Verdict& verdict);

// Programs that differ in the same way.
struct Gap {
  std::string title;
  std::string origin;  // of the example
  Program example;     // the smallest
  int hits = 0;
};

struct Tally {
  int conforming = 0;
  int rejected = 0;  // by both, which is conforming too
  int differing = 0;
  std::map<std::string, int> inconclusive;  // by reason
  std::vector<Gap> gaps;                    // the most frequent first

  int total() const;
};

// Compares one program after another, and shrinks and groups those that differ.
class Survey {
 public:
  // Both targets must outlive this.
  Survey(Target& engine, Target& torch, bool minimizes)
      : engine_(engine), torch_(torch), minimizes_(minimizes) {}

  // `origin` says where the program came from, for the report.
  void add(const Program& program, const std::string& origin);
  Tally tally() const;

 private:
  void add_gap(Program program, Verdict verdict, const std::string& origin);

  Target& engine_;
  Target& torch_;
  bool minimizes_;
  Tally counts_;
  std::map<std::string, Gap> gaps_;  // by signature
};

}  // namespace diverge::conformance
