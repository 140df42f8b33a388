// Where a job's programs come from: the grammar, mutations of programs that made the compiler do
// something new, the sieve, and aiming at a change.
#pragma once

#include "corpus/records.h"
#include "engine/core/rng.h"
#include "fuzz/campaign/aim.h"
#include "fuzz/campaign/shares.h"
#include "fuzz/campaign/sieve.h"
#include "fuzz/grammar/generator.h"
#include "fuzz/triage/candidate_queue.h"

namespace diverge {

class ProgramSource {
 public:
  // How many programs are at hand to mutate. Newer ones displace older ones.
  static constexpr int kPoolSize = 1000;

  // One of `backends`, if there are any, is written into every program, so that a stored one needs no option
  // to fail. With `shares_time`, what is recorded and measured decides what is drawn.
  ProgramSource(GrammarOptions grammar, std::vector<std::string> backends, bool shares_time);

  Program next(uint64_t seed, Origin& origin);
  // Gives more time to the focuses and paths that pay.
  void record(const Origin& origin, const Shares::Outcome& outcome);

  // The paths that may take some of the default one's programs, if the target has them.
  std::vector<std::string> paths_to_mix_in() const;
  // `paths` are among those. Triton's gets more if that is where the change lies.
  void mix_in(const std::vector<std::string>& paths, std::span<const Hunk> change);
  // The next programs call the user's own ops, one by one.
  void begin_with_own_ops() { opening_ = generator_.plain_calls(); }
  // `hunks` must outlive this.
  void aim_at(std::span<const Hunk> hunks, StarterSeeds seeds, const Profile& profile) {
    aim_.emplace(hunks, generator_, std::move(seeds), profile.early_backend, &sieve_);
  }
  void observe(const Program& program, const Run& run);

  // Adds the text of a program to mutate.
  void keep(std::string program);
  // Adds one that the user has chosen, and that nothing displaces.
  void pin(Program program);
  // Makes programs that contain this one rarer, and those that are aimed at the hunk that it is blamed on.
  void discourage(const Program& minimized, const Blame& blame);
  // Makes programs like those whose runs were wasted rarer.
  void learn(const Program& program, bool wasted) { generator_.learn(program, wasted); }

 private:
  Program draw(uint64_t seed, Origin& origin);
  std::optional<Program> sift(const Origin& origin, Rng& rng);
  void choose_path(Program& program, Origin& origin, Rng& rng) const;
  std::optional<Program> pick(Rng& rng) const;

  std::string device_;
  bool is_focused_;
  bool shares_time_;
  Sieve sieve_;
  Shares focuses_;
  Shares paths_{{{""}}};
  std::vector<std::string> mixed_in_;
  Generator generator_;
  std::vector<std::string> backends_;
  std::optional<Aim> aim_;
  std::vector<std::string> pool_;  // as text, which is a tenth of the size
  std::vector<Program> opening_;
  std::vector<Program> pinned_;
  int64_t kept_ = 0;
};

}  // namespace diverge
