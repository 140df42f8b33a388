#include "engine/compile/pipeline.h"

#include "engine/compile/loops/passes.h"
#include "engine/compile/passes/passes.h"
#include "engine/core/text.h"

namespace diverge::compile {
namespace {

GraphPass on_joint(void (*pass)(Joint&)) {
  return [pass](Compilation& compilation) { pass(compilation.joint); };
}

}  // namespace

Pass& Pipeline::pass(std::string_view name) {
  std::vector<std::string> names;
  for (Pass& candidate : passes) {
    if (candidate.name == name) return candidate;
    names.emplace_back(candidate.name);
  }
  throw BadInput("there is no pass '{}'; the passes are {}", name, join(names));
}

void Pipeline::disable(std::string_view name) {
  Pass& found = pass(name);
  if (!found.is_optional) throw BadInput("the pass '{}' cannot be switched off", name);
  found.is_enabled = false;
}

Pipeline stock_pipeline() {
  constexpr bool kOptional = true;
  Pipeline pipeline;
  pipeline.rules = stock_rules();
  pipeline.passes = {
      {"capture", GraphPass(capture)},
      // Decomposing first leaves functionalize with a few primitives, rather than the whole catalog.
      {"decompose", on_joint(decompose)},
      {"functionalize", on_joint(functionalize)},
      // After functionalize, which reinterprets complex storage, and before the clean-up that its output
      // needs.
      {"split_complex", on_joint(split_complex)},
      {"simplify", on_joint(simplify), kOptional},
      // On the joint graph, so that the backward reuses what the forward has computed.
      {"cse", on_joint(eliminate_common_subexpressions), kOptional},
      {"dce", on_joint(eliminate_dead_code), kOptional},
      {"guards", GraphPass(build_guards)},
      {"partition", GraphPass(partition)},
      {"cache", CacheLoader(deserialize), kOptional},
      // The rest run on the forward and on the backward graph.
      {"lower", Lowering(loops::lower)},
      {"fuse", LoopPass(loops::fuse), kOptional},
      {"reinplace", LoopPass(loops::reinplace), kOptional},
      {"reuse_buffers", LoopPass(loops::reuse_buffers), kOptional},
  };
  return pipeline;
}

}  // namespace diverge::compile
