#include <algorithm>
#include <cmath>

#include "cmd/console.h"
#include "cmd/generation.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "engine/ir/text_format.h"
#include "fuzz/campaign/campaign.h"

namespace diverge::cmd {
namespace {

// With no limit given. PyTorch takes seconds just to start.
constexpr double kShortRunSeconds = 10;
constexpr double kShortTorchRunSeconds = 120;

CampaignOptions campaign_of(const Arguments& arguments) {
  CampaignOptions options{.corpus = arguments.corpus(),
                          .command_line = arguments.command_line,
                          .target = target_options(arguments),
                          .stream = stream_of(arguments)};
  options.grammar = grammar_of(arguments, options.target);
  const double short_run = options.grammar.for_torch ? kShortTorchRunSeconds : kShortRunSeconds;
  options.seconds = arguments.duration("--time", arguments.has("--count") ? kNever : short_run);
  options.count = arguments.integer("--count", options.count, 0);
  options.jobs = static_cast<int>(arguments.integer("--jobs", 1, 1, 1024));
  options.minimize = !arguments.has("--no-minimize");
  options.feedback = !arguments.has("--no-feedback");
  options.steering = !arguments.has("--no-steering");
  options.sharing = !arguments.has("--no-sharing");
  options.aim = !arguments.has("--no-aim");
  for (const std::string& file : expand_directories(arguments.all("--mutate"))) {
    options.examples.push_back(read_program(file));
  }
  return options;
}

int64_t count_new(const CampaignStatus& status) {
  return std::count_if(status.discoveries.begin(), status.discoveries.end(),
                       [](const Discovery& discovery) { return discovery.is_alarm(); });
}

double percent(int64_t part, const Counts& counts) {
  return 100.0 * part / std::max<int64_t>(counts.programs, 1);
}

std::string progress_text(const CampaignStatus& status) {
  const Counts& counts = status.run.counts;
  const double rate = counts.programs / status.seconds;
  return fmt::format("{}  {} ({:.{}f}/s), {:.0f}% compared, {} ({} new){}", duration_text(status.seconds),
                     counted(counts.programs, "program"), rate, rate < 100 ? 1 : 0,
                     percent(counts.compared, counts), counted(status.discoveries.size(), "finding"),
                     count_new(status), status.minimizing > 0 ? ", minimizing" : "");
}

CampaignStatus run_with_progress(const CampaignOptions& options) {
  StatusLine line;
  const auto announce = [&](const std::string& text) {
    line.clear();
    say(text);
  };
  CampaignListener listener;
  listener.on_start = [&](const CampaignStatus& status) {
    const std::string& baseline = status.run.build.baseline;
    announce(fmt::format("fuzzing {}{} with seed {} and {}, into {}", build_text(status.run.build),
                         baseline.empty() ? "" : " against " + baseline, status.run.seed,
                         counted(options.jobs, "job"), options.corpus));
  };
  listener.on_status = [&](const CampaignStatus& status) {
    if (line.is_due()) line.show(progress_text(status));
  };
  listener.on_new_finding = [&](const Finding& finding) {
    announce(fmt::format("{} finding {}  {}, {}: {}", name(finding.state), finding.id, name(finding.kind()),
                         counted(finding.best.ops, "op"), headline(finding)));
  };
  listener.on_warning = [&](const std::string& warning) { announce("warning: " + warning); };
  return run_campaign(options, listener);
}

void print_json(const CampaignStatus& status, const CampaignOptions& options) {
  std::vector<Json> findings;
  for (const Discovery& discovery : status.discoveries) {
    Json members = json_of(discovery.finding);
    members["new"] = discovery.is_new;
    findings.push_back(members);
  }
  const Counts& counts = status.run.counts;
  print(Json::object(
      {{"programs", counts.programs},
       {"compared", counts.compared},
       {"inconclusive", counts.inconclusive},
       {"invalid", counts.invalid},
       {"diverged", counts.diverged},
       {"old", status.old},
       {"changed", status.run.build.baseline.empty()
                       ? Json()
                       : Json{{"lines", status.changed_lines}, {"reached", status.reached_lines}}},
       {"not_reproduced", status.dropped},
       {"postponed", status.postponed},
       {"features", status.features},
       {"seconds", std::round(status.seconds * 1000) / 1000},
       {"cpu_seconds", std::round(status.run.cpu_seconds * 1000) / 1000},
       {"seed", options.stream.seed},
       {"build", json_of(status.run.build)},
       {"interrupted", stop_signal() != 0},
       {"shortfall", status.shortfall.empty() ? Json() : Json(status.shortfall)},
       {"findings", findings}}));
}

void print_summary(const CampaignStatus& status, const Arguments& arguments) {
  const Counts& counts = status.run.counts;
  print_line(
      fmt::format("{} in {} ({:.1f} CPU-seconds): {:.1f}% compared, {:.1f}% inconclusive, {:.1f}% invalid",
                  counted(counts.programs, "program"), duration_text(status.seconds), status.run.cpu_seconds,
                  percent(counts.compared, counts), percent(counts.inconclusive, counts),
                  percent(counts.invalid, counts)));
  if (!status.run.build.baseline.empty()) {
    print_line(fmt::format("Reached {} of {}. {} failed on the baseline too.", status.reached_lines,
                           counted(status.changed_lines, "changed line"), counted(status.old, "program")));
  }
  if (status.dropped > 0) {
    print_line(fmt::format("Dropped {} that did not happen again in a new process.",
                           counted(status.dropped, "divergence")));
  }
  if (status.postponed > 0) {
    print_line(fmt::format("There was no time to look into {}; later runs on this corpus will.",
                           counted(status.postponed, "more divergence")));
  }
  std::vector<Finding> fresh;
  for (const Discovery& discovery : status.discoveries) {
    if (discovery.is_alarm()) fresh.push_back(discovery.finding);
  }
  const size_t old = status.discoveries.size() - fresh.size();
  print_line(fmt::format("{}{}.", fresh.empty() ? "No new findings" : counted(fresh.size(), "new finding"),
                         old > 0 ? fmt::format(", and {} that the corpus {}had", old,
                                               arguments.has("--baseline") ? "or the baseline " : "")
                                 : ""));
  if (!fresh.empty()) {
    print_line();
    print_findings(fresh);
  }

  if (fresh.empty() && !status.shortfall.empty()) return;
  print_line("\nNext:");
  const auto suggest = [&](const std::vector<std::string>& words, bool with_target) {
    print_line("  " + follow_up(words, arguments, with_target));
  };
  if (!fresh.empty()) {
    suggest({"show", fresh.front().id}, false);
    suggest({"export", fresh.front().id, "--format", "py", "-o", "repro.py"}, false);
    suggest({"report", "--format", "html", "-o", "report.html"}, false);
    return;
  }
  if (old > 0) suggest({"list"}, false);
  if (status.run.build.target == "native" && !arguments.has("--inject")) {
    suggest({"fuzz", "--python", "python3", "--time", "10m"}, false);
  } else {
    suggest({"fuzz", "--time", "1h"}, true);
  }
}

int run_fuzz(const Arguments& arguments) {
  const CampaignOptions options = campaign_of(arguments);
  const CampaignStatus status = run_with_progress(options);
  if (arguments.json()) {
    print_json(status, options);
  } else {
    print_summary(status, arguments);
  }
  if (count_new(status) > 0) return kDivergence;
  if (status.shortfall.empty()) return kNothingToReport;
  if (stop_signal() != 0 && status.run.counts.programs == 0) return 128 + stop_signal();
  say("diverge: " + status.shortfall);
  return kEnvironmentFailed;
}

}  // namespace

Command fuzz_command() {
  std::vector<Option> options = generation_options();
  options.push_back(baseline_option());
  options.push_back({"--no-aim", "", "Do not aim at the lines that differ from the baseline"});
  options.push_back({"--mutate", "PATH", "Also mutate this .dvg file, or those in this directory"});
  options.push_back({"--no-feedback", "", "Do not mutate programs that reached something new"});
  options.push_back({"--no-steering", "", "Do not steer away from known bugs"});
  options.push_back({"--no-sharing", "", "Do not give more time to the focuses and paths that pay"});
  return {"fuzz",
          "Generate, judge, confirm, minimize and store",
          "With no limit given, a short run. --time covers minimization too. Ctrl-C keeps everything.\n"
          "Exits 1 if there is a new or regressed finding, and 3 if too few programs were compared.",
          {"fuzz", "fuzz --python .venv --time 8h --jobs 16", "fuzz --python python3 --focus guards,unbacked",
           "fuzz --python tonight --baseline yesterday --time 30m"},
          options,
          run_fuzz};
}

}  // namespace diverge::cmd
