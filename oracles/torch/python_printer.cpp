#include "oracles/torch/python_printer.h"

#include <algorithm>

#include "engine/core/text.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/python/checks.h"
#include "oracles/torch/python/compile_options.h"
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

// The same backend as in worker/compiling.py.
void write_make_fx_backend(Source& source) {
  source.imports.insert("from torch._decomp import core_aten_decompositions");
  source.imports.insert("from torch._dynamo.backends.common import aot_autograd");
  source.out.line(
      "# Traces forward and backward with make_fx and the core decompositions, and runs the traces.");
  source.out.line(
      "make_fx = aot_autograd(fw_compiler=lambda graph, _: graph, "
      "decompositions=core_aten_decompositions())");
  source.out.line();
}

// A compiler trusts a schema and need not trip over a wrong one, so the script compiles with a backend that
// holds the ops to theirs.
void write_schema_backend(Source& source) {
  source.imports.insert("from torch._subclasses import CrossRefFakeMode");
  source.imports.insert("from torch._subclasses.schema_check_mode import SchemaCheckMode");
  CodeWriter& out = source.out;
  out.block("def check_schemas(graph, example_inputs):", [&] {
    out.block("def checked(*args):", [&] {
      out.block(fmt::format("with CrossRefFakeMode(lambda op: op.namespace != {}), SchemaCheckMode():",
                            string_literal(source.library)),
                [&] { out.line("return graph(*args)"); });
    });
    out.line("return checked");
  });
  out.line();
}

// Writes what the backend needs, and returns the `backend` argument of torch.compile; empty for the default.
std::string write_backend(Source& source, const ScriptOptions& options) {
  if (options.verdict && options.verdict->kind == Kind::SchemaViolation) {
    write_schema_backend(source);
    return "check_schemas";
  }
  // Which backends the preloaded modules register is not known here.
  std::vector<std::string> known = builtin_backends();
  if (!options.preload.empty()) known.push_back(source.program.options.backend);
  const std::string backend = choose_backend(source.program.options, options.backend, known);
  if (backend.empty() || backend == builtin_backends().front()) return "";
  if (backend != "make_fx") return string_literal(backend);
  write_make_fx_backend(source);
  return backend;
}

std::string compile_call(const Options& options, const std::string& backend) {
  std::vector<std::string> arguments = {"fn"};
  if (!backend.empty()) arguments.push_back("backend=" + backend);
  if (options.dynamic != Dynamic::Automatic)
    arguments.push_back("dynamic=" + literal(options.dynamic == Dynamic::On));
  if (options.fullgraph) arguments.emplace_back("fullgraph=True");
  return fmt::format("torch.compile({})", join(arguments));
}

// As worker/vectors.py does it.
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
  const std::string compiled = compile_call(program.options, write_backend(source, options));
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

std::string python_module(const Program& program, const std::string& device, const std::string& library) {
  Source source{program, device, library};
  write_custom_ops(source);
  write_function(source, "fn", program.function, {value_names(program.function)});
  int number = 0;
  for (const CallStep* call : program.calls()) {
    const Scope scope{value_names(call->setup)};
    source.out.block(fmt::format("def call{}():", number++), [&] {
      write_statements(source, call->setup.body, scope);
      source.out.line("return {}, [{}]", literal(call->setup.body.results, scope.names),
                      join(leaves_of(call->setup, scope.names)));
    });
  }
  return import_block(source.imports) + source.take();
}

}  // namespace diverge
