#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"

namespace diverge::cmd {
namespace {

int run_import(const Arguments& arguments) {
  const std::string script = subject_of(arguments, "SCRIPT");
  const std::string output = arguments.text("--output");
  if (!is_script(script) && !arguments.has("--module"))
    throw BadInput("{}: `import` takes a Python script, whose name ends in .py", script);
  if (output == "-" && arguments.json()) throw BadInput("with --json, -o must name a file");
  check_writable(output);
  const Repro repro = Workbench(arguments, true).load(script);
  write_file(output, export_repro(repro, "dvg"));

  const int ops = count_ops(repro.program);
  if (arguments.json()) {
    Json members = json_of(repro.verdict);
    members.update({{"output", output}, {"ops", ops}});
    print(members);
  } else if (output != "-") {
    print_line(fmt::format("{}: {}; {}", output, counted(ops, "op"), verdict_text(repro.verdict)));
  }
  return kNothingToReport;
}

}  // namespace

Command import_command() {
  return {"import",
          "Capture what a script compiles as a .dvg program",
          "The script is EXECUTED. The program is written only if it has the script's verdict.\n"
          "The script's own arguments come after `--`.",
          {"import repro.py --python .venv -o repro.dvg"},
          {{.name = "SCRIPT", .value = "FILE", .help = "A Python script that uses torch.compile"},
           module_option(),
           {.name = "--output", .value = "OUT", .help = "The program to write", .required = true}},
          run_import};
}

}  // namespace diverge::cmd
