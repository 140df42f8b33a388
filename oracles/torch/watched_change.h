// How a PyTorch differs from its baseline, which of that has run, and which of it a regression comes from.
// python/diverge/change does the reading, the watching and the undoing.
#pragma once

#include <unordered_map>

#include "oracles/target.h"

namespace diverge {

class Runtime;

class WatchedChange {
 public:
  // Has the runtime's search workers watch it. `runtime` must outlive this.
  WatchedChange(Runtime& runtime, const Build& baseline);
  WatchedChange(const WatchedChange&) = delete;
  ~WatchedChange();

  std::span<const Hunk> hunks() const { return hunks_; }

  // Fills in the part of the blame that is for regressions.
  void blame(const Program& program, const Verdict& verdict, Blame& blame);
  bool undoing_cures(const std::string& key, const Program& program, Kind kind);

 private:
  void note(const Program& program, const Run& run);
  // The first of the hunks without which the program passes.
  std::optional<int> find_cure(const std::vector<int>& suspects, const Program& program, Kind kind);
  void describe(const std::vector<int>& hunks, Blame& blame);

  Runtime& runtime_;
  std::string baseline_commit_;
  std::vector<Hunk> hunks_;
  std::unordered_map<uint64_t, std::vector<int>> hunks_of_failures_;  // by a hash of the program
};

}  // namespace diverge
