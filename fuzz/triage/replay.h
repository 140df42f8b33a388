// Runs a corpus's programs again, on one build.
#pragma once

#include <functional>

#include "corpus/corpus.h"

namespace diverge {

enum class ReplayStatus : uint8_t { Failing, Fixed, Regressed, Flaky };

std::string_view name(ReplayStatus status);

struct Replayed {
  Finding finding;  // as it is afterwards
  ReplayStatus status = ReplayStatus::Failing;
  Verdict verdict;
  bool fixed_by_change = false;  // it passes here, and fails on the baseline

  // Whether it fails, other than on the baseline too, and nobody has triaged it as known or ignored.
  bool is_alarm() const { return status != ReplayStatus::Fixed && finding.needs_attention(); }
};

// How the reason for skipping starts if the finding has run, and was not compared.
inline constexpr std::string_view kCannotJudge = "this build cannot judge it";

struct ReplayListener {
  std::function<void(const Replayed&)> on_result;
  // This target cannot judge the finding, which stays as it was.
  std::function<void(const Finding&, const std::string& reason)> on_skipped;
};

// Runs each finding's programs alone until one fails, and records the outcome. A finding is fixed if all of
// them are compared and agree, compiled as they were when they failed. A program that now fails in another
// way is a finding of its own, unless only the words or only the place of its error have changed: then the
// finding keeps its ID, and gains the new signature as an alias. `backend` is what the target compiles every
// program with.
void replay(Corpus& corpus, Target& target, const std::vector<Finding>& findings,
            const std::string& command_line, const std::string& backend, const ReplayListener& listener);

}  // namespace diverge
