#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "fuzz/triage/bisection.h"

namespace diverge::cmd {
namespace {

struct Trial {
  std::string python;
  Build build;
  Health health = Health::Unusable;
  std::string outcome;
};

Trial try_build(Arguments arguments, const std::string& python, const std::optional<Repro>& repro) {
  arguments.values["--python"] = {python};
  Workbench bench(arguments);
  Trial trial{.python = python};
  try {
    trial.build = bench.target().build();
    const Verdict verdict =
        repro ? bench.target().confirm(repro->program) : bench.scripts().check(arguments.text("ID|FILE"));
    const bool has_verdict = repro && repro->verdict.diverges();
    trial.health = health_of(verdict, has_verdict ? std::optional(repro->verdict) : std::nullopt);
    trial.outcome = verdict_text(verdict);
  } catch (const EnvironmentError& error) {
    trial.outcome = error.what();
  } catch (const BadInput& error) {
    trial.outcome = error.what();
  }
  return trial;
}

std::string label(const Trial& trial) {
  return trial.build.id.empty() ? trial.python : build_text(trial.build);
}

void print_json(const std::vector<Trial>& trials, const Transitions& transitions) {
  std::vector<Json> results;
  for (const Trial& trial : trials) {
    results.push_back(Json::object({{"python", trial.python},
                                    {"version", trial.build.version},
                                    {"status", name(trial.health)},
                                    {"outcome", trial.outcome}}));
  }
  const auto at = [&](std::optional<int> index) { return index ? results[*index] : Json(); };
  print(Json::object({{"results", results},
                      {"first_bad", at(transitions.first_bad)},
                      {"first_good", at(transitions.first_good)}}));
}

int run_bisect(const Arguments& arguments) {
  const std::string subject = arguments.text("ID|FILE");
  const std::vector<std::string> pythons = arguments.all("--python");
  if (pythons.empty()) throw BadInput("give each build with --python, oldest first");
  // A script is run as it is, since not every one can be imported.
  std::optional<Repro> repro;
  if (is_script(subject)) {
    require_file(subject);
  } else {
    repro = Workbench(arguments).load(subject);
  }

  std::vector<Trial> trials;
  std::vector<Health> healths;
  Health newest = Health::Unusable;
  for (const std::string& python : pythons) {
    const Trial& trial = trials.emplace_back(try_build(arguments, python, repro));
    healths.push_back(trial.health);
    if (trial.health != Health::Unusable) newest = trial.health;
    (arguments.json() ? say : print_line)(
        fmt::format("{:8}  {}  {}", name(trial.health), label(trial), trial.outcome));
  }
  if (newest == Health::Unusable) throw EnvironmentError("none of the builds can judge {}", subject);

  const Transitions transitions = find_transitions(healths);
  const auto at = [&](std::optional<int> index) { return index ? label(trials[*index]) : "none"; };
  if (arguments.json()) {
    print_json(trials, transitions);
  } else {
    print_line(fmt::format("\nfirst bad: {}\nfirst good after it: {}", at(transitions.first_bad),
                           at(transitions.first_good)));
  }
  return newest == Health::Bad ? kDivergence : kNothingToReport;
}

}  // namespace

Command bisect_command() {
  return {
      "bisect",
      "Find the first bad and the first good build",
      "Give one --python for each build, oldest first. A .py file is EXECUTED. Exits 1 if the newest\n"
      "usable build is bad. For commits, see `check --git-bisect`.",
      {"bisect 3fa9 --python env-2.8 --python env-2.9 --python nightly"},
      {{.name = "ID|FILE", .value = "FILE", .help = "A finding, a program or a script", .required = true}},
      run_bisect};
}

}  // namespace diverge::cmd
