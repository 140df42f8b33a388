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

  // Whether it fails, and nobody has triaged it as known or ignored.
  bool is_alarm() const { return status != ReplayStatus::Fixed && finding.needs_attention(); }
};

struct ReplayListener {
  std::function<void(const Replayed&)> on_result;
  // This target cannot judge the finding, which stays as it was.
  std::function<void(const Finding&, const std::string& reason)> on_skipped;
};

// Runs each finding's programs alone until one fails, and records the outcome. A finding is fixed if none
// does. An error whose message has changed keeps its ID, and gains the new signature as an alias.
void replay(Corpus& corpus, Target& target, const std::vector<Finding>& findings,
            const std::string& command_line, const ReplayListener& listener);

}  // namespace diverge
