#include "oracles/torch/compile_paths.h"

#include <algorithm>
#include <bit>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "oracles/judge/excuses.h"
#include "oracles/torch/embedded_files.h"

namespace diverge {
namespace {

constexpr std::string_view kBeforeBackend = "aot_eager_decomp_partition";
constexpr std::string_view kTuning = "triton.";
// An export has no eager mode to fall back on, and says so.
constexpr std::string_view kNeedsValue = "needs the value of an unbacked size\n";
constexpr std::string_view kExporting = "refusal exporting";
constexpr std::string_view kOnnx = "refusal exporting onnx_runtime";
// From here on, an exported program checks its guards.
constexpr std::string_view kGuardedExports = "2.9";

constexpr CompilePath kPaths[] = {
    {"inductor", "inductor", kBeforeBackend, "torch.compile({0})"},
    {"aot_eager", "aot_autograd", "eager", R"(torch.compile({0}, backend="aot_eager"))"},
    {kBeforeBackend, "decompositions", "aot_eager",
     R"(torch.compile({0}, backend="aot_eager_decomp_partition"))"},
    {"eager", "dynamo", "", R"(torch.compile({0}, backend="eager"))"},
    {"make_fx", "decompositions", "aot_eager", "torch.compile({0}, backend=make_fx)",
     R"(from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
# Traces forward and backward with make_fx and the core decompositions, and runs the traces.
make_fx = aot_autograd(fw_compiler=lambda graph, _: graph, decompositions=core_aten_decompositions()))"},
    {.name = "triton",
     .stage = "triton",
     .after = kBeforeBackend,
     .call = "compile_to_triton(fn, {2}, {3}{1})",
     .modules = "refusal ttir triton_ops triton_launch triton_blocks simulated_gpu",
     .packages = "triton numpy",
     .since = "2.14",
     .patience = 2,
     .sibling = "inductor",
     .unchecked = "ZeroDivisionError"},
    {.name = "export",
     .stage = "serialization",
     .after = "export, decomposed",
     .call = "Exported(fn, SAVED_AND_LOADED{1})",
     .modules = kExporting,
     .since = kGuardedExports,
     .deploys = true,
     .refusals = "class NotImplementedError\n|class SerializeError\n*nsupported"},
    {.name = "aoti",
     .stage = "aot_inductor",
     .after = "export, decomposed",
     .call = "Exported(fn, AOT_INDUCTOR{1})",
     .modules = "refusal exporting aot_inductor",
     .since = kGuardedExports,
     .patience = 5,
     .sibling = "inductor",
     .deploys = true,
     .refusals = "class NotImplementedError\n"},
    {.name = "onnxruntime",
     .stage = "onnxruntime",
     .after = "onnx, evaluated",
     .call = "Exported(fn, ONNX_RUNTIME{1})",
     .modules = kOnnx,
     .packages = "onnx onnxscript onnxruntime",
     .since = kGuardedExports,
     .unsure_stage = "onnx_exporter or onnxruntime",
     .deploys = true,
     .refusals = ": NOT_IMPLEMENTED : |Type Error: Type '*of operator*is invalid|has unsupported type|data "
                 "type is not supported"},
};

// The first stages of the paths above, for blame.
constexpr CompilePath kPartialPaths[] = {
    {.name = "export, as traced",
     .stage = "export",
     .call = "Exported(fn, AS_TRACED{1})",
     .modules = kExporting,
     .deploys = true},
    {.name = "export, decomposed",
     .stage = "export_decompositions",
     .after = "export, as traced",
     .call = "Exported(fn, DECOMPOSED{1})",
     .modules = kExporting,
     .deploys = true},
    {.name = "onnx, evaluated",
     .stage = "onnx_exporter",
     .after = "export, as traced",
     .call = "Exported(fn, ONNX_REFERENCE{1})",
     .modules = kOnnx,
     .deploys = true},
};

// On a real GPU, `triton` is Inductor with the program's block sizes.
CompilePath on_gpu(const CompilePath& path, const Options& options) {
  if (path.name != "triton") return path;
  const auto is_tuning = [](const auto& setting) { return setting.first.starts_with(kTuning); };
  if (std::ranges::none_of(options.settings, is_tuning)) return kPaths[0];
  return {.call = "compile_with_blocks(fn, {3}{1})", .modules = "triton_blocks"};
}

// As python/diverge/paths/triton_blocks.py and simulated_gpu.py read them.
std::string tuning_of(const Options& options) {
  constexpr int64_t kLargest = 4096;
  std::vector<std::string> entries;
  for (const auto& [setting, value] : options.settings) {
    if (!setting.starts_with(kTuning)) continue;
    const std::string name = setting.substr(kTuning.size());
    const bool is_block = name == "xblock" || name == "yblock" || name == "rblock";
    if (!is_block && name != "config" && name != "assemble")
      throw BadInput("there is no setting {}; there are config, xblock, yblock, rblock and assemble",
                     setting);
    const bool in_range = value.is_number() && value.number() >= 0 && value.number() <= kLargest;
    const auto number = in_range ? static_cast<uint64_t>(value.number()) : 0;
    if (!in_range || static_cast<double>(number) != value.number() ||
        (is_block && !std::has_single_bit(number)))
      throw BadInput("{} takes {} up to {}", setting, is_block ? "a power of two" : "a whole number",
                     kLargest);
    entries.push_back(fmt::format("\"{}\": {}", name, number));
  }
  return "{" + join(entries) + "}";
}

std::vector<std::string> modules_of(const CompilePath& path) {
  return path.modules.empty() ? std::vector<std::string>() : split(path.modules, ' ');
}

// Without its docstring, and without its imports of the other modules.
void paste_module(python::Source& source, const std::string& module) {
  const std::string_view text =
      std::ranges::find(embedded_files(), "paths/" + module + ".py", &EmbeddedFile::path)->text;
  std::vector<std::string> lines = split(text.substr(text.find("\"\"\"\n\n") + 3), '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("from ."); });
  source.paste(join(lines, "\n"));
}

std::string call_of(const CompilePath& path, const Options& options, const std::string& device) {
  std::string named;
  if (options.dynamic != Dynamic::Automatic)
    named += ", dynamic=" + python::literal(options.dynamic == Dynamic::On);
  if (options.fullgraph) named += ", fullgraph=True";
  if (path.call.empty())
    return fmt::format("torch.compile(fn{}, backend={})", named,
                       python::string_literal(std::string(path.name)));
  return fmt::format(fmt::runtime(path.call), "fn" + named, named, python::string_literal(device),
                     tuning_of(options));
}

// What is left of a step that the path cannot take.
StepTrace declined(std::string reason) {
  return {.failure = Failure{.kind = FailureKind::Limitation, .message = std::move(reason)}};
}

// It takes the process with it, but is only how a kernel on a GPU raises an IndexError.
void treat_device_assertion_as_error(Failure& failure) {
  constexpr std::string_view kWords = "device-side assert triggered";
  if (failure.kind != FailureKind::Crash || failure.log.find(kWords) == std::string::npos) return;
  failure = {.type = "DeviceAssertion", .message = std::string(kWords), .log = failure.log};
}

void keep_only_values(const StepTrace& eager, StepTrace& compiled) {
  for (Observation& actual : compiled.observations) {
    const auto expected = std::ranges::find(eager.observations, actual.name, &Observation::name);
    if (expected == eager.observations.end()) continue;
    if (actual.role == Role::Mode || (actual.text && expected->text)) actual = *expected;
    actual.strides = expected->strides;
    actual.storage = expected->storage;
    actual.offset = expected->offset;
    actual.requires_grad = expected->requires_grad;
  }
}

}  // namespace

std::span<const CompilePath> compile_paths() { return kPaths; }

std::vector<std::string> compile_path_names() {
  std::vector<std::string> names;
  for (const CompilePath& path : kPaths) names.emplace_back(path.name);
  return names;
}

std::string choose_path(const Options& options, const std::string& forced,
                        const std::vector<std::string>& known) {
  if (!forced.empty()) return forced;
  return std::ranges::count(known, options.backend) > 0 ? options.backend : std::string(kPaths[0].name);
}

CompilePath path_named(std::string_view name) {
  for (const auto rows : {compile_paths(), std::span<const CompilePath>(kPartialPaths)}) {
    if (const auto row = std::ranges::find(rows, name, &CompilePath::name); row != rows.end()) return *row;
  }
  return {name, name, kBeforeBackend};
}

void apply_rules(const CompilePath& path, const Program& program, const Trace& eager, Trace& compiled) {
  for (size_t i = 0; i < std::min({eager.size(), compiled.size(), program.steps.size()}); ++i) {
    std::optional<Failure>& failure = compiled[i].failure;
    if (failure) treat_device_assertion_as_error(*failure);
    if (failure && failure->kind != FailureKind::Raised) continue;
    const Step& step = program.steps[i];
    if (eager[i].failure) {
      if (!failure && (path.deploys || matches(path.unchecked, *eager[i].failure))) compiled[i] = eager[i];
    } else if (path.deploys &&
               (std::holds_alternative<BackwardStep>(step) || std::holds_alternative<WriteStep>(step))) {
      compiled[i] = declined("an exported program promises no gradients and no aliasing");
    } else if (failure &&
               (matches(path.refusals, *failure) || (path.deploys && matches(kNeedsValue, *failure)))) {
      compiled[i] = declined(fmt::format("{} does not take the program: {}", path.name, failure->message));
    } else if (path.deploys) {
      keep_only_values(eager[i], compiled[i]);
    }
  }
}

bool simulates_gpu(std::string_view path, std::string_view device) {
  return path == "triton" && device == "cpu";
}

std::string with_chosen_device(std::string script) {
  const std::string mark = python::string_literal(std::string(kAnyDevice));
  for (size_t at = script.find(mark); at != std::string::npos; at = script.find(mark, at))
    script.replace(at, mark.size(), "DEVICE");
  return script;
}

std::string write_compile(python::Source& source, const CompilePath& given, const Options& options) {
  const CompilePath path = source.device == "cuda" ? on_gpu(given, options) : given;
  for (const std::string& module : modules_of(path)) paste_module(source, module);
  if (!path.definitions.empty()) {
    source.paste(path.definitions);
    source.out.line();
  }
  if (source.device == kAnyDevice) {
    source.out.line(R"(DEVICE = "cuda" if torch.cuda.is_available() else "cpu")");
    source.out.line(
        R"(print("The kernels run on", "this GPU." if DEVICE == "cuda" else "a simulated GPU."))");
    source.out.line();
  }
  if (source.device != "cpu") {
    source.out.line(
        "# TF32 keeps ten bits of a float32, and the two sides would use it in different places.");
    source.out.line("torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False");
    source.out.line();
  }
  return call_of(path, options, source.device);
}

std::string worker_compile(const Program& program, const CompilePath& given, const std::string& device) {
  const CompilePath path = device == "cuda" ? on_gpu(given, program.options) : given;
  std::string text = "import torch\n";
  for (const std::string& module : modules_of(path))
    text += fmt::format("from diverge.paths.{} import *\n", module);
  return fmt::format("{}{}\ncompiled = {}\n", text, path.definitions, call_of(path, program.options, device));
}

}  // namespace diverge
