// One run of the fuzzer: generate, judge, confirm, minimize, store.
//
// The calling process only supervises. Each job is a forked process with a target and a corpus connection
// of its own, and dies with the supervisor. A job that the engine crashes or hangs is started again, and
// makes a finding of the program that it was running. A finding is announced only once it is on disk.
#pragma once

#include <functional>
#include <limits>

#include "corpus/records.h"
#include "fuzz/stop.h"
#include "fuzz/targets.h"

namespace diverge {

struct CampaignOptions {
  std::string corpus;
  std::string command_line;  // for the record
  TargetOptions target;
  GrammarOptions grammar;
  Stream stream;
  double seconds = kNever;  // of wall time, for everything
  int64_t count = std::numeric_limits<int64_t>::max();
  int jobs = 1;
  bool minimize = true;
  bool feedback = true;           // mutate programs that reached something new
  bool steering = true;           // generate fewer programs that hit known bugs
  bool sharing = true;            // give more time to the focuses and paths that pay
  bool aim = true;                // at the difference from the baseline
  std::vector<Program> examples;  // to mutate besides the corpus's seeds
  // Called in each job's process.
  std::function<std::unique_ptr<Target>(const TargetOptions&)> make_target = diverge::make_target;
  // A job that uses this much CPU time on one program has hung.
  double hang_seconds = 20;
};

struct Discovery {
  Finding finding;
  bool is_new = false;  // the corpus lacked it before this run, or had it as fixed

  // A regression fails every run that meets it, until someone triages it.
  bool is_alarm() const {
    return finding.needs_attention() && (is_new || finding.standing == Standing::Regression);
  }
};

struct CampaignStatus {
  RunRecord run;  // its ID is empty until the target has started
  double seconds = 0;
  int64_t features = 0;
  int64_t dropped = 0;        // divergences that never failed alone
  int64_t postponed = 0;      // and those that went to the corpus's backlog
  int64_t old = 0;            // divergences that the baseline has too
  int64_t changed_lines = 0;  // at the end: those that differ from the baseline
  int64_t reached_lines = 0;  // and those of them that this run has run
  int minimizing = 0;         // jobs that are investigating a candidate
  // At the end, if the run compared too little to say that all is well: how little, and the commonest reason.
  std::string shortfall;
  std::vector<Discovery> discoveries;  // every finding that this run has hit, ranked
};

// None may be empty.
struct CampaignListener {
  std::function<void(const CampaignStatus&)> on_start;
  std::function<void(const CampaignStatus&)> on_status;  // several times a second
  std::function<void(const Finding&)> on_new_finding;    // for each that is an alarm
  std::function<void(const std::string&)> on_warning;
};

// Returns when a limit is reached, or within seconds of `stop_signal`. Throws BadInput and EnvironmentError.
CampaignStatus run_campaign(const CampaignOptions& options, const CampaignListener& listener);

}  // namespace diverge
