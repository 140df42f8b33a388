#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "fuzz/triage/investigate.h"

namespace diverge::cmd {
namespace {

int run(const Arguments& arguments) {
  const std::string subject = arguments.text("FILE|ID");
  const std::string output = arguments.text("--output");
  if (output == "-" && arguments.json()) throw BadInput("with --json, -o must name a file");
  Workbench bench(arguments, is_script(subject));
  ShrinkOptions options{.budget = static_cast<int>(
                            arguments.integer("--budget", bench.is_torch() ? 400 : 20'000, 1, 1'000'000'000)),
                        .deadline = clock_seconds() + arguments.duration("--time", kNever),
                        .backend = bench.options().backend};
  Repro repro = bench.load(subject);
  check_writable(output);
  const Build found_on = repro.build;
  if (!is_script(subject)) bench.judge(repro);
  if (!repro.verdict.diverges()) {
    throw BadInput(
        "{} does not diverge on {} ({}), so there is nothing to minimize{}", subject, build_text(repro.build),
        verdict_text(repro.verdict),
        found_on.id.empty() || is_script(subject) ? "" : "; it was found on " + build_text(found_on));
  }
  const int ops_before = count_ops(repro.program);
  StatusLine line;
  options.on_progress = [&](const Program& program) {
    line.show(fmt::format("minimizing: {} of {} left", count_ops(program), counted(ops_before, "op")));
    return true;
  };
  const Reduction reduction = shrink(bench.target(), repro.program, repro.verdict, options, 1);
  line.clear();
  if (!reduction.finished) say("stopped early; this is the smallest program so far");
  repro.program = reduction.program;
  const bool confirmed = reduction.confirmation.failures > 0;
  const Verdict verdict = confirmed ? reduction.confirmation.verdict : repro.verdict;
  // The original's verdict names steps and values that may be gone. Without one, a script checks everything.
  repro.verdict = confirmed ? verdict : Verdict{};
  if (is_script(output) && stop_signal() == 0) bench.annotate(repro);
  write_file(output, export_repro(repro, is_script(output) ? "py" : "dvg"));

  const int ops_after = count_ops(repro.program);
  if (arguments.json()) {
    print(Json::object({{"ops_before", ops_before},
                        {"ops_after", ops_after},
                        {"kind", name(verdict.kind)},
                        {"title", verdict.title},
                        {"regression", json_of(verdict.standing)},
                        {"finished", reduction.finished},
                        {"output", output}}));
  } else if (output != "-") {
    print_line(
        fmt::format("{}: {} -> {}; {}", output, ops_before, counted(ops_after, "op"), verdict_text(verdict)));
  }
  return kNothingToReport;
}

}  // namespace

Command minimize_command() {
  return {"minimize",
          "Shrink a program, a script or a finding",
          "A .py file is EXECUTED. Ctrl-C keeps the smallest program so far.",
          {"minimize program.dvg -o small.dvg", "minimize repro.py --python .venv -o small.py"},
          {{.name = "FILE|ID", .value = "FILE", .help = "What to shrink", .required = true},
           {.name = "--output",
            .value = "OUT",
            .help = "A standalone script if it ends in .py, else a program",
            .required = true},
           baseline_option(),
           {"--time", "TIME", "Stop after this much wall time"},
           {"--budget", "N", "Run at most this many candidates"}},
          run};
}

}  // namespace diverge::cmd
