#include "cmd/console.h"
#include "cmd/present.h"
#include "corpus/corpus.h"
#include "engine/core/text.h"
#include "reports/digest.h"

namespace diverge::cmd {
namespace {

Json time_or_null(Timestamp time) { return time == 0 ? Json() : Json(time_text(time)); }

void print_json(const Finding& finding, const std::vector<Occurrence>& occurrences) {
  std::vector<Json> aliases;
  for (const Alias& alias : finding.aliases)
    aliases.push_back(Json::object({{"id", alias.id}, {"signature", alias.signature}}));
  std::vector<Json> sightings;
  for (const Sighting& sighting : finding.sightings) {
    sightings.push_back(Json::object({{"build", json_of(sighting.build)},
                                      {"first", time_or_null(sighting.first)},
                                      {"last", time_or_null(sighting.last)},
                                      {"passed", time_or_null(sighting.passed)},
                                      {"hits", sighting.hits}}));
  }
  std::vector<Json> programs;
  for (const Occurrence& occurrence : occurrences) {
    programs.push_back(Json::object({{"id", occurrence.id},
                                     {"kind", name(occurrence.verdict.kind)},
                                     {"ops", occurrence.ops},
                                     {"confirmed", occurrence.confirmed()},
                                     {"program", occurrence.program}}));
  }
  const Occurrence& best = finding.best;
  Json members = json_of(finding);
  members.update({{"program", best.program},
                  {"detail", best.verdict.detail},
                  {"ablation", best.blame.ablation},
                  {"hunks", best.blame.hunks},
                  {"aliases", aliases},
                  {"sightings", sightings},
                  {"occurrences", programs}});
  print(members);
}

void print_section(std::string_view heading, const std::string& text) {
  if (!text.empty()) print_line(fmt::format("\n{}\n{}", heading, indented(text)));
}

// A traceback through PyTorch runs to hundreds of lines, and ends with what matters.
std::string last_lines(const std::string& text) {
  constexpr int kLines = 20;
  const std::vector<std::string> lines = split(text, '\n');
  if (lines.size() <= kLines) return text;
  return "(--all shows what comes before)\n" + join({lines.end() - kLines, lines.end()}, "\n");
}

std::string sighting_text(const Sighting& sighting) {
  std::vector<std::string> parts;
  if (sighting.first != 0) {
    parts.push_back(fmt::format("failed from {} to {}, {}", time_text(sighting.first),
                                time_text(sighting.last), counted(sighting.hits, "hit")));
  }
  if (sighting.passed != 0) parts.push_back("passed on " + time_text(sighting.passed));
  return build_text(sighting.build) + ": " + join(parts, "; ");
}

void print_text(const Finding& finding, const std::vector<Occurrence>& occurrences, bool all) {
  const Occurrence& best = finding.best;
  print_line(fmt::format("{}  {}: {}\n", finding.id, name(finding.kind()), headline(finding)));
  std::vector<std::vector<std::string>> facts = {
      {"State", fmt::format("{} since {}", name(finding.state), time_text(finding.state_since))},
      {"Baseline", reports::standing_text(finding)},
      {"Link", finding.link},
      {"Blame", reports::blame_text(best.blame)},
      {"Alone", best.attempts == 0
                    ? "not run"
                    : fmt::format("failed {} of {}", best.failures, counted(best.attempts, "run"))},
      {"Size", counted(best.ops, "op") + (best.minimized ? "" : ", not minimized")}};
  std::erase_if(facts, [](const auto& fact) { return fact.back().empty(); });
  print_table(facts);

  print_section("Note", finding.note);
  print_section("Program", best.program);
  print_section(is_silent(finding.kind()) ? "Difference" : "Log",
                all ? best.verdict.detail : last_lines(best.verdict.detail));
  if (finding.standing == Standing::Regression) {
    print_section("Changes that it runs through", best.blame.hunks);
    print_section("To bisect", reports::bisect_commands(finding));
  }
  print_section("Ablation", join(best.blame.ablation, "\n"));

  std::string text;
  for (const Sighting& sighting : finding.sightings) text += sighting_text(sighting) + "\n";
  print_section("Builds", text);
  text.clear();
  for (const Alias& alias : finding.aliases) text += fmt::format("{}  {}\n", alias.id, alias.signature);
  print_section("Signatures", text);
  text.clear();
  for (const Occurrence& occurrence : occurrences) {
    text += fmt::format("{}  {}, {}\n", occurrence.id, counted(occurrence.ops, "op"),
                        verdict_text(occurrence.verdict));
    if (all) text += indented(occurrence.program) + "\n\n";
  }
  if (occurrences.size() > 1) print_section("Occurrences", text);
}

int run_show(const Arguments& arguments) {
  const Corpus corpus(arguments.corpus(), Access::Read);
  const Finding finding = corpus.finding(arguments.text("ID"));
  if (arguments.json()) {
    print_json(finding, corpus.occurrences(finding.id));
  } else {
    print_text(finding, corpus.occurrences(finding.id), arguments.has("--all"));
  }
  return kNothingToReport;
}

}  // namespace

Command show_command() {
  return {"show",
          "Show one finding",
          "",
          {"show 3fa9"},
          {{.name = "ID", .value = "ID", .help = "A finding's ID, or the start of it", .required = true},
           {"--all", "", "Print the whole log, and the program of every occurrence"}},
          run_show};
}

}  // namespace diverge::cmd
