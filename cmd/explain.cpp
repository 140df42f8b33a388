#include "cmd/console.h"
#include "cmd/workbench.h"

namespace diverge::cmd {
namespace {

int run_explain(const Arguments& arguments) {
  const std::string subject = arguments.text("FILE|ID");
  Workbench bench(arguments, is_script(subject));
  const Repro repro = bench.load(subject);
  if (repro.build.target == "torch" && !bench.is_torch())
    throw BadInput("{} was found on PyTorch; give --python", subject);
  const std::string text =
      bench.target().explain(repro.program, arguments.text("--output", repro.name + ".explain"));
  if (arguments.json()) {
    print(Json::object({{"text", text}}));
  } else {
    print_line(indented(text, 0));
  }
  return kNothingToReport;
}

}  // namespace

Command explain_command() {
  return {"explain",
          "Show the graph after each pass, the guards and the kernels",
          "On PyTorch, also saves the FX graphs, Inductor's code and a TORCH_TRACE log for tlparse.",
          {"explain program.dvg", "explain 3fa9 --python .venv -o logs"},
          {{.name = "FILE|ID",
            .value = "FILE",
            .help = "A program, a finding, or a script to EXECUTE and import",
            .required = true},
           {"--output", "DIR", "Where what is too bulky to print goes (default: NAME.explain)"}},
          run_explain};
}

}  // namespace diverge::cmd
