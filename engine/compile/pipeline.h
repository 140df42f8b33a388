// The compiled path, as one list of named passes. A pipeline is a plain value: copy it, then switch passes
// off or replace them. The graph or plan is verified after each.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "engine/compile/compilation.h"
#include "engine/compile/loops/plan.h"

namespace diverge::compile {

// The kinds of pass, in the order in which they come.
using GraphPass = std::function<void(Compilation&)>;
// Reads a unit back from the disk cache, in place of the passes before it.
using CacheLoader = std::function<Unit(std::string_view bytes)>;
using Lowering = std::function<loops::Plan(const Graph&, const ShapeEnv&, const std::vector<Exprs>& strides)>;
using LoopPass = std::function<void(loops::Plan&)>;

struct Pass {
  std::string_view name;
  std::variant<GraphPass, CacheLoader, Lowering, LoopPass> run;
  bool is_optional = false;  // the results are the same without it
  bool is_enabled = true;
};

class Pipeline {
 public:
  // They run during capture, as shape rules too, but what they build counts as the work of "decompose".
  RuleTable rules;
  std::vector<Pass> passes;

  // Throws BadInput if there is no such pass.
  Pass& pass(std::string_view name);
  // Throws BadInput if there is no such pass, or if it is not optional.
  void disable(std::string_view name);
};

Pipeline stock_pipeline();

}  // namespace diverge::compile
