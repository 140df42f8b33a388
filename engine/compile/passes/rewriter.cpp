#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {

void Rewriter::run(const std::function<void(Instruction&)>& visit) {
  std::vector<Instruction> old = std::move(graph().instructions);
  graph().instructions.clear();
  graph().instructions.reserve(old.size());
  replacements_.assign(graph().values.size(), -1);
  const auto visit_part = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      redirect(old[i].operands);
      visit(old[i]);
    }
  };
  const size_t boundary = joint_.forward_instructions;
  visit_part(0, boundary);
  joint_.forward_instructions = graph().instructions.size();
  visit_part(boundary, old.size());
  redirect(graph().outputs);
}

void Rewriter::replace(ValueId old_value, ValueId new_value) { replacements_.at(old_value) = new_value; }

void Rewriter::redirect(ValueIds& values) const {
  for (ValueId& value : values) {
    if (value < replacements_.size() && replacements_[value] >= 0) value = replacements_[value];
  }
}

const Instruction* Rewriter::definition(ValueId value) {
  const std::vector<Instruction>& instructions = graph().instructions;
  definitions_.resize(graph().values.size(), -1);
  for (; indexed_ < instructions.size(); ++indexed_) {
    for (ValueId result : instructions[indexed_].results) definitions_[result] = static_cast<int>(indexed_);
  }
  return definitions_[value] < 0 ? nullptr : &instructions[definitions_[value]];
}

}  // namespace diverge::compile
