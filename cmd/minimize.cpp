#include <filesystem>

#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "fuzz/triage/investigate.h"
#include "reports/escape.h"

namespace diverge::cmd {
namespace {

// What a script is shrunk to may be this long without the source being tried too.
constexpr int64_t kFewLines = 25;
constexpr size_t kFewBytes = 4096;

struct Minimized {
  std::string text;
  Verdict verdict;
  std::optional<int> ops_before, ops_after;  // unless it is source
  bool finished = true;
  std::string tensors;  // the side file
};

int64_t count_lines(const std::string& text) { return std::ranges::count(text, '\n'); }

std::string heading(const Verdict& verdict) {
  return "# " + reports::escape_comment(verdict_text(verdict)) + "\n";
}

[[noreturn]] void refuse(const std::string& subject, const Build& build, const Verdict& verdict,
                         const std::string& remark) {
  throw BadInput("{} does not diverge on {} ({}), so there is nothing to minimize{}", subject,
                 build_text(build), verdict_text(verdict), remark);
}

Minimized minimize_program(Workbench& bench, Repro repro, ShrinkOptions options, bool as_script) {
  const int ops_before = count_ops(repro.program);
  StatusLine line;
  options.on_progress = [&](const Program& program) {
    line.show(fmt::format("minimizing: {} of {} left", count_ops(program), counted(ops_before, "op")));
    return true;
  };
  const Reduction reduction = shrink(bench.target(), repro.program, repro.verdict, options, 1);
  line.clear();
  repro.program = reduction.program;
  const bool confirmed = reduction.confirmation.failures > 0;
  const Verdict verdict = confirmed ? reduction.confirmation.verdict : repro.verdict;
  // The original's verdict names steps and values that may be gone. Without one, a script checks everything.
  repro.verdict = confirmed ? verdict : Verdict{};
  if (as_script && stop_signal() == 0) bench.annotate(repro);
  return {export_repro(repro, as_script ? "py" : "dvg"), verdict, ops_before, count_ops(repro.program),
          reduction.finished};
}

Minimized minimize_source(Workbench& bench, const ScriptCommand& command, ShrinkOptions options) {
  StatusLine line;
  const ReducedSource reduced = bench.scripts().reduce(
      command,
      {[&](const ScriptCommand& candidate) { return bench.check_script(candidate, {.to_the_end = true}); },
       [&](const std::string& text) {
         line.show(fmt::format("minimizing the source: {} left", counted(count_lines(text), "line")));
         return options.budget-- > 0 && clock_seconds() < options.deadline;
       }});
  std::string text = heading(reduced.verdict);
  if (!command.arguments.empty())
    text += "# Its arguments: " + reports::escape_comment(shell_words(command.arguments)) + "\n";
  if (!reduced.fails_by_itself)
    text += "# It does not check its own results, so run it with `diverge check`.\n";
  return {.text = text + reduced.text, .verdict = reduced.verdict, .finished = reduced.finished};
}

// The ops that fail alone, or else a program, or else less of the source.
Minimized minimize_script(Workbench& bench, const std::string& subject, const ShrinkOptions& options,
                          bool as_script) {
  const ScriptCommand command = bench.command_of(subject);
  const ScriptReport report = bench.check_script(command, {.cutting = Cutting::Models});
  if (!report.verdict.diverges()) refuse(subject, bench.target().build(), report.verdict, "");
  if (!as_script) return minimize_program(bench, bench.import(command, report), options, false);

  if (const std::optional<Cut>& cut = report.cut) {
    if (const std::optional<Verdict> alone = bench.confirm(*cut, report.verdict)) {
      const char* notice = cut->tensors.empty() ? ""
                                                : "# The bug needs the real values, so the .pt file beside "
                                                  "this one holds tensors of the model and its inputs.\n";
      return {heading(*alone) + notice + cut->script, *alone, cut->ops_of_call, cut->ops, true, cut->tensors};
    }
  }
  std::optional<Minimized> program;
  try {
    program = minimize_program(bench, bench.import(command, report), options, true);
    if (!program->finished || command.is_module ||
        (count_lines(program->text) <= kFewLines && program->text.size() <= kFewBytes))
      return *program;
  } catch (const BadInput& error) {
    say(fmt::format("{}; reducing its source instead", error.what()));
  }
  Minimized source = minimize_source(bench, command, options);
  const bool is_better = !program || count_lines(source.text) < count_lines(program->text) ||
                         program->text.size() > std::max(kFewBytes, source.text.size());
  return is_better ? source : *program;
}

Minimized minimize(Workbench& bench, const std::string& subject, const ShrinkOptions& options,
                   bool as_script) {
  if (bench.runs(subject)) return minimize_script(bench, subject, options, as_script);
  Repro repro = bench.load(subject);
  const Build found_on = repro.build;
  bench.judge(repro);
  if (!repro.verdict.diverges())
    refuse(subject, repro.build, repro.verdict,
           found_on.id.empty() ? "" : "; it was found on " + build_text(found_on));
  return minimize_program(bench, std::move(repro), options, as_script);
}

int run_minimize(const Arguments& arguments) {
  const std::string subject = subject_of(arguments, "FILE|ID");
  const std::string output = arguments.text("--output");
  if (output == "-" && arguments.json()) throw BadInput("with --json, -o must name a file");
  Workbench bench(arguments, is_script(subject));
  const ShrinkOptions options{.budget = static_cast<int>(arguments.integer(
                                  "--budget", bench.is_torch() ? 400 : 20'000, 1, 1'000'000'000)),
                              .deadline = clock_seconds() + arguments.duration("--time", kNever),
                              .backend = bench.options().backend};
  check_writable(output);
  const Minimized result = minimize(bench, subject, options, is_script(output));
  if (!result.finished) say("stopped early; this is the smallest program so far");
  const std::string side_file =
      result.tensors.empty() ? "" : std::filesystem::path(output).replace_extension(".pt").string();
  if (!side_file.empty()) {
    // It may be the user's checkpoint.
    if (std::filesystem::exists(side_file))
      throw BadInput("the repro's tensors would replace {}; remove it, or choose another -o", side_file);
    write_file(side_file, result.tensors);
    say(fmt::format(
        "warning: the bug needs the real values, so {} holds tensors of your model and its inputs",
        side_file));
  }
  write_file(output, result.text);

  if (arguments.json()) {
    const auto number = [](std::optional<int> ops) { return ops ? Json(*ops) : Json(); };
    print(Json::object({{"ops_before", number(result.ops_before)},
                        {"ops_after", number(result.ops_after)},
                        {"lines", count_lines(result.text)},
                        {"kind", name(result.verdict.kind)},
                        {"title", result.verdict.title},
                        {"regression", json_of(result.verdict.standing)},
                        {"finished", result.finished},
                        {"output", output},
                        {"tensors", side_file.empty() ? Json() : Json(side_file)}}));
  } else if (output != "-") {
    const std::string size =
        result.ops_before && result.ops_after
            ? fmt::format("{} -> {}", *result.ops_before, counted(*result.ops_after, "op"))
            : counted(count_lines(result.text), "line") + " of the source";
    print_line(fmt::format("{}: {}; {}", output, size, verdict_text(result.verdict)));
  }
  return kNothingToReport;
}

}  // namespace

Command minimize_command() {
  return {"minimize",
          "Shrink a program, a script or a finding",
          "A .py file is EXECUTED, with the arguments after `--`. Ctrl-C keeps the smallest program so far.",
          {"minimize program.dvg -o small.dvg", "minimize repro.py --python .venv -o small.py"},
          {{.name = "FILE|ID", .value = "FILE", .help = "What to shrink"},
           module_option(),
           {.name = "--output",
            .value = "OUT",
            .help = "A standalone script if it ends in .py, else a program",
            .required = true},
           baseline_option(),
           {"--time", "TIME", "Stop after this much wall time"},
           {"--budget", "N", "Run at most this many candidates"}},
          run_minimize};
}

}  // namespace diverge::cmd
