// What a report says, apart from its format: the corpus, sorted and summed for someone who has been away
// for a night.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "corpus/corpus.h"

namespace diverge::reports {

struct Section {
  std::string title;
  bool is_news = false;           // new, regressed, or fixed in the night
  std::vector<Finding> findings;  // the night's first, and otherwise by rank
};

struct Point {
  double x = 0;
  double y = 0;
};

// A count that grows with the seconds spent fuzzing. Time between runs is left out.
struct Curve {
  std::string label;
  std::vector<Point> points;
};

// The night is the runs that started in the 24 hours before the corpus's last sign of life.
struct Night {
  Timestamp start = 0;
  Timestamp end = 0;
  int runs = 0;
  std::vector<std::string> builds;
  Counts counts;  // of its fuzzing
  double cpu_seconds = 0;
  std::vector<Tally> tallies;
  std::optional<Build> compared;  // the latest build that it compared with a baseline

  bool changed(const Finding& finding) const { return finding.state_since >= start; }
};

// The changed lines of one function.
struct ChangedFunction {
  std::string name;  // with its file
  int lines = 0;
  std::vector<LineRecord> unreached;
};

struct Digest {
  Night night;
  std::vector<Section> sections;        // in the order of reading; every finding is in one
  std::vector<RunRecord> runs;          // oldest first
  std::vector<ChangedFunction> change;  // of `night.compared`; those with the most unreached lines first
  std::vector<Curve> findings_over_time;
  std::vector<Curve> coverage_over_time;
};

Digest read_digest(const Corpus& corpus);

// The tallies of one topic, the most frequent first.
std::vector<Tally> tallies_of(const Night& night, Topic topic);

// Phrases that the formats share.

// "2 new, 0 regressed, 1 fixed", after "1 regression, " if there was a baseline
std::string headline(const Digest& digest);
// Two sentences: the runs, and what became of their programs.
std::string night_text(const Night& night);
// How much of the change was reached.
std::string change_text(const Digest& digest);
// "12: return x", a line for each.
std::string unreached_text(const ChangedFunction& function);
// Empty if it is not known.
std::string standing_text(const Finding& finding);
// For a shell in the checkout. Empty unless the builds were two of its commits.
std::string bisect_commands(const Finding& finding);
std::string build_text(const Build& build);
// "inductor: remove_noop_ops"; empty if unknown.
std::string blame_text(const Blame& blame);
// "confirmed", "unconfirmed" or "flaky (2 of 5)"
std::string confidence_text(const Occurrence& occurrence);
// "12,345"
std::string count_text(int64_t count);
// "45 s", "12 min", "3.5 h"
std::string duration_text(double seconds);

struct Listing {
  std::string language;  // "python" or "dvg"
  std::string text;
};

// The repro to show: a script for a finding in PyTorch, and otherwise the program. A program that this
// release cannot read or print is shown as it was stored.
Listing repro_listing(const Finding& finding);

}  // namespace diverge::reports
