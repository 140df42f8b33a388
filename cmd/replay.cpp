#include "fuzz/triage/replay.h"
#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "engine/core/text.h"
#include "fuzz/stop.h"

namespace diverge::cmd {
namespace {

std::vector<Finding> chosen_findings(const Corpus& corpus, const Arguments& arguments) {
  if (!arguments.has("ID")) return corpus.findings();
  std::vector<Finding> findings;
  for (const std::string& id : arguments.all("ID")) findings.push_back(corpus.finding(id));
  return findings;
}

int run_replay(const Arguments& arguments) {
  Workbench bench(arguments);
  Corpus corpus(arguments.corpus(), Access::Update);
  const std::vector<Finding> findings = chosen_findings(corpus, arguments);
  say(fmt::format("replaying {} on {}", counted(findings.size(), "finding"),
                  build_text(bench.target().build())));

  std::vector<Json> results;
  std::vector<Json> skipped;
  std::map<ReplayStatus, int> totals;
  std::vector<std::string> mended, broken;
  bool alarm = false;
  int unjudged = 0;
  ReplayListener listener;
  listener.on_result = [&](const Replayed& replayed) {
    const Finding& finding = replayed.finding;
    ++totals[replayed.status];
    alarm |= replayed.is_alarm();
    if (replayed.fixed_by_change) mended.push_back(finding.id);
    if (replayed.verdict.standing == Standing::Regression) broken.push_back(finding.id);
    results.push_back(Json::object({{"id", finding.id},
                                    {"status", name(replayed.status)},
                                    {"state", name(finding.state)},
                                    {"regression", json_of(replayed.verdict.standing)},
                                    {"fixed_by_change", replayed.fixed_by_change},
                                    {"kind", name(finding.kind())},
                                    {"title", finding.title()},
                                    {"now", json_of(replayed.verdict)}}));
    const bool is_plain = replayed.verdict.outcome == Outcome::Agree ||
                          (replayed.verdict.diverges() && replayed.verdict.kind == finding.kind());
    (arguments.json() ? say : print_line)(
        fmt::format("{}  {:9}  {}: {}{}", finding.id, name(replayed.status), name(finding.kind()),
                    replayed.status == ReplayStatus::Fixed ? finding.title() : headline(finding),
                    is_plain ? "" : "; now " + verdict_text(replayed.verdict)));
    if (stop_signal() != 0) throw Interrupted();
  };
  listener.on_skipped = [&](const Finding& finding, const std::string& reason) {
    skipped.push_back(Json::object({{"id", finding.id}, {"reason", reason}}));
    unjudged += reason.starts_with(kCannotJudge);
    say(fmt::format("{}  skipped    {}", finding.id, reason));
  };
  replay(corpus, bench.target(), findings, arguments.command_line, bench.options().backend, listener);
  if (!alarm && unjudged > results.size())
    throw EnvironmentError("this build cannot judge {} of the {}", unjudged,
                           counted(findings.size(), "finding"));
  if (results.empty() && !skipped.empty())
    throw BadInput("none of the findings can be replayed on this target");

  if (arguments.json()) {
    print(Json::object({{"results", results}, {"skipped", skipped}}));
  } else {
    print_line(fmt::format("{} failing, {} fixed, {} regressed, {} flaky", totals[ReplayStatus::Failing],
                           totals[ReplayStatus::Fixed], totals[ReplayStatus::Regressed],
                           totals[ReplayStatus::Flaky]));
    if (arguments.has("--baseline")) {
      const auto listed = [](const std::vector<std::string>& ids) {
        return ids.empty() ? "none" : join(ids);
      };
      print_line(fmt::format("The change fixed: {}\nThe change broke: {}", listed(mended), listed(broken)));
    }
  }
  return alarm ? kDivergence : kNothingToReport;
}

}  // namespace

Command replay_command() {
  return {"replay",
          "Rerun the corpus: still failing, fixed, regressed",
          "Exits 1 if a finding fails that is not triaged as known or ignored.",
          {"replay --python nightly-env", "replay 3fa9 --python .venv"},
          {{.name = "ID", .value = "ID", .help = "Only these findings", .many = true}, baseline_option()},
          run_replay};
}

}  // namespace diverge::cmd
