#include <algorithm>

#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/script_report.h"
#include "cmd/workbench.h"
#include "engine/ir/text_format.h"
#include "fuzz/triage/admit.h"
#include "fuzz/triage/bisection.h"
#include "oracles/torch/compile_paths.h"
#include "reports/layers_page.h"

namespace diverge::cmd {
namespace {

struct Checked {
  std::string file;
  bool is_named = true;            // and not only in a directory that is
  std::optional<Program> program;  // unless it is a script
  ScriptReport report;             // for a program, only the verdict
  std::string error;               // why it could not be judged
  bool ran = false;                // the error, if any, is from running it
  std::string finding;             // its ID, once it is stored
};

bool lacks_path(Workbench& bench, const std::string& path) {
  return bench.is_torch() && bench.options().backend.empty() &&
         std::ranges::count(compile_path_names(), path) > 0 &&
         std::ranges::count(bench.target().backends(), path) == 0;
}

void check_one(Checked& checked, const CheckOptions& options, Workbench& bench, Workbench& script_bench) {
  try {
    if (bench.runs(checked.file)) {
      const ScriptCommand command = bench.command_of(checked.file);
      checked.ran = true;
      checked.report = script_bench.check_script(command, options);
      return;
    }
    checked.program = read_program(checked.file);
    checked.ran = true;
    // One program of a directory must not keep the others from being checked.
    if (const std::string& path = checked.program->options.backend;
        !checked.is_named && lacks_path(bench, path)) {
      checked.report.verdict = {Outcome::Inconclusive, false,
                                fmt::format("this Python cannot take the path '{}'", path)};
      return;
    }
    checked.report.verdict = bench.target().confirm(*checked.program);
    bench.look_behind(*checked.program, checked.report.verdict);
  } catch (const BadInput& error) {
    checked.error = error.what();
  }
}

Json result_of(const Checked& checked) {
  Json members = {{"file", checked.file}};
  members.update(json_of(checked.report));
  if (!checked.error.empty()) members.update({{"verdict", "error"}, {"reason", checked.error}});
  if (!checked.finding.empty()) members["finding"] = checked.finding;
  return members;
}

void store(const Arguments& arguments, Workbench& bench, std::vector<Checked>& results) {
  std::vector<Candidate> candidates;
  for (const Checked& checked : results) {
    if (!checked.report.verdict.diverges()) continue;
    // An imported script has steps of its own, and so a verdict of its own.
    Repro repro = checked.program ? Repro{.program = *checked.program, .verdict = checked.report.verdict}
                                  : bench.load(checked.file);
    candidates.push_back({std::move(repro.program), std::move(repro.verdict)});
  }
  if (candidates.empty()) return;
  Corpus corpus(arguments.corpus(), Access::Create);
  const std::vector<std::string> ids =
      admit(corpus, bench.target(), std::move(candidates), arguments.command_line, bench.options().backend);
  auto id = ids.begin();
  for (Checked& checked : results) {
    if (checked.report.verdict.diverges()) checked.finding = *id++;
    if (checked.finding.empty()) continue;
    say(fmt::format("{}: stored as {}  {}", checked.file, checked.finding,
                    headline(corpus.finding(checked.finding))));
  }
}

std::vector<Checked> check_all(const Arguments& arguments) {
  const bool is_module = arguments.has("--module");
  const std::string first = subject_of(arguments, "FILE");
  const std::vector<std::string> named = is_module ? std::vector{first} : arguments.all("FILE");
  const std::vector<std::string> files = is_module ? named : expand_directories(named);
  const bool has_script = is_module || std::any_of(files.begin(), files.end(), is_script);
  const CheckOptions options{.most_calls = arguments.integer("--calls", 0, 1),
                             .locates = !arguments.has("--no-locate") && !arguments.has("--git-bisect"),
                             .draws_layers = arguments.has("--html")};
  if (options.draws_layers && (files.size() > 1 || !has_script)) throw BadInput("--html draws one script");
  if (options.draws_layers && arguments.json() && arguments.text("--html") == "-")
    throw BadInput("with --json, --html must name a file");
  if (options.draws_layers) check_writable(arguments.text("--html"));
  // A script among the files does not move the others off the engine.
  Workbench bench(arguments, std::all_of(files.begin(), files.end(), is_script) ||
                                 (has_script && arguments.has("--store")));
  Workbench for_scripts(arguments, has_script);

  std::vector<Checked> results;
  for (const std::string& file : files) {
    if (stop_signal() != 0) throw Interrupted();
    Checked& checked =
        results.emplace_back(Checked{.file = file, .is_named = std::ranges::count(named, file) > 0});
    check_one(checked, options, bench, bench.is_torch() ? bench : for_scripts);
    if (!checked.error.empty()) {
      say("diverge: " + checked.error);
      continue;
    }
    const std::string text = file + ": " + report_text(checked.report, checked.is_named);
    if (!arguments.json()) print_line(text);
    if (options.draws_layers)
      write_file(arguments.text("--html"), reports::layers_page(file, text, checked.report));
  }
  if (arguments.has("--store")) store(arguments, bench, results);
  std::vector<Json> listed;
  for (const Checked& checked : results) listed.push_back(result_of(checked));
  if (arguments.json()) print(Json::object({{"results", listed}}));
  return results;
}

int git_bisect_status(const Arguments& arguments) {
  int status = kNothingToReport;
  for (const Checked& checked : check_all(arguments)) {
    if (!checked.ran) return kAbortBisection;
    const Health health =
        checked.error.empty() ? health_of(checked.report.verdict, std::nullopt) : Health::Unusable;
    if (health == Health::Bad) status = kDivergence;
    if (health == Health::Unusable && status != kDivergence) status = kSkipCommit;
  }
  return status;
}

int run_check(const Arguments& arguments) {
  if (arguments.has("--git-bisect") && arguments.has("--baseline"))
    throw BadInput("--git-bisect does not go with --baseline");
  if (arguments.has("--git-bisect")) return git_bisect_status(arguments);
  int status = kNothingToReport;
  bool judged_any = false;
  for (const Checked& checked : check_all(arguments)) {
    const Verdict& verdict = checked.report.verdict;
    if (verdict.diverges() && verdict.standing != Standing::Old) status = std::max(status, kDivergence);
    if (!checked.error.empty()) status = kBadInput;
    judged_any |= verdict.outcome == Outcome::Agree || verdict.diverges() ||
                  (verdict.outcome == Outcome::Invalid && verdict.compared);
  }
  return status == kNothingToReport && !judged_any ? kNothingJudged : status;
}

}  // namespace

Command check_command() {
  return {"check",
          "Judge .dvg programs or ordinary Python scripts",
          "A .py file is EXECUTED, with torch.compile intercepted: check only scripts that you trust.\n"
          "Its own arguments come after `--`. Without --python, scripts run in the environment that pip\n"
          "installed diverge into, or else on the python3 on PATH, and programs on the embedded engine.\n"
          "Exits 4 if nothing could be judged.",
          {"check program.dvg", "check repro.py --python .venv", "check train.py --calls 3 -- --batch-size 8",
           "check -m pytest -- tests/test_model.py", "check repro.py --git-bisect"},
          {{.name = "FILE",
            .value = "FILE",
            .help = "Programs, scripts, or directories of programs",
            .many = true},
           module_option(),
           {"--calls", "N", "Stop a script after this many compiled calls"},
           {"--no-locate", "", "Give only the verdict on a script, without looking for the place"},
           {"--html", "OUT", "Draw the error through the layers of a script's model"},
           baseline_option(),
           {"--git-bisect", "", "For `git bisect run`: exit 125 where the build is unusable"},
           {"--store", "", "Minimize what diverges, and add it to the corpus"}},
          run_check};
}

}  // namespace diverge::cmd
