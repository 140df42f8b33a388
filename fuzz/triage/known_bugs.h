// One job's view of the corpus's findings. A finding explains a divergence only while it still fails on this
// build, which is tried when it is first needed.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "corpus/corpus.h"
#include "fuzz/triage/traits.h"

namespace diverge {

// One of a bug's minimized programs.
struct Example {
  Program program;
  Verdict verdict;
  Traits traits;
};

struct KnownBug {
  std::string id;
  Kind kind = Kind::WrongValue;
  Blame blame;
  Program smallest;
  int ops = 0;
  std::vector<Example> examples;
  bool is_fixed = false;
  bool is_of_this_build = false;
  std::optional<bool> still_fails;
  Standing standing = Standing::Unknown;  // against this job's baseline, once it is known to fail still
  std::optional<bool> is_a_change;        // undoing the change that `blame` names cures it
  std::map<std::string, bool> fails_on;   // by backend

  // In this job.
  int64_t hits = 0;
  int64_t unsaved_hits = 0;
  int retries = 0;  // further minimizations, made in the hope of a smaller program
};

class KnownBugs {
 public:
  // Both must outlive this. `backend` is what the target compiles every program with, if anything.
  KnownBugs(Corpus& corpus, Target& target, std::string backend)
      : corpus_(corpus), target_(target), build_(target.build()), backend_(std::move(backend)) {}

  // Catches up with what this and other jobs have stored. Pointers to bugs stay valid.
  void reload();
  void save_hits(const std::string& run);

  // Where a divergence with this signature belongs. If a finding has the signature and cannot explain it, the
  // divergence has another cause, and gets a signature of its own. A fixed finding takes it, and so
  // regresses.
  struct Place {
    std::string signature;
    KnownBug* bug = nullptr;

    KnownBug* live_bug() const { return bug != nullptr && !bug->is_fixed ? bug : nullptr; }
  };
  Place place_of(const std::string& signature, Standing standing);

  // These return null if there is none.
  KnownBug* with_program(const std::string& text);
  KnownBug* cured_with(const Program& program, const Verdict& verdict);
  // The bug that has a program of no fewer ops with just these traits, which fails in the same manner.
  KnownBug* twin_of(const Program& program, const Traits& traits, const Verdict& verdict);

  struct Match {
    KnownBug* bug;
    Traits traits;
  };
  // Of the programs that fail in the same manner, those whose statements are among these. The most frequent
  // bugs are first.
  std::vector<Match> matches(const Traits& traits, const Verdict& verdict);

  // Whether it still fails, and has the divergence's standing. A regression may also explain what the
  // baseline cannot run.
  bool can_explain(KnownBug& bug, Standing standing);

  // Whether it shows with the program's backend. If not, the same ops go wrong there for another cause.
  bool fails_on_path_of(KnownBug& bug, const Program& program);

  const std::map<std::string, KnownBug>& all() const { return bugs_; }

 private:
  bool still_fails(KnownBug& bug);
  void load(const Finding& finding);
  void add_example(KnownBug& bug, const Occurrence& occurrence);

  Corpus& corpus_;
  Target& target_;
  Build build_;
  std::string backend_;
  Timestamp started_ = current_time();
  std::map<std::string, KnownBug> bugs_;                  // by ID
  std::map<std::string, std::string> signatures_;         // to the bug's ID
  std::set<std::pair<std::string, std::string>> loaded_;  // IDs of findings and their occurrences
};

}  // namespace diverge
