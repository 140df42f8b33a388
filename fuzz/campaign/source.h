// Where a job's programs come from: the grammar, and mutations of programs that made the compiler do
// something new.
#pragma once

#include "corpus/records.h"
#include "engine/core/rng.h"
#include "fuzz/grammar/generator.h"

namespace diverge {

class ProgramSource {
 public:
  // How many programs are at hand to mutate. Newer ones displace older ones.
  static constexpr int kPoolSize = 1000;

  // `backend`, if not empty, is written into every program, so that a stored one needs no option to fail.
  ProgramSource(GrammarOptions grammar, std::string backend);

  Program next(uint64_t seed) const;

  // Adds the text of a program to mutate.
  void keep(std::string program);
  // Adds one that the user has chosen, and that nothing displaces.
  void pin(Program program);
  // Makes programs that contain this one rarer.
  void discourage(const Program& minimized);
  // Makes programs like those whose runs were wasted rarer.
  void learn(const Program& program, bool wasted) { generator_.learn(program, wasted); }

 private:
  std::optional<Program> pick(Rng& rng) const;

  Generator generator_;
  std::string backend_;
  std::vector<std::string> pool_;  // as text, which is a tenth of the size
  std::vector<Program> pinned_;
  int64_t kept_ = 0;
};

}  // namespace diverge
