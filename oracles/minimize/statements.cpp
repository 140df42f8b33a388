// Passes that remove or simplify statements.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/edit.h"
#include "oracles/literal.h"
#include "oracles/minimize/passes.h"

namespace diverge::reduce {
namespace {

std::vector<Ref> operands_of(const Node& node) {
  std::vector<Ref> operands;
  for_each_ref(node.args, [&](const Arg& arg) { operands.push_back(arg.ref()); });
  return operands;
}

Edit bypass(const Node& node, size_t operand) {
  return edit_node(fmt::format("bypass {}", operand), node.line,
                   [operand](Program&, Function& function, Block& block, Node& found) {
                     const std::vector<Ref> operands = operands_of(found);
                     if (operand >= operands.size()) return;
                     for (Ref result : found.results) replace_uses(function.body, result, operands[operand]);
                     erase_node(block, found);
                   });
}

// The first operand that could stand in for the node's result unnoticed.
std::optional<size_t> alike_operand(const Node& node, const Values& values) {
  const std::vector<Ref> operands = operands_of(node);
  for (size_t i = 0; i < operands.size() && node.results.size() == 1; ++i) {
    if (alike(known(values, operands[i]), known(values, node.results[0]))) return i;
  }
  return std::nullopt;
}

// Replaces the node by parameters. `results` holds the value of each of its results in each call.
void make_inputs(Program& program, Block& block, const Node& node,
                 const std::vector<std::vector<Value>>& results) {
  std::vector<Ref> params = parameters(program.function);
  params.insert(params.end(), node.results.begin(), node.results.end());
  for (int call = 0; call < program.calls().size(); ++call) {
    for (const Value& value : results.at(call)) append_argument(program, call, value);
  }
  erase_node(block, node);
  renumber(program.function, params);
}

// x.op_(y) becomes z = op(x, y), and the statements after it use z.
void make_functional(Program& program, Function& function, Block& block, Node& node) {
  if (node.form == Form::Functional) return;
  const Ref target = (node.form == Form::Out ? node.args.back() : node.args.front()).ref();
  node.args.resize(node.op->params.size());
  node.form = Form::Functional;
  const Ref result = node.results.emplace_back(function.new_value());
  const auto after = block.nodes.begin() + (&node - block.nodes.data()) + 1;
  Block rest{{after, block.nodes.end()}, block.results};
  replace_uses(rest, target, result);
  std::move(rest.nodes.begin(), rest.nodes.end(), after);
  block.results = rest.results;
  if (&block == &program.function.body && count_uses(function)[result.id] == 0)
    block.results.emplace_back(result);
}

}  // namespace

Edits drop_statements(const Program& program, const Values& /*values*/) {
  Edits edits;
  std::map<const Function*, std::vector<int>> all_uses;
  for_each_statement(program, [&](const Function& function, const Node& node) {
    if (!all_uses.contains(&function)) all_uses[&function] = count_uses(function);
    const std::vector<int>& uses = all_uses[&function];
    if (std::any_of(node.results.begin(), node.results.end(),
                    [&](Ref result) { return uses[result.id] > 0; }))
      return;
    edits.push_back(edit_node(
        "drop", node.line, [](Program&, Function&, Block& block, Node& found) { erase_node(block, found); }));
  });
  return edits;
}

Edits bypass_alike(const Program& program, const Values& values) {
  Edits edits;
  for_each_statement(program, [&](const Function& function, const Node& node) {
    const std::optional<size_t> operand =
        &function == &program.function ? alike_operand(node, values) : std::nullopt;
    if (operand && node.callee != "py.let") edits.push_back(bypass(node, *operand));
  });
  return edits;
}

Edits bypass_any(const Program& program, const Values& values) {
  constexpr size_t kMostOperands = 3;
  Edits edits;
  for_each_statement(program, [&](const Function& function, const Node& node) {
    const bool typed = &function == &program.function && !values.empty();
    const std::vector<Ref> operands = operands_of(node);
    for (size_t i = 0;
         i < std::min(operands.size(), kMostOperands) && !node.results.empty() && !is_definition(node); ++i) {
      const Value& result = known(values, node.results[0]);
      if (typed && (alike_operand(node, values) == i ||
                    (result.index() != 0 && known(values, operands[i]).index() != result.index())))
        continue;
      edits.push_back(bypass(node, i));
    }
  });
  return edits;
}

Edits return_earlier(const Program& program, const Values& /*values*/) {
  Edits edits;
  const std::vector<Node>& nodes = program.function.body.nodes;
  for (size_t i = 0; i + 1 < nodes.size(); ++i) {
    if (nodes[i].results.empty() || is_glue(nodes[i]) || is_definition(nodes[i]) ||
        (nodes[i].op != nullptr && nodes[i].op->family == Family::Scalar))
      continue;
    edits.push_back(
        edit_node("return", nodes[i].line, [](Program& candidate, Function&, Block& block, Node& found) {
          keep_outputs(candidate, [](int /*index*/) { return false; });
          block.results = {found.results[0]};
          block.nodes.resize(&found - block.nodes.data() + 1);
        }));
  }
  return edits;
}

Edits turn_into_inputs(const Program& program, const Values& values) {
  constexpr int64_t kLargestLiteral = 4096;
  Edits edits;
  const std::vector<int> uses = count_uses(program.function);
  const Args& outputs = program.function.body.results;
  for (auto node = program.function.body.nodes.rbegin();
       node != program.function.body.nodes.rend() && !values.empty(); ++node) {
    // An input that is only returned shows nothing.
    const auto feeds_a_statement = [&](Ref result) {
      return uses[result.id] > std::count(outputs.begin(), outputs.end(), Arg(result));
    };
    bool usable = std::any_of(node->results.begin(), node->results.end(), feeds_a_statement) &&
                  node_name(*node) != "size";
    std::vector<std::vector<Value>> results(values.size());
    for (size_t call = 0; call < values.size() && usable; ++call) {
      for (Ref result : node->results) {
        const Value& value =
            results[call].emplace_back(result.id < values[call].size() ? values[call][result.id] : Value{});
        const auto* tensor = std::get_if<Tensor>(&value);
        usable = usable && value.index() != 0 && (tensor == nullptr || tensor->numel() <= kLargestLiteral);
      }
    }
    if (!usable) continue;
    edits.push_back(
        edit_node("input", node->line, [results](Program& candidate, Function&, Block& block, Node& found) {
          make_inputs(candidate, block, found, results);
        }));
  }
  return edits;
}

Edits inline_scalars_and_branches(const Program& program, const Values& values) {
  Edits edits;
  const std::vector<bool> variables = variables_of(program.function.body, program.function.value_count);
  for_each_statement(program, [&](const Function& function, const Node& node) {
    for (int arm = 0; arm < node.blocks.size() && !is_definition(node); ++arm) {
      if (!node.blocks[arm].params.empty()) continue;
      edits.push_back(edit_node(fmt::format("arm {}", arm), node.line,
                                [arm](Program&, Function& owner, Block& block, Node& found) {
                                  splice(owner, block, found, Block(found.blocks[arm]));
                                }));
    }
    if (&function != &program.function || node.results.size() != 1 || variables[node.results[0].id]) return;
    const Value& value = known(values, node.results[0]);
    if (value.index() == 0 || std::holds_alternative<Tensor>(value)) return;
    edits.push_back(
        edit_node("literal", node.line, [value](Program&, Function& owner, Block& block, Node& found) {
          replace_uses(owner.body, found.results[0], append_literal(owner, value));
          erase_node(block, found);
        }));
  });
  for (int param = 0; param < program.function.arity; ++param) {
    const Value& value = known(values, {param});
    if (value.index() == 0 || std::holds_alternative<Tensor>(value) || variables[param]) continue;
    edits.push_back({fmt::format("parameter {}", param), [param, value](Program& candidate) {
                       replace_uses(candidate.function.body, {param},
                                    append_literal(candidate.function, value));
                     }});
  }
  return edits;
}

Edits simplify_statements(const Program& program, const Values& /*values*/) {
  Edits edits;
  for_each_statement(program, [&](const Function& /*function*/, const Node& node) {
    const auto propose = [&](const std::string& variant, const std::function<void(Node&)>& change) {
      edits.push_back(edit_node(variant, node.line,
                                [change](Program&, Function&, Block&, Node& found) { change(found); }));
    };
    if (node.mode != nullptr) propose("mode", [](Node& found) { found.mode = nullptr; });
    if (node.kind == NodeKind::Region) return;
    for (const std::string& keyword : node.keywords) {
      propose(keyword, [keyword](Node& found) {
        const auto position = std::find(found.keywords.begin(), found.keywords.end(), keyword);
        if (position == found.keywords.end()) return;
        found.args.erase(found.args.end() - (found.keywords.end() - position));
        found.keywords.erase(position);
      });
    }
    if (node.op == nullptr) return;
    if (node.form != Form::Functional && node.op->has_functional)
      edits.push_back(edit_node("functional", node.line, make_functional));
    for (size_t slot = 0; slot < node.op->params.size(); ++slot) {
      const Param& param = node.op->params[slot];
      const Arg& arg = node.args[slot];
      const std::string variant = fmt::format("argument {}", slot);
      if (param.fallback && *param.fallback != arg) {
        propose(variant, [slot, fallback = *param.fallback](Node& found) { found.args[slot] = fallback; });
      } else if (param.kind == ParamKind::Operand && slot > 0 && arg.is<Ref>()) {
        propose(variant, [slot](Node& found) { found.args[slot] = 2; });
      } else if ((param.kind == ParamKind::Tensors || param.kind == ParamKind::Subscript) && arg.is<Args>() &&
                 arg.list().size() > 1) {
        for (size_t item = arg.list().size(); item-- > 0;) {
          propose(fmt::format("{} item {}", variant, item), [slot, item](Node& found) {
            Args& items = *found.args[slot].children();
            if (item < items.size() && items.size() > 1) items.erase(items.begin() + static_cast<int>(item));
          });
        }
      }
    }
  });
  return edits;
}

}  // namespace diverge::reduce
