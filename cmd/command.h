// A subcommand as data. Parsing, help and shell completion all follow from it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace diverge::cmd {

// Exit statuses.
inline constexpr int kNothingToReport = 0;
inline constexpr int kDivergence = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kEnvironmentFailed = 3;
inline constexpr int kNothingJudged = 4;
// Those that `git bisect run` takes to mean "skip this commit" and "give up". Any other but 0 reads as "bad".
inline constexpr int kSkipCommit = 125;
inline constexpr int kAbortBisection = 128;

struct Option {
  std::string name;   // "--seed"; a name without dashes is positional
  std::string value;  // what the help calls its value; empty for a switch
  std::string help;
  std::vector<std::string> choices;  // if not empty, the only valid values
  bool required = false;
  bool many = false;  // a positional that takes all the remaining words
  bool list = false;  // each value is a list with commas
};

// What was given for each option. The accessors throw BadInput, naming the option.
struct Arguments {
  std::map<std::string, std::vector<std::string>> values;
  std::string command_line;

  bool has(const std::string& name) const { return values.contains(name); }
  std::vector<std::string> all(const std::string& name) const;
  // These take the last one given.
  std::optional<std::string> find(const std::string& name) const;
  std::string text(const std::string& name, const std::string& fallback = "") const;
  int64_t integer(const std::string& name, int64_t fallback, int64_t low, int64_t high = INT64_MAX) const;
  // "90", "90s", "1.5m", "1h30m"; in seconds.
  double duration(const std::string& name, double fallback) const;

  bool json() const { return has("--json"); }
  std::string corpus() const { return text("--corpus", "diverge-corpus"); }
};

struct Command {
  std::string name;
  std::string summary;
  std::string details;
  std::vector<std::string> examples;  // each without the leading "diverge "
  std::vector<Option> options;
  int (*run)(const Arguments&) = nullptr;
};

// In the order of the help.
std::vector<Command> commands();
// The options that every command accepts.
std::vector<Option> shared_options();
// For those that compare two builds.
Option baseline_option();

Command bisect_command();
Command check_command();
Command completion_command();
Command conform_command();
Command doctor_command();
Command explain_command();
Command export_command();
Command faults_command();
Command fuzz_command();
Command gen_command();
Command import_command();
Command list_command();
Command merge_command();
Command minimize_command();
Command ops_command();
Command replay_command();
Command report_command();
Command show_command();
Command triage_command();

}  // namespace diverge::cmd
