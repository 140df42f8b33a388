#include "engine/ir/program.h"

namespace diverge {
namespace {

bool makes_foreign_call(const Function& function) {
  bool found = false;
  for_each_node(function.body, [&](const Node& node) { found = found || node.kind == NodeKind::Foreign; });
  return found;
}

void name_values(const Block& block, std::vector<std::string>& names, int& tensors, int& scalars) {
  for (const Node& node : block.nodes) {
    const bool scalar =
        node.op != nullptr && (node.op->family == Family::Scalar || node.op->name == "is_none");
    for (Ref result : node.results) {
      names.at(result.id) = scalar ? "s" + std::to_string(scalars++) : "t" + std::to_string(tensors++);
    }
    for (const Block& inner : node.blocks) name_values(inner, names, tensors, scalars);
  }
}

}  // namespace

const CustomOp* Program::find_custom(std::string_view name) const {
  for (const CustomOp& op : custom_ops) {
    if (op.schema.name == name) return &op;
  }
  return nullptr;
}

std::vector<const CallStep*> Program::calls() const {
  std::vector<const CallStep*> found;
  for (const Step& step : steps) {
    if (const auto* call = std::get_if<CallStep>(&step)) found.push_back(call);
  }
  return found;
}

std::string node_name(const Node& node) {
  if (node.kind == NodeKind::Region) return std::string(node.region->keyword());
  if (node.kind != NodeKind::Op) return node.callee;
  return std::string(node.op->name) + (node.form == Form::InPlace ? "_" : "");
}

int count_ops(const Program& program) {
  int count = 0;
  for_each_node(program.function.body, [&](const Node& node) {
    if (node.op == nullptr || (node.op->name != "constant" && node.op->name != "size")) ++count;
  });
  return count;
}

bool is_native(const Program& program) {
  for (const CustomOp& op : program.custom_ops) {
    if (makes_foreign_call(op.body) || (op.shape && makes_foreign_call(*op.shape)) ||
        (op.backward && makes_foreign_call(*op.backward))) {
      return false;
    }
  }
  for (const CallStep* call : program.calls()) {
    if (makes_foreign_call(call->setup)) return false;
  }
  return !makes_foreign_call(program.function);
}

std::vector<std::string> value_names(const Function& function) {
  std::vector<std::string> names(function.value_count);
  for (int i = 0; i < function.arity; ++i) names[i] = "x" + std::to_string(i);
  int tensors = 0;
  int scalars = 0;
  name_values(function.body, names, tensors, scalars);
  return names;
}

}  // namespace diverge
