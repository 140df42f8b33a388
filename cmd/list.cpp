#include <algorithm>

#include "cmd/console.h"
#include "cmd/present.h"
#include "corpus/corpus.h"

namespace diverge::cmd {
namespace {

std::vector<std::string> kind_names() {
  std::vector<std::string> names = {"silent"};
  for (int kind = 0; kind <= static_cast<int>(Kind::NotImplemented); ++kind)
    names.emplace_back(name(static_cast<Kind>(kind)));
  return names;
}

bool passes_filters(const Finding& finding, const Arguments& arguments) {
  const auto allows = [&](const std::string& option, std::string_view value) {
    const std::vector<std::string> allowed = arguments.all(option);
    return allowed.empty() || std::find(allowed.begin(), allowed.end(), value) != allowed.end();
  };
  const std::string text = arguments.find("--grep").value_or("");
  const auto has_text = [&](const std::string& field) { return field.find(text) != std::string::npos; };
  return (allows("--kind", name(finding.kind())) ||
          (is_silent(finding.kind()) && allows("--kind", "silent"))) &&
         allows("--state", name(finding.state)) && allows("--stage", finding.best.blame.stage) &&
         allows("--target", finding.best.build.target) &&
         (!arguments.has("--confirmed") || finding.best.confirmed()) &&
         (has_text(finding.title()) || has_text(finding.note) || has_text(finding.best.program));
}

// Lower comes first. Ties stay in the order of rank.
int64_t sort_key(const Finding& finding, const std::string& order) {
  if (order == "hits") return -finding.hits;
  if (order == "ops") return finding.best.ops;
  if (order == "first") return -finding.first_seen;
  if (order == "last") return -finding.last_seen;
  return 0;
}

int run_list(const Arguments& arguments) {
  std::vector<Finding> findings = Corpus(arguments.corpus(), Access::Read).findings();
  std::erase_if(findings, [&](const Finding& finding) { return !passes_filters(finding, arguments); });
  const std::string order = arguments.text("--sort", "kind");
  std::stable_sort(findings.begin(), findings.end(), [&](const Finding& a, const Finding& b) {
    return sort_key(a, order) < sort_key(b, order);
  });

  if (arguments.json()) {
    std::vector<Json> listed;
    for (const Finding& finding : findings) listed.push_back(json_of(finding));
    print(listed);
  } else if (findings.empty()) {
    print_line("No findings.");
  } else {
    print_findings(findings);
  }
  return kNothingToReport;
}

}  // namespace

Command list_command() {
  return {"list",
          "List the corpus's findings",
          "",
          {"list", "list --state new,regressed --kind silent --sort hits"},
          {{.name = "--state",
            .value = "S,..",
            .help = "Only in these states",
            .choices = state_names(),
            .list = true},
           {.name = "--kind",
            .value = "K,..",
            .help = "Only of these kinds",
            .choices = kind_names(),
            .list = true},
           {.name = "--stage", .value = "S,..", .help = "Only those blamed on these stages", .list = true},
           {"--confirmed", "", "Only those that failed every time that they ran alone"},
           {"--grep", "TEXT", "Only with this text in the title, the note or the program"},
           {"--sort",
            "KEY",
            "Silent kinds, most hits, fewest ops, or latest sighting first",
            {"kind", "hits", "ops", "first", "last"}}},
          run_list};
}

}  // namespace diverge::cmd
