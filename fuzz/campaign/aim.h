// Makes programs that run through the changed lines, and varies those that do.
//
// A hunk has four handles: the starter seeds of its function, the ops and the Python that it names, and the
// settings that guard it. Once programs reach it, they show which ops lead there, and those that did
// something rare in it are varied. Time goes to the hunks that are unreached, seldom reached or little
// varied.
#pragma once

#include <memory>

#include "engine/core/rng.h"
#include "fuzz/campaign/sieve.h"
#include "fuzz/campaign/starter_seeds.h"
#include "fuzz/grammar/generator.h"

namespace diverge {

class Aim {
 public:
  // `hunks`, which the target keeps up to date, `generator` and `sieve` must outlive this. `early_backend` is
  // as in Profile.
  Aim(std::span<const Hunk> hunks, const Generator& generator, StarterSeeds seeds,
      std::string early_backend = "", Sieve* sieve = nullptr);

  // Nothing if no hunk has a handle, or no program came out.
  std::optional<Program> next(uint64_t seed);
  // The hunk that the last program from `next` was aimed at.
  const Hunk& latest() const { return hunks_[latest_]; }
  // For every program that was searched, aimed or not.
  void learn(const Program& program, const Run& run);
  // A finding has been traced to the hunk with this key.
  void settle(const std::string& key);

 private:
  struct Example {
    int hits = 0;
    bool reaches = false;  // its program runs a changed line, and not only lines nearby
    std::shared_ptr<const std::string> program;
    double seconds = 0;
  };
  struct Site {
    std::vector<int> seeds;  // that have yet to run, the best last
    std::vector<std::string> named_ops;
    std::vector<std::string> cues;             // for host code
    std::map<std::string, int> programs_with;  // that reached it, by op
    std::map<int, Example> examples;           // by mark
    int aimed = 0;
    int stale = 0;  // programs aimed since the last new mark
    int early_tries = 0;
    bool is_early = false;  // it is reached without the dearest stage
    bool is_settled = false;
  };

  // Of the programs that were not aimed at the hunk, about this share reach it.
  double usual_share(int index) const;
  double weight(int index) const;
  std::optional<Program> draw(int index, Rng& rng) const;
  std::optional<Program> next_seed(Site& site);
  std::vector<std::string> likely_ops(int index, Rng& rng) const;
  const std::string* pick_example(const Site& site, Rng& rng) const;

  std::span<const Hunk> hunks_;
  const Generator& generator_;
  std::string early_backend_;
  Sieve* sieve_;
  std::vector<std::string> seeds_;  // emptied as they run
  std::vector<Site> sites_;
  std::map<std::string, int> programs_with_;  // by op
  int programs_ = 0;
  int latest_ = 0;
};

}  // namespace diverge
