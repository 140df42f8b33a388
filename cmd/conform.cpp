#include "cmd/console.h"
#include "cmd/generation.h"
#include "cmd/workbench.h"
#include "engine/ir/text_format.h"
#include "fuzz/stop.h"
#include "oracles/conformance/conformance.h"
#include "oracles/conformance/opinfo.h"
#include "oracles/native/native_target.h"
#include "oracles/torch/runtime.h"
#include "oracles/torch/torch_target.h"

namespace diverge::cmd {
namespace {

using conformance::Gap;
using conformance::Tally;
using ByName = std::map<std::string, int>;

// Feeds programs to a survey until the time is up or a signal asks to stop.
class Feeder {
 public:
  Feeder(conformance::Survey& survey, double seconds)
      : survey_(survey), deadline_(clock_seconds() + seconds) {}

  bool wants_more() const { return stop_signal() == 0 && clock_seconds() < deadline_; }

  void feed(const Program& program, const std::string& origin) {
    if (!wants_more()) return;
    survey_.add(program, origin);
    if (status_.is_due())
      status_.show(fmt::format("{}, {} differ", counted(survey_.tally().total(), "program"),
                               survey_.tally().differing));
  }

 private:
  conformance::Survey& survey_;
  double deadline_;
  StatusLine status_;
};

void feed_generated(const Arguments& arguments, Feeder& feeder) {
  const Stream stream = stream_of(arguments);
  const int64_t count = arguments.integer("--count", arguments.has("--time") ? INT64_MAX : 1000, 0);
  const Generator generator(grammar_of(arguments, {}));
  for (int64_t i = 0; i < count && feeder.wants_more(); ++i) {
    feeder.feed(generator.generate(stream.program_seed(i)),
                fmt::format("program {} of seed {}", stream.position(i), stream.seed));
  }
}

void feed_opinfo(const Arguments& arguments, Runtime& runtime, Feeder& feeder, ByName& unspellable) {
  const Stream stream = stream_of(arguments);
  const std::map<std::string, double> chosen = grammar_of(arguments, {}).ops;
  for (const auto& [op, weight] : chosen) {
    if (find_op(op) == nullptr) throw BadInput("--ops: there is no op '{}'; `diverge ops` lists them", op);
  }
  for (const Op& op : catalog()) {
    if (!feeder.wants_more() || (!chosen.empty() && !chosen.contains(std::string(op.name)))) continue;
    conformance::OpInfoCases found = conformance::read_opinfo(runtime, op, stream.shards, stream.shard);
    unspellable.merge(found.unspellable);
    for (const auto& [origin, program] : found.cases) feeder.feed(program, origin);
  }
}

int total(const ByName& counts) {
  int sum = 0;
  for (const auto& [reason, count] : counts) sum += count;
  return sum;
}

void print_tally_json(const Tally& tally, const ByName& unspellable) {
  std::vector<Json> gaps;
  for (const Gap& gap : tally.gaps) {
    gaps.push_back(Json::object({{"title", gap.title},
                                 {"hits", gap.hits},
                                 {"origin", gap.origin},
                                 {"program", to_text(gap.example)}}));
  }
  print(Json::object({{"programs", tally.total()},
                      {"conforming", tally.conforming},
                      {"rejected", tally.rejected},
                      {"differing", tally.differing},
                      {"inconclusive", tally.inconclusive},
                      {"unspellable", unspellable},
                      {"gaps", gaps}}));
}

void print_counts(std::string_view heading, const ByName& counts) {
  if (counts.empty()) return;
  print_line(fmt::format("{}:", heading));
  for (const auto& [reason, count] : counts) print_line(fmt::format("{:7}  {}", count, reason));
  print_line();
}

void print_tally(const Tally& tally, const ByName& unspellable) {
  for (const Gap& gap : tally.gaps) {
    print_line(fmt::format("{} ({}, such as {})", gap.title, counted(gap.hits, "program"), gap.origin));
    print_line(indented(to_text(gap.example)));
  }
  print_counts("Inconclusive", tally.inconclusive);
  print_counts("OpInfo inputs that no program can spell", unspellable);
  print_line(fmt::format("{}: {} give the same results, {} are rejected by both, {} inconclusive, {} differ",
                         counted(tally.total(), "program"), tally.conforming, tally.rejected,
                         total(tally.inconclusive), tally.differing));
}

int run_conform(const Arguments& arguments) {
  const std::vector<std::string> files = expand_directories(arguments.all("files"));
  if (arguments.has("files") && arguments.has("--opinfo")) throw BadInput("give either files or --opinfo");
  std::vector<Program> programs;
  for (const std::string& file : files) programs.push_back(read_program(file));

  const auto runtime = std::make_shared<Runtime>(target_options(arguments, /*needs_torch=*/true));
  const std::unique_ptr<Target> torch = make_torch_target(runtime);
  const std::unique_ptr<Target> engine = make_native_target({});
  conformance::Survey survey(*engine, *torch, !arguments.has("--no-minimize"));
  ByName unspellable;
  try {
    Feeder feeder(survey, arguments.duration("--time", kNever));
    for (size_t i = 0; i < files.size(); ++i) feeder.feed(programs[i], files[i]);
    if (arguments.has("--opinfo")) {
      feed_opinfo(arguments, *runtime, feeder, unspellable);
    } else if (!arguments.has("files")) {
      feed_generated(arguments, feeder);
    }
  } catch (const Interrupted&) {
    say("interrupted; this is the result so far");
  }
  const Tally tally = survey.tally();
  (arguments.json() ? print_tally_json : print_tally)(tally, unspellable);
  return tally.gaps.empty() ? kNothingToReport : kDivergence;
}

}  // namespace

Command conform_command() {
  std::vector<Option> options = generation_options();
  std::erase_if(options, [](const Option& option) {
    return option.name == "--jobs" || option.name == "--no-minimize";
  });
  options.push_back({"--no-minimize", "", "Show differences as they come"});
  options.push_back({"--opinfo", "", "Run the sample and error inputs of PyTorch's OpInfo table"});
  options.push_back(
      {.name = "files", .value = "FILE", .help = "Programs, or directories of them", .many = true});
  return {
      "conform",
      "Compare the engine's eager mode with PyTorch's",
      "Runs 1000 generated programs unless told otherwise. A difference is a gap of the engine, not a "
      "PyTorch bug, and is not stored.",
      {"conform --python .venv --count 5000 --seed 1", "conform --python .venv --opinfo --ops pad,conv2d"},
      options,
      run_conform};
}

}  // namespace diverge::cmd
