#include <unordered_map>

#include "engine/compile/passes/passes.h"
#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {
namespace {

// Whether running it twice is the same as running it once.
bool is_repeatable(const Instruction& instruction) {
  const auto* library = instruction.as<prim::Library>();
  return library == nullptr || (!has_effect(instruction) && library->call->op->accuracy != Accuracy::Random);
}

uint64_t key_of(const Instruction& instruction) {
  uint64_t key = instruction.primitive.index();
  for (ValueId operand : instruction.operands) key = mix(key, operand);
  return key;
}

bool are_equal(const Graph& graph, const Instruction& a, const Instruction& b) {
  if (a.operands != b.operands || a.results.size() != b.results.size() || a.primitive != b.primitive)
    return false;
  for (size_t i = 0; i < a.results.size(); ++i) {
    if (graph.type(a.results[i]) != graph.type(b.results[i])) return false;
  }
  return true;
}

}  // namespace

void eliminate_common_subexpressions(Joint& joint) {
  Rewriter rewriter(joint);
  std::unordered_multimap<uint64_t, size_t> seen;  // positions in the new graph
  seen.reserve(joint.graph.instructions.size());
  rewriter.run([&](Instruction& instruction) {
    if (!is_repeatable(instruction)) return rewriter.keep(std::move(instruction));
    const uint64_t key = key_of(instruction);
    for (auto [next, end] = seen.equal_range(key); next != end; ++next) {
      const Instruction& earlier = joint.graph.instructions[next->second];
      if (!are_equal(joint.graph, earlier, instruction)) continue;
      joint.features.note("cse", instruction.primitive.index());
      for (size_t i = 0; i < earlier.results.size(); ++i) {
        rewriter.replace(instruction.results[i], earlier.results[i]);
      }
      return;
    }
    seen.emplace(key, joint.graph.instructions.size());
    rewriter.keep(std::move(instruction));
  });
}

}  // namespace diverge::compile
