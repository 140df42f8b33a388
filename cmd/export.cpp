#include "cmd/present.h"
#include "cmd/workbench.h"
#include "engine/core/text.h"

namespace diverge::cmd {
namespace {

int run_export(const Arguments& arguments) {
  const std::string subject = arguments.text("ID|FILE");
  const std::string format =
      arguments.text("--format", has_suffix(arguments.text("--output"), ".dvg") ? "dvg" : "py");
  Workbench bench(arguments, is_script(subject));
  Repro repro = bench.load(subject);
  // A file is run only where the user names something that it could fail on.
  const bool names_target = bench.is_torch() || arguments.has("--inject") || format == "gtest";
  if (repro.build.id.empty() && names_target && format != "dvg") bench.judge(repro);
  if (format == "issue" && bench.is_torch() && repro.verdict.diverges() && repro.blame.stage.empty()) {
    repro.blame = bench.target().blame(repro.program, repro.verdict);
  }
  if (format != "dvg" && format != "gtest") bench.annotate(repro);
  deliver(arguments, export_repro(repro, format));
  return kNothingToReport;
}

}  // namespace

Command export_command() {
  return {"export",
          "Write a repro",
          "An exported script imports only torch and the standard library. It exits non-zero while the bug\n"
          "is there, and 0 once it is fixed. `issue` is a draft for a person to review and file.",
          {"export 3fa9 --format py -o repro.py", "export program.dvg --python .venv --format issue"},
          {{.name = "ID|FILE",
            .value = "FILE",
            .help = "A finding, a program, or a script to EXECUTE and import",
            .required = true},
           {"--format", "NAME", "What to write (default: py)", export_formats()},
           {"--output", "OUT", "Where to write it (default: standard output)"}},
          run_export};
}

}  // namespace diverge::cmd
