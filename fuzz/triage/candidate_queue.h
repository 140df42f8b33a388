// Divergences that wait to be investigated. On PyTorch a search turns them up several times faster than they
// can be minimized, so the order decides what a run finds: the likeliest new bug for the least work is first.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "fuzz/triage/traits.h"
#include "oracles/target.h"

namespace diverge {

struct KnownBug;

// Which of a campaign's ways made a program, if any, and which chose its compile path.
struct Origin {
  int focus = -1;
  int path = -1;
  std::string_view file;  // of the hunk that it was aimed at, if any
};

struct Candidate {
  Program program;
  Verdict verdict;
  Origin origin;
  bool screened = false;        // it has been compared with the known bugs
  bool unmasked = false;        // there is nothing more to learn of its standing
  bool is_a_part = false;       // of a minimized program, so that it is not taken apart again
  std::set<Traits> ruled_out;   // of known bugs' programs
  size_t trials = 0;            // those of them that were run
  KnownBug* resumes = nullptr;  // the finding whose program this is, which an earlier run left half shrunk
};

class CandidateQueue {
 public:
  static constexpr size_t kCapacity = 100;

  // Once it is full, the least promising one goes.
  void push(Candidate candidate);
  // One that has not been screened if there is any, and else the most promising.
  const Candidate& front() const { return candidates_[best()]; }
  Candidate pop();

  const std::vector<Candidate>& all() const { return candidates_; }
  size_t size() const { return candidates_.size(); }
  bool empty() const { return candidates_.empty(); }
  // Null if none waits with that kind, symptom and standing.
  Candidate* with_symptom(const Verdict& verdict);

  // Says whether investigating such a verdict gave a new finding. Those that seldom do move back.
  void record(const Verdict& verdict, bool was_new);

 private:
  struct Yield {
    int investigated = 0;
    int fruitful = 0;
  };

  double cost_per_bug(const Candidate& candidate) const;
  size_t best() const;

  std::vector<Candidate> candidates_;
  std::map<std::pair<Kind, std::string>, Yield> yields_;
};

}  // namespace diverge
