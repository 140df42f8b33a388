// One job's view of the corpus's findings, arranged to recognize a bug without minimizing it again.
// Fixed and unminimized findings are left out, so that a program that shows one is looked at in full.
#pragma once

#include <map>
#include <set>

#include "corpus/corpus.h"
#include "fuzz/pattern.h"

namespace diverge {

struct KnownBug {
  std::string id;
  Kind kind = Kind::WrongValue;
  Aspect aspect = Aspect::None;
  std::string stage;
  Program smallest;
  int ops = 0;
  // For a bug that its symptom does not identify: a pattern and an essence for each minimized program.
  std::set<Pattern> patterns;
  std::set<std::string> essences;

  // In this job.
  int64_t hits = 0;
  int64_t unsaved_hits = 0;
  int retries = 0;  // further minimizations, made in the hope of a smaller program
};

class KnownBugs {
 public:
  // Both must outlive this.
  KnownBugs(Corpus& corpus, Target& target) : corpus_(corpus), target_(target), build_(target.build()) {}

  // Catches up with what this and other jobs have stored. Pointers to bugs stay valid.
  void reload();
  void save_hits(const std::string& run);

  // These return null if there is none.
  KnownBug* with_signature(const std::string& signature);
  KnownBug* in_stage(const std::string& stage);
  KnownBug* with_program(const std::string& text);
  // The bug whose minimized program `program` has come to resemble.
  KnownBug* resembling(const Program& program, const Verdict& verdict);

  struct Match {
    KnownBug* bug;
    const Pattern* pattern;
  };
  // The patterns that occur among a program's statements, those of the most frequent bugs first.
  std::vector<Match> matches(const std::vector<std::string>& statements, const Verdict& verdict);

  // Adds a small program that is known to show `bug`.
  void learn(KnownBug& bug, const Program& program, const Verdict& verdict);

  const std::map<std::string, KnownBug>& all() const { return bugs_; }

 private:
  void load(const Finding& finding);

  Corpus& corpus_;
  Target& target_;
  Build build_;
  std::map<std::string, KnownBug> bugs_;           // by ID
  std::map<std::string, std::string> signatures_;  // to the bug's ID
  std::set<std::string> loaded_;                   // IDs of occurrences
};

}  // namespace diverge
