#include "cmd/present.h"

#include "cmd/console.h"

namespace diverge::cmd {
namespace {

std::string_view standing_tag(Standing standing) {
  return standing == Standing::Regression ? "[regression] " : standing == Standing::Old ? "[old] " : "";
}

}  // namespace

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json json_of(Standing standing) {
  return standing == Standing::Unknown ? Json() : Json(standing == Standing::Regression);
}

Json json_of(const Finding& finding) {
  const Occurrence& best = finding.best;
  return {{"id", finding.id},
          {"kind", name(finding.kind())},
          {"title", finding.title()},
          {"ops", best.ops},
          {"hits", finding.hits},
          {"confirmed", best.confirmed()},
          {"failures", best.failures},
          {"attempts", best.attempts},
          {"minimized", best.minimized},
          {"state", name(finding.state)},
          {"regression", json_of(finding.standing)},
          {"target", best.build.target},
          {"stage", text_or_null(best.blame.stage)},
          {"culprit", text_or_null(best.blame.culprit)},
          {"link", text_or_null(finding.link)},
          {"note", text_or_null(finding.note)},
          {"first_seen", time_text(finding.first_seen)},
          {"last_seen", time_text(finding.last_seen)}};
}

Json json_of(const Verdict& verdict) {
  return {{"verdict", name(verdict.outcome)},
          {"kind", verdict.diverges() ? Json(name(verdict.kind)) : Json()},
          {"title", verdict.title},
          {"reason", verdict.reason},
          {"detail", verdict.detail},
          {"compared", verdict.compared},
          {"regression", json_of(verdict.standing)}};
}

Json json_of(const Build& build) {
  return Json::object(
      {{"target", build.target}, {"version", build.version}, {"id", build.id}, {"device", build.device}});
}

std::string build_text(const Build& build) {
  const bool id_has_version = build.id.find(build.version) != std::string::npos;
  std::string text = id_has_version ? build.id : fmt::format("{} ({})", build.version, build.id);
  if (!text.starts_with(build.target)) text = build.target + " " + text;
  return build.device == "cpu" ? text : text + " on " + build.device;
}

std::string verdict_text(const Verdict& verdict) {
  if (verdict.diverges())
    return fmt::format("{}: {}{}", name(verdict.kind), standing_tag(verdict.standing), verdict.title);
  return fmt::format("{}{}{}", name(verdict.outcome), verdict.reason.empty() ? "" : ": ", verdict.reason);
}

std::string headline(const Finding& finding) {
  const Occurrence& best = finding.best;
  const std::string title = fmt::format("{}{}", standing_tag(finding.standing), finding.title());
  if (best.flaky()) return fmt::format("[flaky {}/{}] {}", best.failures, best.attempts, title);
  return best.confirmed() ? title : "[unconfirmed] " + title;
}

void print_findings(const std::vector<Finding>& findings) {
  std::vector<std::vector<std::string>> rows = {{"ID", "KIND", "STATE", "OPS", "HITS", "STAGE", "TITLE"}};
  for (const Finding& finding : findings) {
    rows.push_back({finding.id, std::string(name(finding.kind())), std::string(name(finding.state)),
                    std::to_string(finding.best.ops), std::to_string(finding.hits), finding.best.blame.stage,
                    headline(finding)});
  }
  print_table(rows);
}

std::string follow_up(std::vector<std::string> words, const Arguments& arguments, bool with_target) {
  for (const Option& option : shared_options()) {
    if (option.name == "--json" || (option.name != "--corpus" && !with_target)) continue;
    for (const std::string& value : arguments.all(option.name))
      words.insert(words.end(), {option.name, value});
  }
  if (words.front() == "fuzz" && arguments.has("--baseline"))
    words.insert(words.end(), {"--baseline", arguments.text("--baseline")});
  return "diverge " + shell_words(words);
}

void deliver(const Arguments& arguments, const std::string& text) {
  const std::string path = arguments.text("--output", "-");
  if (path == "-" && arguments.json()) return print(Json::object({{"text", text}}));
  write_file(path, text);
  if (path != "-") say("wrote " + path);
  if (arguments.json()) print(Json::object({{"output", path}}));
}

}  // namespace diverge::cmd
