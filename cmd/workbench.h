// The target that the shared options ask for, and the programs that a user names for it.
#pragma once

#include <memory>

#include "cmd/command.h"
#include "oracles/torch/script.h"
#include "reports/export.h"

namespace diverge::cmd {

// With `needs_torch`, or `--target torch`, the Python defaults to the one that pip installed us for, or else
// to the python3 on PATH. Also starts to catch SIGINT and SIGTERM, so that the target can clean up.
TargetOptions target_options(const Arguments& arguments, bool needs_torch = false);

bool is_script(const std::string& path);
// Throws BadInput if there is none, so that a typo does not wait for PyTorch to start.
void require_file(const std::string& path);

// `-m MODULE`, for the commands that run a user's script as `python` would.
Option module_option();
// The module, or else the value of the positional option. Throws BadInput unless exactly one is given.
std::string subject_of(const Arguments& arguments, const std::string& positional);

// The files given, with each directory replaced by the .dvg files below it.
std::vector<std::string> expand_directories(const std::vector<std::string>& paths);

// Starts nothing before it is needed.
class Workbench {
 public:
  explicit Workbench(const Arguments& arguments, bool needs_torch = false);

  const TargetOptions& options() const { return options_; }
  bool is_torch() const { return !options_.python.empty(); }
  Target& target();
  ScriptRunner& scripts();

  // Whether it is a Python file, or the module of `-m`.
  bool runs(const std::string& subject) const { return subject == module_ || is_script(subject); }
  // With the arguments after `--`. Throws BadInput if there is no such file.
  ScriptCommand command_of(const std::string& subject) const;
  // With its standing, if there is a baseline. Shows progress.
  ScriptReport check_script(const ScriptCommand& command, CheckOptions options);
  // The verdict on the cut as a script of its own, if that is the `verdict` of the whole.
  std::optional<Verdict> confirm(const Cut& cut, const Verdict& verdict);
  // Of the script's cut, if it has one that imports, and else of the whole.
  Repro import(const ScriptCommand& command, const ScriptReport& report);
  // If an old bug masks a regression in the program, replaces both with the part that shows the regression.
  void look_behind(Program& program, Verdict& verdict);

  // A .dvg file, a script to import, or a finding's ID. Only a finding or a script comes with a verdict.
  Repro load(const std::string& subject);
  // Replaces the verdict with this target's. Throws BadInput for a finding of another target.
  void judge(Repro& repro);
  // Fills in what a Python export shows besides the program.
  void annotate(Repro& repro);

 private:
  Verdict check_on_baseline(const ScriptCommand& script, const CheckOptions& options);
  Repro repro_of_import(const ScriptCommand& command, const Verdict& verdict);

  std::string corpus_;
  std::optional<std::string> module_;
  std::vector<std::string> script_arguments_;
  TargetOptions options_;
  std::shared_ptr<Target> target_;
  std::shared_ptr<ScriptRunner> scripts_;
  std::shared_ptr<ScriptRunner> baseline_scripts_;
};

}  // namespace diverge::cmd
