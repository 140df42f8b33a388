// The backward recomputes what costs no arithmetic, such as constants and broadcasts, and is given the rest.
#include <utility>

#include "engine/compile/compilation.h"

namespace diverge::compile {
namespace {

bool is_free(const Instruction& instruction) {
  return instruction.is<prim::Full>() || instruction.is<prim::Iota>() || instruction.is<prim::Reindex>() ||
         instruction.is<prim::Reshape>() || instruction.is<prim::Convert>();
}

template <class T>
std::vector<T> split_off(std::vector<T>& items, size_t kept) {
  std::vector<T> rest(std::make_move_iterator(items.begin() + kept), std::make_move_iterator(items.end()));
  items.resize(kept);
  return rest;
}

}  // namespace

void partition(Compilation& compilation) {
  Joint& joint = compilation.joint;
  Graph& forward = compilation.unit.forward = std::exchange(joint.graph, {});
  Graph& backward = compilation.unit.backward;
  backward.inputs = split_off(forward.inputs, joint.forward_inputs);
  backward.outputs = split_off(forward.outputs, joint.forward_outputs);
  backward.instructions = split_off(forward.instructions, joint.forward_instructions);
  if (backward.inputs.empty()) return;
  backward.values = forward.values;

  std::vector<bool> needed(forward.values.size());
  for (ValueId output : backward.outputs) needed[output] = true;
  for (const Instruction& instruction : backward.instructions) {
    for (ValueId operand : instruction.operands) needed[operand] = true;
  }
  const auto save_needed = [&](const ValueIds& values) {
    for (ValueId value : values) {
      if (!needed[value]) continue;
      forward.outputs.push_back(value);
      backward.inputs.push_back(value);
    }
  };
  std::vector<Instruction> recomputed;
  for (auto next = forward.instructions.rbegin(); next != forward.instructions.rend(); ++next) {
    if (!is_free(*next)) {
      save_needed(next->results);
    } else if (needed[next->results[0]]) {
      for (ValueId operand : next->operands) needed[operand] = true;
      recomputed.push_back(*next);
    }
  }
  save_needed(forward.inputs);
  backward.instructions.insert(backward.instructions.begin(), recomputed.rbegin(), recomputed.rend());
  joint.features.note("partition", forward.outputs.size() - joint.forward_outputs);
}

}  // namespace diverge::compile
