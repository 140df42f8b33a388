// Passes over host code: functions, loops, variables, containers and state.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/edit.h"
#include "oracles/minimize/passes.h"

namespace diverge::reduce {
namespace {

const Node* producer_of(const Function& function, const Arg& value) {
  const Node* found = nullptr;
  for_each_node(function.body, [&](const Node& node) {
    if (value.is<Ref>() && std::ranges::count(node.results, value.ref()) > 0) found = &node;
  });
  return found;
}

Node phrase(std::string callee, Args args, Function& function) {
  return {.kind = NodeKind::Foreign,
          .callee = std::move(callee),
          .args = std::move(args),
          .results = {function.new_value()}};
}

// A copy of statements of the state for another function, which reaches what they use through `py.state`.
Block copy_from_state(Program& program, const Block& block, Function& into, std::map<int, Arg> renamed) {
  std::vector<Node> aliases;
  Function probe{.value_count = program.state.value_count, .body = block};
  const std::vector<int> uses = count_uses(probe);
  Args& results = program.state.body.results;
  for (const Node& node : program.state.body.nodes) {
    for (Ref used : node.results) {
      if (uses[used.id] == 0) continue;
      results.emplace_back(used);
      renamed[used.id] =
          aliases.emplace_back(phrase("py.state", {static_cast<int64_t>(results.size()) - 1}, into))
              .results[0];
    }
  }
  Block copy = copy_block(block, into, renamed);
  copy.nodes.insert(copy.nodes.begin(), aliases.begin(), aliases.end());
  return copy;
}

// What the node's value is in the state, if it only stands for that.
const Node* in_state(const Program& program, const Node* node) {
  if (node == nullptr || state_slot(*node) < 0) return nullptr;
  return producer_of(program.state, program.state.body.results[state_slot(*node)]);
}

// Puts a block with parameters in the node's place, with `arguments` for those.
void run_here(Program& program, Function& function, Block& block, Node& node, Block inner,
              const Args& arguments, bool is_of_state) {
  std::vector<Node> lets;
  std::map<int, Arg> renamed;
  for (size_t i = 0; i < inner.params.size(); ++i)
    renamed[inner.params[i].id] = lets.emplace_back(phrase("py.let", {arguments[i]}, function)).results[0];
  Block copy =
      is_of_state ? copy_from_state(program, inner, function, renamed) : copy_block(inner, function, renamed);
  copy.nodes.insert(copy.nodes.begin(), lets.begin(), lets.end());
  if (copy.results.size() > 1)
    copy.results = {copy.nodes.emplace_back(phrase("py.tuple_of", copy.results, function)).results[0]};
  for_each_node(copy, [](Node& each) { each.line = 0; });
  splice(function, block, node, copy);
}

// Any call that is given a function, such as `checkpoint(f, x)`, may do no more than call it.
void inline_call(Program& program, Function& function, Block& block, Node& node, size_t position) {
  if (position >= node.args.size() - node.keywords.size()) return;
  const Node* callee = producer_of(function, node.args[position]);
  const Node* shared = in_state(program, callee);
  const Node* definition = shared != nullptr ? shared : callee;
  if (definition == nullptr || node_name(*definition) != "def") return;
  Args arguments;
  for (size_t i = position + 1; i < node.args.size() - node.keywords.size(); ++i) {
    const Node* given = producer_of(function, node.args[i]);
    if (given != nullptr && given->callee == "py.tuple_of" && node.callee != "py.call") {
      arguments.insert(arguments.end(), given->args.begin(), given->args.end());
    } else if (given == nullptr || node_name(*given) != "def" || node.callee == "py.call") {
      arguments.push_back(node.args[i]);
    }
  }
  const size_t count = definition->blocks[0].params.size();
  const size_t defaults = shared != nullptr ? 0 : definition->keywords.size();
  if (arguments.size() + defaults < count) return;
  while (arguments.size() < count)
    arguments.push_back(definition->args[definition->args.size() - (count - arguments.size())]);
  run_here(program, function, block, node, definition->blocks[0], arguments, shared != nullptr);
}

// The first round of a loop, or the block of a `with` that binds nothing of use.
void run_once(Program& program, Function& function, Block& block, Node& node) {
  Args arguments;
  for (size_t i = 0; i < node.blocks[0].params.size(); ++i) {
    const Args* items = node.args[0].get_if<Args>();
    arguments.push_back(items != nullptr && !items->empty() ? items->front() : Arg(1));
  }
  run_here(program, function, block, node, node.blocks[0], arguments, false);
}

// Where a variable is assigned only in the block that defines it, each use can have the latest value. The
// variable holds `latest` at the statement `first`, and only `kept` stay of those before.
void dissolve(Block& block, Ref variable, Arg latest, std::vector<Node> kept, int first) {
  Block rest{{block.nodes.begin() + first, block.nodes.end()}, block.results};
  for (Node& each : rest.nodes) {
    const bool assigns = each.callee == "py.assign" && assigned_value(each) == variable;
    Block one{{each}};
    bool is_nested = false;
    for_each_node(one, [&](const Node& inner) {
      is_nested = is_nested || (!assigns && assigned_value(inner) == variable);
    });
    if (is_nested) return;
    replace_uses(one, variable, latest);
    if (assigns) latest = one.nodes[0].args[1];
    if (!assigns) kept.push_back(std::move(one.nodes[0]));
  }
  rest.nodes.clear();
  replace_uses(rest, variable, latest);
  block.nodes = std::move(kept);
  block.results = rest.results;
}

void dissolve_variable(Program& /*program*/, Function& /*function*/, Block& block, Node& node) {
  const int position = static_cast<int>(&node - block.nodes.data());
  dissolve(block, node.results[0], node.args[0], {block.nodes.data(), &node}, position + 1);
}

// The items of the tuple or list that a value is made as, or null.
const Args* items_of(const Function& function, const Arg& value) {
  const Node* made = producer_of(function, value);
  if (made == nullptr) return value.get_if<Args>();
  return made->callee == "py.tuple_of" ? &made->args
         : made->callee == "py.let"    ? made->args[0].get_if<Args>()
                                       : nullptr;
}

void look_up(Function& function, Block& block, Node& node, const Node& dict) {
  for (size_t i = 0; i + 1 < dict.args.size(); i += 2) {
    if (node.args[1] != Arg(Args{dict.args[i]})) continue;
    const Node value = phrase("py.let", {dict.args[i + 1]}, function);
    return splice(function, block, node, {{value}, {value.results[0]}});
  }
}

void take_items(Program& /*program*/, Function& function, Block& block, Node& node) {
  const Node* made = producer_of(function, node.args[0]);
  if (made != nullptr && made->callee == "py.dict_of" && node.op != nullptr)
    return look_up(function, block, node, *made);
  const Args* items = items_of(function, node.args[0]);
  if (items == nullptr) return;
  Args taken = *items;
  if (node.op != nullptr) {
    const Args& subscript = node.args[1].list();
    const auto size = static_cast<int64_t>(taken.size());
    if (subscript.size() != 1 || !subscript[0].is<int64_t>() || subscript[0].integer() >= size ||
        subscript[0].integer() < -size)
      return;
    taken = {taken[(subscript[0].integer() + size) % size]};
  }
  if (taken.size() == node.results.size()) splice(function, block, node, {{}, taken});
}

// What needs to outlive no call can be made where it is used.
void move_out_of_state(Program& program, Function& function, Block& block, Node& node) {
  const Node* made = in_state(program, &node);
  if (made == nullptr || made->results.size() != 1) return;
  Block inner{{*made}, {made->results[0]}};
  inner.nodes[0].results[0] = (inner.results[0] = program.state.new_value()).ref();
  run_here(program, function, block, node, inner, {}, true);
}

}  // namespace

Edits inline_functions(const Program& program, const Values& /*values*/) {
  Edits edits;
  for_each_statement(program, [&](const Function& function, const Node& node) {
    if (node.kind == NodeKind::Region && !is_definition(node) && !node.blocks[0].params.empty()) {
      edits.push_back(edit_node("once", node.line, run_once));
    }
    for (size_t i = 0; node.kind == NodeKind::Foreign && !is_glue(node) && i < node.args.size(); ++i) {
      const Node* given = producer_of(function, node.args[i]);
      if (const Node* shared = in_state(program, given)) given = shared;
      if (given == nullptr || node_name(*given) != "def") continue;
      edits.push_back(edit_node(fmt::format("inline {}", i), node.line,
                                [i](Program& whole, Function& owner, Block& block, Node& found) {
                                  inline_call(whole, owner, block, found, i);
                                }));
    }
  });
  return edits;
}

Edits forward_values(const Program& program, const Values& /*values*/) {
  Edits edits;
  for_each_statement(program, [&](const Function& /*function*/, const Node& node) {
    if (node.callee == "py.let" && node.results.size() == 1)
      edits.push_back(edit_node("dissolve", node.line, dissolve_variable));
    if (node.callee == "py.unpack" || (node_name(node) == "getitem" && has_host_code(program)))
      edits.push_back(edit_node("take", node.line, take_items));
    if (state_slot(node) >= 0) edits.push_back(edit_node("move", node.line, move_out_of_state));
  });
  const std::vector<bool> variables = variables_of(program.function.body, program.function.value_count);
  for (const Ref param : parameters(program.function)) {
    if (!variables[param.id]) continue;
    edits.push_back({fmt::format("parameter {}", param.id),
                     [param](Program& whole) { dissolve(whole.function.body, param, param, {}, 0); }});
  }
  return edits;
}

// Dataflow does not show what a container or a call hands on, but a parameter like the result may do as well.
Edits use_earlier_tensors(const Program& program, const Values& values) {
  Edits edits;
  const Function& function = program.function;
  if (!has_host_code(program)) return edits;
  const std::vector<bool> variables = variables_of(function.body, function.value_count);
  for_each_statement(program, [&](const Function& owner, const Node& node) {
    if (&owner != &function || node.results.size() != 1 || variables[node.results[0].id] || is_glue(node))
      return;
    const std::vector<Ref> params = parameters(function);
    const auto same = std::ranges::find_if(
        params, [&](Ref param) { return alike(known(values, param), known(values, node.results[0])); });
    if (same == params.end() || std::ranges::count(node.args, Arg(*same)) > 0) return;
    edits.push_back(edit_node("parameter", node.line,
                              [param = *same](Program&, Function& whole, Block& block, Node& found) {
                                splice(whole, block, found, {{}, {param}});
                              }));
  });
  return edits;
}

Edits drop_items(const Program& program, const Values& /*values*/) {
  Edits edits;
  for_each_statement(program, [&](const Function& /*function*/, const Node& node) {
    const bool is_dict = node.callee == "py.dict_of";
    const bool lists = is_dict || node.callee == "py.tuple_of" || node.callee == "py.set_of" ||
                       node.callee == "torch.nn.Sequential";
    for (size_t i = node.args.size(); lists && node.args.size() > (is_dict ? 2 : 1) && i >= (is_dict ? 2 : 1);
         i -= is_dict ? 2 : 1) {
      edits.push_back(edit_node(fmt::format("item {} of {}", i, node.args.size()), node.line,
                                [i, is_dict](Program&, Function&, Block&, Node& found) {
                                  const auto end = found.args.begin() + static_cast<int>(i);
                                  if (i <= found.args.size() && found.args.size() > (is_dict ? 2 : 1))
                                    found.args.erase(end - (is_dict ? 2 : 1), end);
                                }));
    }
    if (node.region != nullptr && node.region->keyword() == "try" && !node.args[0].is_none())
      edits.push_back(edit_node("handler", node.line, [](Program&, Function&, Block&, Node& found) {
        found.args[0] = Arg();
        found.blocks[1] = {};
      }));
  });
  return edits;
}

}  // namespace diverge::reduce
