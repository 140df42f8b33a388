#include <algorithm>

#include "engine/compile/passes/passes.h"
#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {

void eliminate_dead_code(Joint& joint) {
  const Graph& graph = joint.graph;
  std::vector<bool> live(graph.values.size());
  const auto is_needed = [&](const Instruction& instruction) {
    return has_effect(instruction) || std::any_of(instruction.results.begin(), instruction.results.end(),
                                                  [&](ValueId result) { return live[result]; });
  };
  for (ValueId output : graph.outputs) live[output] = true;
  for (auto next = graph.instructions.rbegin(); next != graph.instructions.rend(); ++next) {
    if (!is_needed(*next)) continue;
    for (ValueId operand : next->operands) live[operand] = true;
  }
  Rewriter rewriter(joint);
  rewriter.run([&](Instruction& instruction) {
    if (is_needed(instruction)) rewriter.keep(std::move(instruction));
  });
}

}  // namespace diverge::compile
