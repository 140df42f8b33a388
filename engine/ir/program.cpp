#include "engine/ir/program.h"

#include <algorithm>
#include <array>

namespace diverge {
namespace {

// A foreign call whose name starts with one of these is host code. So is one that makes an object, whose name
// has a capital letter.
constexpr std::array<std::string_view, 26> kHostPrefixes = {"py.",
                                                            "name.",
                                                            "method.",
                                                            "attr.",
                                                            "getattr.",
                                                            "setattr.",
                                                            "hasattr.",
                                                            "delattr.",
                                                            "field.",
                                                            "collections.",
                                                            "contextlib.",
                                                            "copy.",
                                                            "dataclasses.",
                                                            "functools.",
                                                            "itertools.",
                                                            "math.",
                                                            "numpy.",
                                                            "operator.",
                                                            "random.",
                                                            "torch.func.",
                                                            "torch.autograd.",
                                                            "torch.compiler.",
                                                            "torch.utils.",
                                                            "torch.nn.utils.",
                                                            "torch.set_",
                                                            "torch.manual_seed"};

bool any_node(const Program& program, bool (*matches)(const Node&)) {
  bool found = false;
  const auto search = [&](const Function& function) {
    for_each_node(function.body, [&](const Node& node) { found = found || matches(node); });
  };
  for (const CustomOp& op : program.custom_ops) {
    search(op.body);
    if (op.shape) search(*op.shape);
    if (op.backward) search(*op.backward);
  }
  for (const CallStep* call : program.calls()) search(call->setup);
  search(program.function);
  return found;
}

void name_values(const Block& block, std::vector<std::string>& names, std::map<char, int>& counts) {
  const auto name = [&](Ref ref, char letter) {
    names.at(ref.id) = letter + std::to_string(counts[letter]++);
  };
  for (Ref param : block.params) name(param, 'p');
  for (const Node& node : block.nodes) {
    const bool scalar =
        node.op != nullptr && (node.op->family == Family::Scalar || node.op->name == "is_none");
    const bool defines = is_definition(node) && node.region->keyword() != "each";
    for (Ref result : node.results) name(result, scalar ? 's' : defines ? 'f' : 't');
    for (const Block& inner : node.blocks) name_values(inner, names, counts);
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

std::string general_name(const Node& node) {
  constexpr std::string_view kOwn = ".my_";
  const std::string name = node_name(node);
  const size_t own = name.find(kOwn);
  return own == std::string::npos ? name : name.substr(0, own + kOwn.size());
}

void for_each_compiled_node(const Program& program, const std::function<void(const Node&)>& visit) {
  for (const Node& node : program.state.body.nodes) {
    if (is_definition(node)) for_each_node(node.blocks[0], visit);
  }
  for_each_node(program.function.body, visit);
}

bool is_definition(const Node& node) {
  return node.region != nullptr && node.region->shape == Construct::Shape::Definition;
}

bool is_glue(const Node& node) {
  constexpr std::array<std::string_view, 8> kGlue = {"py.state",  "py.let",  "py.assign", "py.return",
                                                     "py.unpack", "py.star", "py.stars",  "py.tuple_of"};
  return node.kind == NodeKind::Foreign &&
         (node.callee.starts_with("name.") || std::ranges::count(kGlue, node.callee) > 0);
}

int count_ops(const Program& program) {
  int count = 0;
  for_each_compiled_node(program, [&](const Node& node) {
    if (node.op != nullptr ? node.op->name != "constant" && node.op->name != "size" : !is_glue(node)) ++count;
  });
  return count;
}

bool is_host_node(const Node& node) {
  if (node.kind == NodeKind::Region) return node.region != branch_region();
  if (node.kind != NodeKind::Foreign || node.callee.starts_with("Tensor.") ||
      node.callee.starts_with("torch.ops."))
    return false;
  const char initial = node.callee[node.callee.rfind('.') + 1];
  return (initial >= 'A' && initial <= 'Z') ||
         std::ranges::any_of(kHostPrefixes, [&](auto prefix) { return node.callee.starts_with(prefix); });
}

bool has_host_code(const Program& program) {
  const Block& state = program.state.body;
  return !state.nodes.empty() || !state.results.empty() || any_node(program, is_host_node);
}

bool is_native(const Program& program) {
  return !has_host_code(program) &&
         !any_node(program, [](const Node& node) { return node.kind == NodeKind::Foreign; });
}

std::vector<std::string> value_names(const Function& function) {
  std::vector<std::string> names(function.value_count);
  for (int i = 0; i < function.arity; ++i) names[i] = "x" + std::to_string(i);
  std::map<char, int> counts;
  name_values(function.body, names, counts);
  return names;
}

}  // namespace diverge
