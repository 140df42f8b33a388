// Keeps the budget away from bugs that are already known, and from programs that cannot be judged.
//
// It works on a program's traits: its ops with the kinds of their arguments, which op feeds which, its kinds
// of input, its steps and its options. A minimized program's traits are the recipe of its bug.
#pragma once

#include <map>
#include <unordered_map>

#include "engine/ir/program.h"

namespace diverge::grammar {

class Steering {
 public:
  void note_known_bug(const Program& minimized);
  void note_run(const Program& program, bool wasted);

  // The probability with which the program should be run.
  double welcome(const Program& program) const;

 private:
  struct Record {
    int runs = 0;
    int wasted = 0;
  };

  std::map<std::vector<uint64_t>, int> recipes_;  // how often each has been hit
  std::unordered_map<uint64_t, Record> records_;
};

}  // namespace diverge::grammar
