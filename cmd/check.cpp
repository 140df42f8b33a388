#include <algorithm>

#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "engine/ir/text_format.h"
#include "fuzz/triage/admit.h"
#include "fuzz/triage/bisection.h"

namespace diverge::cmd {
namespace {

struct Checked {
  std::string file;
  std::optional<Program> program;  // unless it is a script
  Verdict verdict;
  std::string error;    // why it could not be judged
  bool ran = false;     // the error, if any, is from running it
  std::string finding;  // its ID, once it is stored
};

void check_one(Checked& checked, Workbench& bench, Workbench& script_bench) {
  try {
    if (is_script(checked.file)) {
      require_file(checked.file);
    } else {
      checked.program = read_program(checked.file);
    }
    checked.ran = true;
    checked.verdict =
        checked.program ? bench.target().confirm(*checked.program) : script_bench.check_script(checked.file);
    if (checked.program) bench.look_behind(*checked.program, checked.verdict);
  } catch (const BadInput& error) {
    checked.error = error.what();
  }
}

void print_result(const Checked& checked, bool with_detail) {
  const Verdict& verdict = checked.verdict;
  print_line(
      fmt::format("{}: {}{}", checked.file, verdict.diverges() ? "diverge, " : "", verdict_text(verdict)));
  if (with_detail && verdict.diverges() && !verdict.detail.empty()) print_line(indented(verdict.detail));
}

Json result_of(const Checked& checked) {
  Json members = {{"file", checked.file}};
  members.update(json_of(checked.verdict));
  if (!checked.error.empty()) members.update({{"verdict", "error"}, {"reason", checked.error}});
  if (!checked.finding.empty()) members["finding"] = checked.finding;
  return members;
}

void store(const Arguments& arguments, Workbench& bench, std::vector<Checked>& results) {
  std::vector<Candidate> candidates;
  for (const Checked& checked : results) {
    if (!checked.verdict.diverges()) continue;
    // An imported script has steps of its own, and so a verdict of its own.
    Repro repro = checked.program ? Repro{.program = *checked.program, .verdict = checked.verdict}
                                  : bench.load(checked.file);
    candidates.push_back({std::move(repro.program), std::move(repro.verdict)});
  }
  if (candidates.empty()) return;
  Corpus corpus(arguments.corpus(), Access::Create);
  const std::vector<std::string> ids =
      admit(corpus, bench.target(), std::move(candidates), arguments.command_line, bench.options().backend);
  auto id = ids.begin();
  for (Checked& checked : results) {
    if (checked.verdict.diverges()) checked.finding = *id++;
    if (checked.finding.empty()) continue;
    say(fmt::format("{}: stored as {}  {}", checked.file, checked.finding,
                    headline(corpus.finding(checked.finding))));
  }
}

std::vector<Checked> check_all(const Arguments& arguments) {
  const std::vector<std::string> named = arguments.all("FILE");
  const std::vector<std::string> files = expand_directories(named);
  const bool has_script = std::any_of(files.begin(), files.end(), is_script);
  // A script among the files does not move the others off the engine.
  Workbench bench(arguments, std::all_of(files.begin(), files.end(), is_script) ||
                                 (has_script && arguments.has("--store")));
  Workbench for_scripts(arguments, has_script);

  std::vector<Checked> results;
  for (const std::string& file : files) {
    if (stop_signal() != 0) throw Interrupted();
    Checked& checked = results.emplace_back(Checked{.file = file});
    check_one(checked, bench, bench.is_torch() ? bench : for_scripts);
    if (!checked.error.empty()) say("diverge: " + checked.error);
    const bool is_named = std::find(named.begin(), named.end(), file) != named.end();
    if (checked.error.empty() && !arguments.json()) print_result(checked, is_named);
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
    const Health health = checked.error.empty() ? health_of(checked.verdict, std::nullopt) : Health::Unusable;
    if (health == Health::Bad) status = kDivergence;
    if (health == Health::Unusable && status != kDivergence) status = kSkipCommit;
  }
  return status;
}

int run(const Arguments& arguments) {
  if (arguments.has("--git-bisect") && arguments.has("--baseline"))
    throw BadInput("--git-bisect does not go with --baseline");
  if (arguments.has("--git-bisect")) return git_bisect_status(arguments);
  int status = kNothingToReport;
  bool judged_any = false;
  for (const Checked& checked : check_all(arguments)) {
    const Verdict& verdict = checked.verdict;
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
          "Without --python, scripts run on the python3 on PATH, and programs on the embedded engine.\n"
          "Exits 4 if nothing could be judged.",
          {"check program.dvg", "check repro.py --python .venv", "check repro.py --git-bisect"},
          {{.name = "FILE",
            .value = "FILE",
            .help = "Programs, scripts, or directories of programs",
            .required = true,
            .many = true},
           baseline_option(),
           {"--git-bisect", "", "For `git bisect run`: exit 125 where the build is unusable"},
           {"--store", "", "Minimize what diverges, and add it to the corpus"}},
          run};
}

}  // namespace diverge::cmd
