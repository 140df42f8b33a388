// What a corpus holds, as plain values. Every string may come from someone else's corpus, so it is only
// ever text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "oracles/target.h"

namespace diverge {

using Timestamp = int64_t;  // microseconds since 1970, UTC

Timestamp current_time();
// "2025-03-01 14:07 UTC"
std::string time_text(Timestamp time);

enum class State : uint8_t { New, Known, Ignored, Fixed, Regressed };

std::vector<std::string> state_names();
std::string_view name(State state);
// Throws BadInput.
State parse_state(std::string_view text);

// One program that shows a bug.
struct Occurrence {
  std::string id;       // a hash of the program; the corpus fills it in
  std::string program;  // .dvg text
  int ops = 0;
  Verdict verdict;
  Blame blame;  // the stage is empty if it was not looked for
  Build build;  // where it failed
  bool minimized = false;
  // Runs of the program alone, each in a new process, and how many of them failed.
  int attempts = 0;
  int failures = 0;
  bool passes_now = false;  // at its latest replay

  bool confirmed() const { return attempts > 0 && failures == attempts; }
  bool flaky() const { return failures > 0 && failures < attempts; }
};

// A signature under which a finding has been seen. Its ID is a hash of it, and so the same in every corpus.
struct Alias {
  std::string id;
  std::string signature;
};

// What became of a finding on one build.
struct Sighting {
  Build build;
  Timestamp first = 0;  // the first and last failure; 0 if it never failed there
  Timestamp last = 0;
  Timestamp passed = 0;  // the last replay that did not fail, or 0
  int64_t hits = 0;
};

// One bug.
struct Finding {
  std::string id;
  Occurrence best;             // the one to show: minimized, still failing, confirmed, small
  std::vector<Alias> aliases;  // its own first
  State state = State::New;
  Timestamp state_since = 0;  // when it was first seen, triaged, fixed or seen again
  std::string link;
  std::string note;
  int64_t hits = 0;  // generated programs that ran into it
  Timestamp first_seen = 0;
  Timestamp last_seen = 0;
  std::vector<Sighting> sightings;  // one for each build, oldest first
  // Of the build on which it last failed, and the baseline that it had then.
  Standing standing = Standing::Unknown;
  Build last_build;

  Kind kind() const { return best.verdict.kind; }
  const std::string& title() const { return best.verdict.title; }
  bool is_open() const { return state == State::New || state == State::Regressed; }
  // Whether it should fail a nightly job.
  bool needs_attention() const { return is_open() && standing != Standing::Old; }
};

struct Counts {
  int64_t programs = 0;
  int64_t compared = 0;
  int64_t inconclusive = 0;
  int64_t invalid = 0;
  int64_t diverged = 0;
};

// One command that ran programs and stored the outcome.
struct RunRecord {
  std::string id;
  std::string command;  // "fuzz", "replay" or "check"
  std::string options;  // the command line
  uint64_t seed = 0;
  Build build;
  Timestamp started = 0;
  Timestamp updated = 0;  // its end, or the last sign of life
  Counts counts;
  double cpu_seconds = 0;
};

// A point on a run's curves.
struct Progress {
  double seconds = 0;  // since the run started
  int64_t programs = 0;
  int64_t findings = 0;  // distinct ones that this run has hit
  int64_t features = 0;  // distinct ones of the compiler that the corpus has reached
};

enum class Topic : uint8_t {
  Op,       // programs that use an op
  Feature,  // programs that use a part of the language: "backward", "custom op", "dynamic=on"
  Reason,   // inconclusive programs, by reason
};

struct Tally {
  Topic topic = Topic::Op;
  std::string name;
  int64_t programs = 0;
  int64_t compared = 0;
};

// An executable line in which a build differs from its baseline.
struct LineRecord {
  std::string file;
  int number = 0;
  std::string function;
  std::string text;
  Timestamp reached = 0;  // when a program was last seen to run it, or 0
};

// A program to mutate, kept because it was the smallest to reach some features of the compiler.
struct Seed {
  std::string program;
  std::vector<uint64_t> features;
};

}  // namespace diverge
