#include "reports/export.h"

#include <algorithm>

#include "engine/core/code_writer.h"
#include "engine/core/text.h"
#include "engine/ir/text_format.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/python_printer.h"
#include "reports/escape.h"

namespace diverge {
namespace {

using namespace reports;

void write_lines(CodeWriter& out, std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  for (const std::string& line : split(text, '\n')) out.line(line);
}

bool is_for_torch(const Repro& repro) { return repro.build.target == "torch" || !is_native(repro.program); }

std::string summary(const Verdict& verdict) {
  return fmt::format("{}: {}", name(verdict.kind), verdict.title);
}

std::string test_name(const Repro& repro) {
  const std::string name = identifier_part(repro.name);
  return name.empty() ? "repro" : "repro_" + name;
}

bool is_engine_backend(const std::string& name) { return name == "vm" || name == "cpp" || name == "cuda"; }

std::string device_of(const Repro& repro) {
  return repro.build.device.empty() ? repro.options.device : repro.build.device;
}

bool ran_on_simulated_gpu(const Repro& repro) {
  const std::string& forced = repro.options.backend;
  return simulates_gpu(forced.empty() ? repro.program.options.backend : forced, device_of(repro));
}

ScriptOptions script_options(const Repro& repro) {
  ScriptOptions options{.values = repro.values,
                        .device = ran_on_simulated_gpu(repro) ? std::string(kAnyDevice) : device_of(repro),
                        .preload = repro.options.preload};
  if (repro.verdict.diverges()) options.verdict = repro.verdict;
  // The engine's backends mean nothing to PyTorch.
  if (repro.build.target != "native") options.backend = repro.options.backend;
  // Inductor in its place would make a script that passes while the bug is there.
  const std::string& backend = repro.program.options.backend;
  const std::vector<std::string> stock = compile_path_names();
  if (repro.build.target == "torch" && options.preload.empty() && options.backend.empty() &&
      !backend.empty() && std::find(stock.begin(), stock.end(), backend) == stock.end() &&
      !is_engine_backend(backend))
    throw BadInput("{} needs the backend '{}'; name its module with --python and --preload", repro.name,
                   backend);
  return options;
}

std::string as_py(const Repro& repro) {
  return with_chosen_device(python_script(repro.program, script_options(repro)));
}

std::string as_dvg(const Repro& repro) { return to_text(repro.program); }

std::string as_pytest(const Repro& repro) {
  ScriptOptions options = script_options(repro);
  if (changes_settings(repro.program)) options.exit_stack = "restore";
  const Script script = script_parts(repro.program, options);
  CodeWriter out(4);
  for (const std::string& part : {script.imports, script.definitions}) {
    write_lines(out, part);
    out.line("\n");
  }
  out.block(fmt::format("def test_{}():", test_name(repro)), [&] {
    if (repro.verdict.diverges()) out.line("# {}", escape_comment(summary(repro.verdict)));
    out.line("torch._dynamo.reset()  # forget what other tests have compiled");
    if (options.exit_stack.empty()) return write_lines(out, script.steps);
    out.block(fmt::format("with contextlib.ExitStack() as {}:", options.exit_stack),
              [&] { write_lines(out, script.steps); });
  });
  return with_chosen_device(out.text());
}

void write_target_options(CodeWriter& out, const Repro& repro) {
  const auto assign = [&](std::string_view field, const std::string& value, const std::string& fallback) {
    if (!value.empty() && value != fallback) out.line("options.{} = {};", field, cpp_literal(value));
  };
  const TargetOptions& options = repro.options;
  out.line("diverge::TargetOptions options;");
  if (is_for_torch(repro)) assign("python", options.python.empty() ? "python3" : options.python, "");
  assign("device", device_of(repro), TargetOptions{}.device);
  assign("backend", options.backend, "");
  assign("fault", options.fault, "");
  for (const std::string& module : options.preload) {
    out.line("options.preload.push_back({});", cpp_literal(module));
  }
}

std::string as_gtest(const Repro& repro) {
  const std::string_view target = is_for_torch(repro) ? "torch" : "native";
  std::vector<std::string> lines = split(to_text(repro.program), '\n');
  if (lines.back().empty()) lines.pop_back();

  CodeWriter out;
  if (repro.verdict.diverges()) out.line("// {}", escape_comment(summary(repro.verdict)));
  out.line("#include <gtest/gtest.h>\n");
  out.line("#include \"engine/ir/text_format.h\"");
  out.line("#include \"oracles/{0}/{0}_target.h\"\n", target);
  const auto body = [&] {
    out.block("const diverge::Program program = diverge::parse_program(", [&] {
      for (const std::string& line : lines) {
        out.line("{}{}", cpp_literal(line + '\n'), &line == &lines.back() ? ");" : "");
      }
    });
    write_target_options(out, repro);
    out.line();
    out.line("const diverge::Verdict verdict = diverge::make_{}_target(options)->confirm(program);", target);
    out.line(R"(EXPECT_FALSE(verdict.diverges()) << verdict.title << "\n" << verdict.detail;)");
  };
  out.block(fmt::format("TEST(Diverge, {}) {{", test_name(repro)), body, "}");
  return out.text();
}

std::string_view description(Kind kind) {
  switch (kind) {
    case Kind::WrongValue: return "The compiled function silently returns other values than eager.";
    case Kind::WrongGrad: return "The compiled function silently gives other gradients than eager.";
    case Kind::WrongMutation: return "The compiled function leaves an input with other values than eager.";
    case Kind::WrongMetadata: return "A result's metadata or aliasing differs between compiled and eager.";
    case Kind::Crash: return "The process crashes with the compiled function. Eager runs.";
    case Kind::Hang: return "The compiled function does not finish. Eager runs.";
    case Kind::CompileError: return "The compiled function raises. Eager runs.";
    case Kind::SchemaViolation: return "A custom op breaks its own schema; the compiler is not at fault.";
    case Kind::MissingError: return "Eager raises, but the compiled function returns a result.";
    case Kind::DataDependent: return "A library op needs the value of an unbacked size. Eager runs.";
    case Kind::NotImplemented: return "The compiler says that it does not implement something. Eager runs.";
  }
  throw InternalError("unknown kind of divergence");
}

void write_ablation(CodeWriter& out, const Blame& blame) {
  if (blame.stage.empty() && blame.ablation.empty()) return;
  out.line("#### Ablation\n");
  if (!blame.stage.empty()) out.line("- First failing stage: {}", escape_markdown(blame.stage));
  if (!blame.culprit.empty()) out.line("- Narrowed down to: {}", escape_markdown(blame.culprit));
  if (blame.stale) out.line("- The result is right when compiled afresh, so a guard or a cache is at fault.");
  for (const std::string& line : blame.ablation) out.line("- {}", escape_markdown(line));
  out.line();
}

// A silent difference has no message for others to search for, so its title names the ops.
std::string issue_title(const Repro& repro) {
  constexpr size_t kMaxOps = 5;
  std::vector<std::string> ops;
  for_each_node(repro.program.function.body, [&](const Node& node) {
    const std::string op = node_name(node);
    if (std::count(ops.begin(), ops.end(), op) == 0) ops.push_back(op);
  });
  // A finding's title has them already.
  if (!is_silent(repro.verdict.kind) || !repro.verdict.title.starts_with(repro.verdict.observation + ":") ||
      ops.empty() || ops.size() > kMaxOps)
    return repro.verdict.title;
  return fmt::format("{} with {}: {}", name(repro.verdict.kind), join(ops), repro.verdict.title);
}

// Whether the value that differs is the indices that an op such as `max` or `sort` has picked.
bool compares_indices(const Repro& repro) {
  const Block& body = repro.program.function.body;
  bool found = false;
  for (size_t i = 0; i < body.results.size(); ++i) {
    if (repro.verdict.aspect != Aspect::Values || repro.verdict.observation != fmt::format("out{}", i))
      continue;
    for_each_node(body, [&](const Node& node) {
      const bool picks =
          node.op && node.op->breaks_ties && (node.results.size() > 1 || node.op->name.starts_with("arg"));
      found |= picks && Arg(node.results.back()) == body.results[i];
    });
  }
  return found;
}

// PyTorch's form has four rules for reports from fuzzers, and a label for those that keep them.
void write_fuzzer_rules(CodeWriter& out, const Repro& repro, const std::string& script) {
  const auto has = [&](std::string_view text) { return script.find(text) != std::string::npos; };
  const bool compares_values = repro.verdict.aspect == Aspect::Values;
  const bool indices = compares_indices(repro);
  out.line("#### Rules for fuzzer reports\n");
  out.line("- [x] {}", compares_values ? "rtol and atol are the defaults." : "No tolerance is involved.");
  out.line("- [{}] {}", indices ? ' ' : 'x',
           indices ? "The repro compares indices, which the rules exclude. No tie explains the difference; "
                     "compare the values that the indices select before you file it."
                   : "No indices of `max`, `min` or `sort` are compared.");
  out.line("- [x] {}", has("Float64")    ? "Both sides are held to a float64 baseline, element by element."
                       : compares_values ? "A float64 baseline does not explain the difference."
                                         : "No float64 baseline is needed.");
  out.line("- [x] {}\n", has("fallback_random")
                             ? "`fallback_random` is set, and the seed is reset before each call."
                             : "The function draws no random numbers.");
  if (!indices) out.line("Label: `topic: fuzzer`\n");
}

// The headings are those of PyTorch's form for torch.compile bugs, so that each part can be pasted in.
std::string as_issue(const Repro& repro) {
  if (!repro.verdict.diverges()) {
    throw BadInput("{}: an issue draft needs a divergence, and this program shows none", repro.name);
  }
  const bool for_torch = is_for_torch(repro);
  CodeWriter out;
  out.line("<!-- A draft. Run the repro, and search for an existing report, before you file it.{} -->\n",
           for_torch ? "\nPyTorch closes generated reports that no person has understood (AI_POLICY.md): say "
                       "in your own\n"
                       "words why this one matters, and leave what the tool wrote marked as such."
                     : "");
  out.line("# [{}] {}\n", for_torch ? "torch.compile" : "diverge engine",
           escape_markdown(issue_title(repro)));
  out.line("### 🐛 Describe the bug\n");
  out.line("> Drafted by the fuzzer diverge, as are the repro and the ablation. {}\n",
           description(repro.verdict.kind));
  out.line("#### Repro\n");
  if (for_torch) {
    ScriptOptions options = script_options(repro);
    options.for_report = true;
    if (ran_on_simulated_gpu(repro)) {
      options.device = "cuda";
      out.line(
          "**No GPU has confirmed this.** Inductor's Triton kernels ran on a simulated one, against eager "
          "mode "
          "on the CPU. Run the repro on a GPU before you file it. `diverge export --format py` prints one "
          "that "
          "needs none.\n");
    }
    const std::string script = python_script(repro.program, options);
    out.line("{}\n", fenced(script, "python"));
    write_fuzzer_rules(out, repro, script);
  } else {
    out.line("{}\n", fenced(as_dvg(repro), "text"));
  }
  write_ablation(out, repro.blame);
  if (for_torch) out.line("<!-- Attach the trace log that `diverge explain` writes for tlparse. -->\n");
  out.line("### Error logs\n");
  out.line("{}\n", fenced(repro.verdict.detail.empty() ? repro.verdict.title : repro.verdict.detail, "text"));
  out.line("### Versions\n");
  out.line("- {}: {}", for_torch ? "PyTorch" : "diverge", escape_markdown(repro.build.version));
  out.line("- Build: {}", escape_markdown(repro.build.id));
  out.line("- Device: {}",
           escape_markdown(ran_on_simulated_gpu(repro) ? "a simulated GPU" : repro.build.device));
  if (for_torch) out.line("\n<!-- Required: add the output of `python -m torch.utils.collect_env`. -->");
  return out.text();
}

struct Exporter {
  const char* format;
  std::string (*write)(const Repro&);
};

constexpr Exporter kExporters[] = {
    {"py", as_py}, {"pytest", as_pytest}, {"issue", as_issue}, {"dvg", as_dvg}, {"gtest", as_gtest}};

}  // namespace

Repro repro_of(const Finding& finding) {
  const Occurrence& best = finding.best;
  return {finding.id, parse_program(best.program, finding.id), best.verdict, best.build,
          best.blame, {.preload = best.build.preload}};
}

const std::vector<std::string>& export_formats() {
  static const std::vector<std::string> formats = [] {
    std::vector<std::string> names;
    for (const Exporter& exporter : kExporters) names.emplace_back(exporter.format);
    return names;
  }();
  return formats;
}

std::string export_repro(const Repro& repro, std::string_view format) {
  for (const Exporter& exporter : kExporters) {
    if (format == exporter.format) return exporter.write(repro);
  }
  throw BadInput("unknown export format '{}' (one of {}){}", format, join(export_formats()),
                 suggestion(format, export_formats()));
}

}  // namespace diverge
