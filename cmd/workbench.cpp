#include "cmd/workbench.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "cmd/console.h"
#include "corpus/corpus.h"
#include "engine/core/text.h"
#include "engine/ir/text_format.h"
#include "fuzz/stop.h"
#include "fuzz/targets.h"
#include "fuzz/triage/baseline.h"
#include "fuzz/triage/unmask.h"
#include "oracles/likeness.h"
#include "oracles/native/native_target.h"
#include "oracles/torch/process/scratch.h"

namespace diverge::cmd {
namespace {

namespace fs = std::filesystem;

bool is_finding_id(const std::string& subject) {
  std::error_code error;
  return subject.find_first_not_of("0123456789abcdef") == std::string::npos &&
         !fs::is_regular_file(subject, error);
}

ScriptCommand write_cut(const Cut& cut, const Scratch& scratch) {
  scratch.write("cut.py", cut.script);
  scratch.write("cut.pt", cut.tensors);
  return {.path = scratch.path() + "/cut.py", .text = cut.script};
}

}  // namespace

TargetOptions target_options(const Arguments& arguments, bool needs_torch) {
  const std::string target = arguments.text("--target");
  const bool torch = needs_torch || target == "torch" || arguments.has("--python") ||
                     arguments.find("--baseline").value_or("stock") != "stock";
  if (torch && target == "native") {
    throw BadInput("--target native does not go with {}", needs_torch ? "a Python script" : "a Python");
  }
  if (torch && arguments.has("--inject"))
    throw BadInput("--inject plants a fault in the engine, and not in PyTorch");
  if (!torch && arguments.has("--preload")) throw BadInput("--preload is for PyTorch; give --python too");
  for (const char* option : {"--python", "--baseline"}) {
    if (arguments.find(option) == "")
      throw EnvironmentError("{} is empty; if a command was to print the path, that command failed", option);
  }
  catch_stop_signals();
  const char* installed_for = std::getenv("DIVERGE_PYTHON");
  return {.python = torch ? arguments.text("--python", installed_for ? installed_for : "python3") : "",
          .device = arguments.text("--device", "cpu"),
          .backend = arguments.text("--backend"),
          .preload = arguments.all("--preload"),
          .fault = arguments.text("--inject"),
          .baseline = arguments.text("--baseline"),
          .should_stop = [] { return stop_signal() != 0; }};
}

bool is_script(const std::string& path) { return has_suffix(path, ".py"); }

void require_file(const std::string& path) {
  if (std::error_code error; !fs::is_regular_file(path, error))
    throw BadInput("{}: there is no such file", path);
}

Option module_option() {
  return {"--module", "MODULE", "Run a module in place of a script, as `python -m` does"};
}

std::string subject_of(const Arguments& arguments, const std::string& positional) {
  if (arguments.has("--module") && arguments.has(positional))
    throw BadInput("-m does not go with '{}'; a module's arguments come after `--`",
                   arguments.text(positional));
  if (!arguments.has("--module") && !arguments.has(positional))
    throw BadInput("{} is required, or -m MODULE", positional);
  return arguments.text(arguments.has("--module") ? "--module" : positional);
}

std::vector<std::string> expand_directories(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    std::vector<std::string> found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path, error)) {
      if (has_suffix(entry.path().native(), ".dvg")) found.push_back(entry.path());
    }
    if (found.empty()) throw BadInput("{}: there is no .dvg file in this directory", path);
    std::sort(found.begin(), found.end());
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

Workbench::Workbench(const Arguments& arguments, bool needs_torch)
    : corpus_(arguments.corpus()),
      module_(arguments.find("--module")),
      script_arguments_(arguments.all("--")),
      options_(target_options(arguments, needs_torch || module_)) {}

Target& Workbench::target() {
  if (target_) return *target_;
  if (!is_torch()) return *(target_ = make_target(options_));
  scripts();
  target_ = std::shared_ptr<Target>(scripts_, &scripts_->target());
  if (!options_.baseline.empty()) {
    baseline_scripts_ = std::make_shared<ScriptRunner>(baseline_options(options_));
    target_ = against_baseline(target_, {baseline_scripts_, &baseline_scripts_->target()}, options_.backend);
  }
  return *target_;
}

ScriptRunner& Workbench::scripts() {
  if (!scripts_) scripts_ = std::make_shared<ScriptRunner>(options_);
  return *scripts_;
}

Verdict Workbench::check_on_baseline(const ScriptCommand& script, const CheckOptions& options) {
  try {
    return baseline_scripts_->check(script, options).verdict;
  } catch (const BadInput& error) {
    return {.outcome = Outcome::Inconclusive, .reason = error.what()};
  }
}

ScriptCommand Workbench::command_of(const std::string& subject) const {
  if (subject != module_) require_file(subject);
  return {subject, subject == module_, script_arguments_};
}

ScriptReport Workbench::check_script(const ScriptCommand& command, CheckOptions options) {
  StatusLine line;
  if (!command.text)
    options.on_progress = [&](const std::string& doing) { line.show(command.path + ": " + doing); };
  ScriptReport report = scripts().check(command, options);
  Verdict& verdict = report.verdict;
  if (!verdict.diverges() || options_.baseline.empty()) return report;
  const std::vector<std::string> added = target().added_backends();
  const bool is_forced = std::ranges::count(added, options_.backend) > 0;
  target().self_test(Route::Alone, added.empty() || is_forced ? options_.backend : added.front());
  Verdict there{.outcome = Outcome::Inconclusive};
  if (!is_forced)
    there = check_on_baseline(command, {.backend = options_.backend, .most_calls = options.most_calls});
  // The script may name a backend that the baseline lacks.
  if (!added.empty() && there.outcome == Outcome::Inconclusive) {
    const std::vector<std::string> stock = target().foundations();
    const std::string& backend = stock.back() == target().backends().front() ? stock.back() : stock.front();
    there = check_on_baseline(command, {.backend = backend, .most_calls = options.most_calls});
  }
  set_standing(verdict, there);
  // The baseline got this call right, and has another bug in a later one.
  if (there.diverges() && is_silent(verdict.kind) && verdict.kind == there.kind && verdict.step < there.step)
    verdict.standing = Standing::Regression;
  return report;
}

std::optional<Verdict> Workbench::confirm(const Cut& cut, const Verdict& verdict) {
  const Scratch scratch;
  const Verdict alone = check_script(write_cut(cut, scratch), {}).verdict;
  return same_failure(alone, verdict) ? std::optional(alone) : std::nullopt;
}

Repro Workbench::import(const ScriptCommand& command, const ScriptReport& report) {
  if (report.deploys)
    throw BadInput("{}: cannot be imported: it exports a model, and a program cannot express that",
                   command.path);
  if (!report.cut) return repro_of_import(command, report.verdict);
  const Scratch scratch;
  try {
    Repro repro = repro_of_import(write_cut(*report.cut, scratch), report.verdict);
    say(fmt::format("{}: the program holds only what fails alone: {} of {}", command.path, report.cut->ops,
                    counted(report.cut->ops_of_call, "op")));
    repro.name = fs::path(command.path).stem();
    return repro;
  } catch (const BadInput&) {
    return repro_of_import(command, report.verdict);
  }
}

Repro Workbench::repro_of_import(const ScriptCommand& command, const Verdict& verdict) {
  ImportedScript imported = scripts().import(command, verdict);
  for (const std::string& obstacle : imported.left_out)
    say(fmt::format("warning: {}: some calls are left out, since a program cannot express {}", command.path,
                    obstacle));
  Repro repro{.name = fs::path(command.path).stem(),
              .program = std::move(imported.program),
              .verdict = std::move(imported.verdict),
              .build = target().build(),
              .options = options_};
  if (!options_.baseline.empty()) judge(repro);
  return repro;
}

void Workbench::look_behind(Program& program, Verdict& verdict) {
  if (!verdict.diverges() || options_.baseline.empty() || verdict.standing == Standing::Regression) return;
  const std::optional<Candidate> part = unmask(target(), program, verdict);
  if (!part || part->verdict.standing != Standing::Regression) return;
  if (Verdict alone = target().confirm(part->program); alone.standing == Standing::Regression) {
    program = part->program;
    verdict = std::move(alone);
    verdict.detail += "\nThis is in a part of the program. As a whole it fails on the baseline too.";
  }
}

Repro Workbench::load(const std::string& subject) {
  if (runs(subject)) {
    const ScriptCommand command = command_of(subject);
    return import(command, check_script(command, {.cutting = Cutting::LargeModels}));
  }
  if (is_finding_id(subject)) return repro_of(Corpus(corpus_, Access::Read).finding(subject));
  return {.name = fs::path(subject).stem(), .program = read_program(subject), .options = options_};
}

void Workbench::judge(Repro& repro) {
  if (repro.build.target == "torch" && !is_torch())
    throw BadInput("{} was found on PyTorch; give --python", repro.name);
  repro.verdict = target().confirm(repro.program);
  look_behind(repro.program, repro.verdict);
  repro.build = target().build();
  repro.options = options_;
}

void Workbench::annotate(Repro& repro) {
  if (!options_.preload.empty()) repro.options.preload = options_.preload;
  // Without a Python the engine stands in, unless this is a program that kills it.
  const Verdict& verdict = repro.verdict;
  const bool fatal = verdict.diverges() && is_fatal(verdict.kind);
  if (!is_torch() && (!is_native(repro.program) || (fatal && repro.build.target == "native"))) return;
  if (repro.options.preload != options_.preload && !is_native(repro.program))
    return;  // its ops are not loaded
  const auto values =
      is_torch() ? target().inspect(repro.program) : make_native_target({})->inspect(repro.program);
  if (values) repro.values = *values;
}

}  // namespace diverge::cmd
