// A pass that puts a plain op in the place of any other. An op that stays is then one that the bug is about,
// and programs that show one bug with different bystanders become the same program.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/edit.h"
#include "oracles/minimize/passes.h"

namespace diverge::reduce {
namespace {

// The new op's arguments are the node's references at `positions`, and then `literals`.
Edit replace(const Node& node, std::string_view name, std::vector<size_t> positions, Args literals) {
  return edit_node(fmt::format("{} {}", name, positions.size()), node.line,
                   [=, old = node.op](Program&, Function&, Block&, Node& found) {
                     Args references;
                     for_each_ref(found.args, [&](const Arg& arg) { references.push_back(arg); });
                     if (found.op != old || positions.back() >= references.size()) return;
                     Args args;
                     for (const size_t position : positions) args.push_back(references[position]);
                     args.insert(args.end(), literals.begin(), literals.end());
                     const Op& op = op_named(name);
                     found = {.op = &op,
                              .form = found.results.empty() ? Form::InPlace : Form::Functional,
                              .args = with_defaults(op, std::move(args)),
                              .results = found.results,
                              .mode = found.mode,
                              .line = found.line};
                   });
}

// The values inside a definition are not known. Where this is no tensor, the replacement just fails.
bool is_method_of_one_value(const Node& node) {
  return node.callee.starts_with("method.") && node.results.size() == 1 && !node.args.empty() &&
         node.args[0].is<Ref>();
}

}  // namespace

bool is_plain_op(const Node& node) {
  if (node.kind != NodeKind::Op) return node.kind == NodeKind::Region || is_glue(node);
  const Op& op = *node.op;
  if (op.name == "setitem") return false;
  return !op.is_tensor_op() || op.family == Family::View || op.family == Family::Creation ||
         op.name == "add" || op.name == "mul" || op.name == "sum" || op.name == "copy";
}

Edits use_plain_ops(const Program& program, const Values& values) {
  Edits edits;
  for_each_node(program.function.body, [&](const Node& node) {
    if (is_plain_op(node) || node.results.size() > 1 || node.form == Form::Out ||
        (node.results.empty() && is_host_node(node)))
      return;
    std::vector<size_t> tensors;  // positions among the node's references
    size_t position = 0;
    for_each_ref(node.args, [&](const Arg& arg) {
      const auto holds_tensor = [&](const CallValues& call) {
        return arg.ref().id < call.size() && std::holds_alternative<Tensor>(call[arg.ref().id]);
      };
      if (std::any_of(values.begin(), values.end(), holds_tensor)) tensors.push_back(position);
      ++position;
    });
    if (tensors.empty()) return;
    edits.push_back(replace(node, node.results.empty() ? "add" : "mul", {tensors[0]}, {2}));
    if (tensors.size() > 1) edits.push_back(replace(node, "add", {tensors[0], tensors[1]}, {}));
    if (const int dim =
            node.op != nullptr && node.op->family == Family::Reduction ? node.op->find_param("dim") : -1;
        dim >= 0 && !node.args[dim].is<Ref>()) {
      const int keepdim = node.op->find_param("keepdim");
      edits.push_back(replace(node, "sum", {tensors[0]},
                              {node.args[dim], keepdim >= 0 ? node.args[keepdim] : Arg(false)}));
    }
  });
  for (const Node& definition : program.state.body.nodes) {
    if (!is_definition(definition)) continue;
    for_each_node(definition.blocks[0], [&](const Node& node) {
      if (is_method_of_one_value(node)) edits.push_back(replace(node, "mul", {0}, {2}));
    });
  }
  return edits;
}

}  // namespace diverge::reduce
