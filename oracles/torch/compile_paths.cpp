#include "oracles/torch/compile_paths.h"

#include <algorithm>

#include "engine/core/text.h"

namespace diverge {
namespace {

constexpr std::string_view kBeforeBackend = "aot_eager_decomp_partition";

constexpr CompilePath kPaths[] = {
    {"inductor", "inductor", kBeforeBackend, "torch.compile({})"},
    {"aot_eager", "aot_autograd", "eager", R"(torch.compile({}, backend="aot_eager"))"},
    {kBeforeBackend, "decompositions", "aot_eager",
     R"(torch.compile({}, backend="aot_eager_decomp_partition"))"},
    {"eager", "dynamo", "", R"(torch.compile({}, backend="eager"))"},
    {"make_fx", "decompositions", "aot_eager", "torch.compile({}, backend=make_fx)",
     R"(from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
# Traces forward and backward with make_fx and the core decompositions, and runs the traces.
make_fx = aot_autograd(fw_compiler=lambda graph, _: graph, decompositions=core_aten_decompositions()))"},
};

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
  const auto* row = std::ranges::find(kPaths, name, &CompilePath::name);
  return row != std::end(kPaths) ? *row : CompilePath{name, name, kBeforeBackend};
}

std::string write_compile(python::Source& source, const CompilePath& path, const Options& options) {
  if (!path.definitions.empty()) {
    source.paste(path.definitions);
    source.out.line();
  }
  std::string arguments = "fn";
  if (options.dynamic != Dynamic::Automatic)
    arguments += ", dynamic=" + python::literal(options.dynamic == Dynamic::On);
  if (options.fullgraph) arguments += ", fullgraph=True";
  if (!path.call.empty()) return fmt::format(fmt::runtime(path.call), arguments);
  return fmt::format("torch.compile({}, backend={})", arguments,
                     python::string_literal(std::string(path.name)));
}

}  // namespace diverge
