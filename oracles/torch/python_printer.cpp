#include "oracles/torch/python_printer.h"

#include <algorithm>

#include "engine/core/text.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/python/checks.h"
#include "oracles/torch/python/custom_ops.h"
#include "oracles/torch/python/settings.h"
#include "oracles/torch/python/steps.h"

namespace diverge {
namespace {

using namespace python;

std::string trimmed(std::string text) {
  while (text.ends_with("\n\n")) text.pop_back();
  return text;
}

// The standard library first, then torch, each in isort's order.
std::string import_block(const std::set<std::string>& imports) {
  std::string text;
  for (const bool of_torch : {false, true}) {
    if (!text.empty()) text += '\n';
    for (const char* form : {"import ", "from "}) {
      for (const std::string& line : imports) {
        if (line.starts_with(form) && line.starts_with(form + std::string("torch")) == of_torch)
          text += line + '\n';
      }
    }
  }
  return text;
}

// A compiler trusts a schema and need not trip over a wrong one, so the script compiles with a backend that
// holds the ops to theirs.
constexpr CompilePath kSchemaCheck = {.call = "torch.compile({}, backend=check_schemas)",
                                      .definitions = R"(from torch._subclasses import CrossRefFakeMode
from torch._subclasses.schema_check_mode import SchemaCheckMode
def check_schemas(graph, example_inputs):
    def checked(*args):
        with CrossRefFakeMode(lambda op: op.namespace != "repro"), SchemaCheckMode():
            return graph(*args)
    return checked)"};

std::string write_script_compile(Source& source, const ScriptOptions& options) {
  const Options& own = source.program.options;
  if (options.verdict && options.verdict->kind == Kind::SchemaViolation)
    return write_compile(source, kSchemaCheck, own);
  // Which backends the preloaded modules register is not known here.
  std::vector<std::string> known = compile_path_names();
  if (!options.preload.empty() && !own.backend.empty()) known.push_back(own.backend);
  return write_compile(source, path_named(choose_path(own, options.backend, known)), own);
}

// As python/diverge/worker/vectors.py does it.
void write_sleef_access(Source& source) {
  source.imports.insert("import ctypes");
  source.out.block(
      "with contextlib.suppress(OSError):  # lets vector kernels find Sleef in conda-forge's builds",
      [&] { source.out.line(R"(ctypes.CDLL("libtorch_cpu.so", ctypes.RTLD_GLOBAL))"); });
}

// A release that lacks a setting must run the script too, or it could never show the bug as fixed.
void write_settings(Source& source, const std::string& exit_stack) {
  if (!exit_stack.empty()) source.imports.insert("import contextlib");
  for (const Setting& setting : settings_of(source.program.options)) {
    const std::string path = setting.module + "." + setting.name;
    const size_t dot = path.rfind('.');
    const auto assign = [&] {
      if (!exit_stack.empty()) {
        source.out.line("{}.callback(setattr, {}, {}, {})", exit_stack, path.substr(0, dot),
                        string_literal(path.substr(dot + 1)), path);
      }
      source.out.line("{} = {}", path, setting.value);
    };
    if (setting.in_every_release) {
      assign();
      continue;
    }
    source.imports.insert(setting.module == "torch._inductor.config" ? "import torch._inductor.config"
                                                                     : "import torch._dynamo");
    if (!setting.since.empty()) {
      source.out.block(fmt::format("if torch.__version__ >= {}:", string_literal(setting.since)), assign);
      continue;
    }
    source.imports.insert("import contextlib");
    source.out.block("with contextlib.suppress(AttributeError):", assign);
    if (setting.name == "cpp.vec_isa_ok") write_sleef_access(source);
  }
}

// Workers have one thread. With more, Inductor leaves a scattering sum to the eager kernel, and its own is
// not run.
bool needs_one_thread(const Program& program) {
  const bool has_backward = std::any_of(program.steps.begin(), program.steps.end(), [](const Step& step) {
    return std::holds_alternative<BackwardStep>(step);
  });
  return uses(program, [&](const Node& node) {
    const auto is = [&](std::string_view op) { return node_name(node).find(op) != std::string::npos; };
    return is("scatter_add") || is("scatter_reduce") || (has_backward && (is("gather") || is("take_along")));
  });
}

void write_threads(Source& source, const std::string& exit_stack) {
  if (source.device != "cpu" || !needs_one_thread(source.program)) return;
  if (!exit_stack.empty())
    source.out.line("{}.callback(torch.set_num_threads, torch.get_num_threads())", exit_stack);
  source.out.line("torch.set_num_threads(1)");
}

void write_preloads(Source& source, const std::vector<std::string>& modules) {
  for (const std::string& module : modules) {
    const bool is_file = has_suffix(module, ".py");
    source.imports.insert(is_file ? "import runpy" : "import importlib");
    source.out.line("{}({})", is_file ? "preloaded = runpy.run_path" : "importlib.import_module",
                    string_literal(module));
  }
  if (!modules.empty()) source.out.line();
}

Scope annotated_scope(Source& source, const ScriptOptions& options) {
  Scope scope{value_names(source.program.function)};
  if (options.values.empty()) return scope;
  const bool has_step = options.verdict && options.verdict->step < source.program.steps.size();
  const int call = has_step ? StepWriter(source, options.values).call_of(options.verdict->step) : 0;
  for (const Value& value : options.values.at(call)) scope.notes.push_back(note_for(value));
  scope.notes.resize(scope.names.size());
  return scope;
}

}  // namespace

bool changes_settings(const Program& program) {
  return !settings_of(program.options).empty() || needs_one_thread(program);
}

Script script_parts(const Program& program, const ScriptOptions& given) {
  // Which settings the PyTorch that runs the script will have is not known here.
  for (const Setting& setting : unlisted_settings(program.options)) refuse(setting);
  if (given.preload.empty()) require_preloaded(program, {});
  ScriptOptions options = given;
  if (options.verdict && !options.verdict->diverges()) options.verdict.reset();
  Source source{program, options.device, "repro"};
  write_preloads(source, options.preload);
  write_custom_ops(source);
  const std::string compiled = write_script_compile(source, options);
  write_function(source, "fn", program.function, annotated_scope(source, options));
  source.out.line();
  const std::string checks =
      (options.verdict ? write_one_check : write_all_checks)(source, options, compiled);
  const std::string definitions = trimmed(source.take());
  write_settings(source, options.exit_stack);
  write_threads(source, options.exit_stack);
  if (options.for_report &&
      uses(program, [](const Node& node) { return node.op && node.op->accuracy == Accuracy::Random; })) {
    source.imports.insert("import torch._inductor.config");
    source.out.line("torch._inductor.config.fallback_random = True");
  }
  return {import_block(source.imports), definitions, source.take() + checks};
}

std::string python_script(const Program& program, const ScriptOptions& options) {
  const Script script = script_parts(program, options);
  std::string heading;
  if (options.verdict && options.verdict->diverges()) {
    heading = comment(fmt::format("{}: {}", name(options.verdict->kind), options.verdict->title)) + '\n';
  }
  return heading + join({script.imports, script.definitions, script.steps}, "\n");
}

std::string python_module(const Program& program, const std::string& device, const std::string& library,
                          bool names_every_value) {
  Source source{program, device, library};
  source.folds = source.folds && !names_every_value;
  write_custom_ops(source);
  write_function(source, "fn", program.function, {value_names(program.function)});
  const std::vector<CallValues> no_values;
  StepWriter(source, no_values).write_run();
  return import_block(source.imports) + source.take();
}

}  // namespace diverge
